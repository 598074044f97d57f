// Checks the site's names and the certificate against the account.
import { createHash } from "node:crypto";
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import { lookUp } from "../../clients/digitalocean/look-up";
import { error, warning, type Finding } from "../../common/findings";
import type { WebConfig } from "../../config/schema";
import type { Deployed } from "../../deployed";
import { areEquivalent } from "../../deployed/provider-outputs";
import type { EdgeArgs, HostedName } from "../../edge";
import { checkRecords } from "../dns";

export async function planEdge(
  { loadBalancer, timeout }: WebConfig,
  deployed: Deployed,
): Promise<{ args?: EdgeArgs; findings: Finding[] }> {
  if (!loadBalancer) return { findings: [] };
  const { hostname, aliases, sizeUnit } = loadBalancer;
  if (!hostname) {
    return { args: { sizeUnit, timeout, changesCertificate: deployed.servedCertificate !== undefined }, findings: [] };
  }

  const names = [hostname, ...aliases];
  const keyOf = (name: string): string => `web.loadBalancer.${name === hostname ? "hostname" : "aliases"}`;
  const answer = await lookUp(keyOf(hostname), "the account's domains", digitalocean.getDomains());
  const domains = answer.domains.map(({ name }) => name).sort((a, b) => b.length - a.length);
  const hosted = names.flatMap((name) => hostedName(name, domains) ?? []);
  const ownsCertificate = loadBalancer.certificateName === undefined;
  const certificateName = loadBalancer.certificateName ?? nameOfOwnCertificate(names, deployed);

  const [uncovered, ...conflicts] = await Promise.all([
    ownsCertificate ? [] : checkCertificate(certificateName, names, keyOf),
    ...hosted.map((name) => checkRecords(keyOf(name.fullName), name, loadBalancer.takeOverFrom, deployed)),
  ]);
  const elsewhere = names.filter((name) => !hostedName(name, domains));
  const findings = [
    ...uncovered,
    ...elsewhere.map((name) => notHosted(keyOf(name), name, domains, ownsCertificate)),
    ...conflicts.flat(),
  ];
  if (ownsCertificate && deployed.certificate?.hasFailed) {
    const text = `Let's Encrypt did not issue ${deployed.certificate.name}, so this run asks for a new certificate.`;
    findings.push(warning("certificate-retried", keyOf(hostname), text));
  }
  const https = { hostname, aliases, hosted, certificateName, ownsCertificate };
  const changesCertificate = deployed.servedCertificate !== certificateName;
  return { args: { sizeUnit, timeout, https, changesCertificate }, findings };
}

/** `domains` has the longest first. */
function hostedName(fullName: string, domains: string[]): HostedName | undefined {
  const domain = domains.find((name) => `.${fullName}`.endsWith(`.${name}`));
  if (!domain) return undefined;
  return { fullName, domain, name: fullName === domain ? "@" : fullName.slice(0, -domain.length - 1) };
}

function notHosted(key: string, name: string, domains: string[], ownsCertificate: boolean): Finding {
  const text = `DigitalOcean hosts no domain for ${name} (it has ${domains.slice(0, 10).join(", ") || "none"}).`;
  if (!ownsCertificate) return warning("domain-not-hosted", key, `${text} Point it at the load balancer yourself.`);
  const fix = "Add the domain there, or upload a certificate and set web.loadBalancer.certificateName.";
  return error("domain-not-hosted", key, `${text} ${fix}`);
}

/** A new name replaces the certificate. A renamed stack must not get one, and a certificate that has failed must. */
function nameOfOwnCertificate(names: string[], { certificate }: Deployed): string {
  if (certificate && !certificate.hasFailed && areEquivalent(certificate.domains, names)) return certificate.name;
  // With the last one's name in it, no name comes back while the certificate that had it is still to be deleted.
  const parts = [pulumi.getProject(), pulumi.getStack(), ...names, ...(certificate ? [certificate.name] : [])];
  const unique = createHash("sha256").update(parts.join()).digest("hex");
  return `${names[0].slice(0, 50).replaceAll(".", "-")}-${unique.slice(0, 8)}`;
}

async function checkCertificate(name: string, names: string[], keyOf: (name: string) => string): Promise<Finding[]> {
  const certificate = digitalocean.getCertificate({ name });
  const { domains = [] } = await lookUp("web.loadBalancer.certificateName", `the certificate ${name}`, certificate);
  // One that lists no names cannot be judged.
  if (domains.length === 0) return [];
  const uncovered = names.filter((host) => !domains.includes(host) && !domains.includes(host.replace(/^[^.]+/, "*")));
  return uncovered.map((host) =>
    error(
      "certificate-mismatch",
      keyOf(host),
      `${name} is for ${domains.join(", ")}, not for ${host}. Use one of those.`,
    ),
  );
}
