import { createHash } from "node:crypto";
import * as digitalocean from "@pulumi/digitalocean";
import { Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Web } from "../web";
import { reportHandEdits } from "../web/hand-edits";
import type { EdgePlan } from "./plan";

/** The load balancer, with a certificate and a DNS record where it has a hostname. Returns the site's address. */
export function createEdge(plan: EdgePlan, web: Web, provider: Provider): pulumi.Output<string> {
  const { hostname, domain } = plan;
  const certificateName = hostname && (plan.certificateName ?? createCertificate(hostname).name);
  const settings = {
    // The default type passes TCP through, and cannot end TLS.
    type: "REGIONAL",
    protocol: "http",
    "size-unit": String(plan.sizeUnit),
    ...(certificateName && {
      // By name, since a renewal changes the id.
      "certificate-name": certificateName,
      "tls-ports": "443",
      "redirect-http-to-https": "true",
      // The record is ours, so that it goes when the load balancer does.
      "disable-lets-encrypt-dns-records": "true",
    }),
  };
  const annotations = Object.entries(settings).map(
    ([name, value]) => [`service.beta.kubernetes.io/do-loadbalancer-${name}`, value] as const,
  );
  const ports = [{ name: "http", port: 80 }, ...(certificateName ? [{ name: "https", port: 443 }] : [])];
  const service = new Service(
    "public",
    {
      metadata: {
        ...web.metadata,
        name: `${web.name}-public`,
        annotations: { ...web.metadata.annotations, ...Object.fromEntries(annotations) },
      },
      spec: {
        type: "LoadBalancer",
        selector: web.selector,
        ports: ports.map((port) => ({ ...port, targetPort: "web" })),
      },
    },
    { provider },
  );
  reportHandEdits(service);

  const address = service.status.loadBalancer.ingress[0].ip;
  if (!hostname) return pulumi.interpolate`http://${address}`;
  if (domain) {
    const name = hostname === domain ? "@" : hostname.slice(0, -domain.length - 1);
    new digitalocean.DnsRecord("site", { domain, name, type: "A", value: address, ttl: 300 });
  } else {
    address.apply((ip) => pulumi.log.info(`The load balancer for ${hostname} is at ${ip}.`, service));
  }
  return pulumi.output(`https://${hostname}`);
}

function createCertificate(hostname: string): digitalocean.Certificate {
  const unique = createHash("sha256")
    .update([pulumi.getProject(), pulumi.getStack(), hostname].join())
    .digest("hex")
    .slice(0, 8);
  return new digitalocean.Certificate(
    "site",
    { name: `${hostname.slice(0, 50).replaceAll(".", "-")}-${unique}`, type: "lets_encrypt", domains: [hostname] },
    // The old one cannot go until the load balancer has moved to the new one.
    { deleteBeforeReplace: false },
  );
}
