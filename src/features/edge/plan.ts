// Plans the load balancer, and checks the site's names and its certificate against the DigitalOcean account.
import * as pulumi from "@pulumi/pulumi";
import { difference, memoize } from "lodash";
import type { DigitalOceanApi } from "../../clients/digitalocean/client";
import { findCertificate, listDomains, listRecords } from "../../clients/digitalocean/look-ups";
import { lookUp, refusal, warnOrThrow } from "../../clients/pulumi/diagnostics";
import { error, type Finding, warning } from "../../common/findings";
import { sha256 } from "../../common/values";
import type { FeaturePlan } from "../../stack/feature";
import { areEquivalent } from "../../stack/state/provider-outputs";
import { checkRecords, mayHaveIpv6Record } from "./dns";
import type { EdgeSettings, LoadBalancerConfig, Routes, SiteAccess } from "./keys";
import type { DeployedEdge } from "./read";
import { createEdge, type HostedName, type Https } from "./resources";

export async function planEdge(
  cloud: DigitalOceanApi,
  web: EdgeSettings["web"],
  { hosts, hasProxy }: Routes,
  deployed: DeployedEdge,
  site: SiteAccess,
): Promise<FeaturePlan> {
  const { loadBalancer, timeout } = web;
  const { https, findings } = await planHttps(cloud, loadBalancer, hosts, deployed, !site.namesOnlyIpv4(web.nginx));
  for (const name of deployed.certificateNames.filter((one) => one !== https?.certificateName)) {
    // An outdated certificate in the state must still exist at DigitalOcean, or every run would fail to delete it.
    if (await lookUp("web.loadBalancer", `the certificate ${name}`, findCertificate(cloud, name))) continue;
    const text = `the state has the certificate ${name}, which someone has deleted. Run \`pulumi refresh\`, and then \`pulumi up\`.`;
    findings.push(error("certificate-gone", "web.loadBalancer", text));
  }
  if (!loadBalancer) return { findings };

  const args = { sizeUnit: loadBalancer.sizeUnit, timeout, hasProxy, https, deployed };
  return {
    findings,
    create(context) {
      const certificateName =
        https && loadBalancer.certificateFromExtend
          ? pulumi.output(context.certificateName).apply((name) => checkedCertificate(cloud, name, https))
          : undefined;
      return createEdge(args, web.name, { ...context, certificateName });
    },
  };
}

type SiteNames = Pick<Https, "hostname" | "aliases" | "names">;

const keyOf = (name: string, { hostname, aliases }: SiteNames): string =>
  name === hostname ? "web.loadBalancer.hostname" : aliases.includes(name) ? "web.loadBalancer.aliases" : "web.proxy";

async function planHttps(
  cloud: DigitalOceanApi,
  loadBalancer: LoadBalancerConfig | undefined,
  routedHosts: readonly string[],
  deployed: DeployedEdge,
  allowsIpv6: boolean,
): Promise<{ https?: Https; findings: Finding[] }> {
  if (!loadBalancer?.hostname) return { findings: [] };
  const { hostname, aliases, takeOverFrom } = loadBalancer;
  const names = [hostname, ...aliases, ...routedHosts];
  const site = { hostname, aliases, names };
  const allDomains = await lookUp(keyOf(hostname, site), "the account's domains", listDomains(cloud));
  const domains = allDomains.sort((a, b) => b.length - a.length);
  const uploaded = loadBalancer.certificateName;
  const ownsCertificate = uploaded === undefined && !loadBalancer.certificateFromExtend;
  const certificateName = ownsCertificate ? nameOfOwnCertificate(names, deployed) : uploaded;

  const recordsIn = memoize((domain: string) => listRecords(cloud, domain));
  async function planName(name: HostedName): Promise<{ hosted: HostedName; conflicts: Finding[] }> {
    const { fullName, domain } = name;
    const all = await lookUp(keyOf(fullName, site), `the records of ${fullName}`, recordsIn(domain));
    const records = all.filter((record) => record.name.toLowerCase() === name.name);
    // A name gets no AAAA record if `allow` and `deny` in web.nginx list only IPv4 addresses, because they would
    // misjudge IPv6 visitors. A web.proxy host still gets one, because those rules do not apply to it.
    const wantsIpv6 = allowsIpv6 || routedHosts.includes(fullName);
    return {
      hosted: { ...name, hasIpv6Record: mayHaveIpv6Record(records, deployed) && wantsIpv6 },
      conflicts: checkRecords(keyOf(fullName, site), fullName, records, takeOverFrom, deployed),
    };
  }
  const [uncovered, planned] = await Promise.all([
    uploaded ? checkCertificate(cloud, "web.loadBalancer.certificateName", uploaded, site) : [],
    Promise.all(names.flatMap((name) => hostedName(name, domains) ?? []).map(planName)),
  ]);
  const hosted = planned.map((name) => name.hosted);
  const elsewhere = names.filter((name) => !hostedName(name, domains));
  // With a user's own certificate, a host name outside DigitalOcean's DNS is reported only once for each load balancer.
  const toReport = ownsCertificate ? elsewhere : difference(elsewhere, deployed.hostedElsewhere);
  const findings = [
    ...uncovered,
    ...toReport.map((name) => notHosted(keyOf(name, site), name, domains, ownsCertificate)),
    ...planned.flatMap(({ conflicts }) => conflicts),
  ];
  if (ownsCertificate && deployed.certificate?.hasFailed) {
    const text = `Let's Encrypt did not issue ${deployed.certificate.name}, so this run asks for a new certificate.`;
    findings.push(warning("certificate-retried", keyOf(hostname, site), text));
  }
  return { https: { ...site, hosted, elsewhere, certificateName, ownsCertificate }, findings };
}

