// Checks the hostname and the certificate against the account, before any resource is declared.
import * as digitalocean from "@pulumi/digitalocean";
import type { WebConfig } from "../config/schema";
import { error, report, warning } from "../findings";
import { lookUp } from "../look-up";

type LoadBalancerConfig = NonNullable<WebConfig["loadBalancer"]>;

export interface EdgePlan extends LoadBalancerConfig {
  /** The hostname's domain, if DigitalOcean hosts it. */
  readonly domain?: string;
}

export async function planEdge(config: LoadBalancerConfig | undefined): Promise<EdgePlan | undefined> {
  if (!config?.hostname) return config;
  const { hostname, certificateName } = config;
  const { domains } = await lookUp("the domains for web.loadBalancer.hostname", digitalocean.getDomains());
  const hosted = domains.map(({ name }) => name).sort((a, b) => b.length - a.length);
  const domain = hosted.find((name) => `.${hostname}`.endsWith(`.${name}`));

  const key = "web.loadBalancer.hostname";
  const elsewhere = `DigitalOcean hosts no domain for ${hostname} (it has ${hosted.slice(0, 10).join(", ") || "none"}).`;
  if (!certificateName) {
    if (!domain) {
      report([
        error(
          key,
          `${elsewhere} Add the domain there, or upload a certificate and set web.loadBalancer.certificateName.`,
        ),
      ]);
    }
    return { ...config, domain };
  }

  const what = `the certificate ${certificateName}, for web.loadBalancer.certificateName`;
  const { domains: covered = [] } = await lookUp(what, digitalocean.getCertificate({ name: certificateName }));
  const isCovered = covered.some((name) => name === hostname || name === hostname.replace(/^[^.]+/, "*"));
  if (covered.length > 0 && !isCovered) {
    report([error(key, `${certificateName} is for ${covered.join(", ")}, not for ${hostname}. Use one of those.`)]);
  }
  if (!domain) report([warning(key, `${elsewhere} Point it at the load balancer yourself.`)]);
  return { ...config, domain };
}
