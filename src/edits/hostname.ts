// Checks the hostname and the certificate against the account.
import { createHash } from "node:crypto";
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";
import type { EdgeArgs } from "../edge";
import { error, warning, type Finding } from "../runtime/findings";
import { lookUp } from "../runtime/look-up";
import type { Deployed } from "./deployed";

const KEY = "web.loadBalancer.hostname";

export async function planEdge(
  config: WebConfig["loadBalancer"],
  deployed: Deployed,
): Promise<{ args?: EdgeArgs; findings: Finding[] }> {
  if (!config?.hostname) return { args: config, findings: [] };
  const { hostname, sizeUnit } = config;
  const { domains } = await lookUp(KEY, "the account's domains", digitalocean.getDomains());
  const hosted = domains.map(({ name }) => name).sort((a, b) => b.length - a.length);
  const domain = hosted.find((name) => `.${hostname}`.endsWith(`.${name}`));

  const ownsCertificate = config.certificateName === undefined;
  const certificateName = config.certificateName ?? nameOfOwnCertificate(hostname, deployed);
  const findings = ownsCertificate ? [] : await checkCertificate(certificateName, hostname);

  const elsewhere = `DigitalOcean hosts no domain for ${hostname} (it has ${hosted.slice(0, 10).join(", ") || "none"}).`;
  if (!domain && ownsCertificate) {
    const fix = "Add the domain there, or upload a certificate and set web.loadBalancer.certificateName.";
    findings.push(error("domain-not-hosted", KEY, `${elsewhere} ${fix}`));
  } else if (!domain) {
    findings.push(warning("domain-not-hosted", KEY, `${elsewhere} Point it at the load balancer yourself.`));
  }
  return { args: { sizeUnit, https: { hostname, domain, certificateName, ownsCertificate } }, findings };
}

function nameOfOwnCertificate(hostname: string, { certificate }: Deployed): string {
  // A new name would replace the certificate, and a renamed stack would get one.
  if (certificate?.domains.includes(hostname)) return certificate.name;
  const unique = createHash("sha256").update([pulumi.getProject(), pulumi.getStack(), hostname].join()).digest("hex");
  return `${hostname.slice(0, 50).replaceAll(".", "-")}-${unique.slice(0, 8)}`;
}

async function checkCertificate(name: string, hostname: string): Promise<Finding[]> {
  const certificate = digitalocean.getCertificate({ name });
  const { domains = [] } = await lookUp("web.loadBalancer.certificateName", `the certificate ${name}`, certificate);
  const wildcard = hostname.replace(/^[^.]+/, "*");
  if (domains.length === 0 || domains.includes(hostname) || domains.includes(wildcard)) return [];
  const text = `${name} is for ${domains.join(", ")}, not for ${hostname}. Use one of those.`;
  return [error("certificate-mismatch", KEY, text)];
}