/** Finds the DigitalOcean DNS domain that contains a host name. `domains` must be sorted with the longest first. */
function hostedName(fullName: string, domains: string[]): HostedName | undefined {
  const domain = domains.find((name) => `.${fullName}`.endsWith(`.${name}`));
  if (!domain) return undefined;
  return { fullName, domain, name: fullName === domain ? "@" : fullName.slice(0, -domain.length - 1) };
}

function notHosted(key: string, name: string, domains: string[], ownsCertificate: boolean): Finding {
  const text = `DigitalOcean hosts no domain for ${name} (it has ${domains.slice(0, 10).join(", ") || "none"}).`;
  if (!ownsCertificate) return warning("domain-not-hosted", key, `${text} Point it at the load balancer yourself.`);
  const fix =
    `Add the domain there, or use one of the three ways in docs/dns.md: delegate ${name} to DigitalOcean, ` +
    "upload a certificate and set web.loadBalancer.certificateName, or declare a certificate in `extend`.";
  return error("domain-not-hosted", key, `${text} ${fix}`);
}

/** Names the Let's Encrypt certificate. A rename replaces it, so only new domains or a failure cause one. */
function nameOfOwnCertificate(names: string[], { certificate }: DeployedEdge): string {
  if (certificate && !certificate.hasFailed && areEquivalent(certificate.domains, names)) return certificate.name;
  // The hash includes the previous name, so the new certificate cannot collide with one that is still being deleted.
  const parts = [pulumi.getProject(), pulumi.getStack(), ...names, ...(certificate ? [certificate.name] : [])];
  const unique = sha256(parts.join(), 8);
  return `${names[0].slice(0, 50).replaceAll(".", "-")}-${unique}`;
}

/** Checks that the certificate from the project's `extend` function covers the site's names before it is served. */
export async function checkedCertificate(cloud: DigitalOceanApi, name: unknown, site: SiteNames): Promise<string> {
  const key = "extend.certificateName";
  if (typeof name !== "string" || name.trim() === "") {
    throw refusal(error("addition-refused", key, "this is not a name. Return the `name` of the certificate."));
  }
  const findings = await checkCertificate(cloud, key, name, site);
  // A preview ignores a missing certificate, because `pulumi up` may be about to create it.
  warnOrThrow(findings.filter(({ code }) => code !== "look-up-failed" || !pulumi.runtime.isDryRun()));
  return name;
}

async function checkCertificate(
  cloud: DigitalOceanApi,
  key: string,
  name: string,
  site: SiteNames,
): Promise<Finding[]> {
  const certificate = await lookUp(key, `the certificate ${name}`, findCertificate(cloud, name));
  if (!certificate) return [error("look-up-failed", key, `the account has no certificate ${name}. Check its name.`)];
  const domains = certificate.dns_names ?? [];
  // If DigitalOcean lists no DNS names for the certificate, it is accepted without checking which hosts it covers.
  if (domains.length === 0) return [];
  const uncovered = site.names.filter(
    (host) => !domains.includes(host) && !domains.includes(host.replace(/^[^.]+/, "*")),
  );
  return uncovered.map((host) => {
    const text = `${name} is for ${domains.join(", ")}, not for ${host}. Use a name that the certificate covers.`;
    return error("certificate-mismatch", keyOf(host, site), text);
  });
}
