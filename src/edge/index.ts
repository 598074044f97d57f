import * as digitalocean from "@pulumi/digitalocean";
import { Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Web } from "../web";

export interface EdgeArgs {
  readonly sizeUnit: number;
  /** Without it, the site is served over plain HTTP at the load balancer's address. */
  readonly https?: Https;
}

export interface Https {
  readonly hostname: string;
  /** The hostname's domain, if DigitalOcean hosts it. */
  readonly domain?: string;
  readonly certificateName: string;
  /** Whether the stack makes that certificate. If not, the account has it already. */
  readonly ownsCertificate: boolean;
}

export interface Edge {
  readonly url: pulumi.Output<string>;
  readonly resources: pulumi.CustomResource[];
}

/** The load balancer, with a certificate and a DNS record where it has a hostname. */
export function createEdge({ sizeUnit, https }: EdgeArgs, web: Web, provider: Provider): Edge {
  const certificate = https?.ownsCertificate ? createCertificate(https) : undefined;
  const service = createLoadBalancer(web, provider, sizeUnit, certificate?.name ?? https?.certificateName);
  const address = service.status.loadBalancer.ingress[0].ip;
  if (!https) return { url: pulumi.interpolate`http://${address}`, resources: [service] };

  const resources: pulumi.CustomResource[] = certificate ? [certificate, service] : [service];
  const { hostname, domain } = https;
  if (domain) {
    const name = hostname === domain ? "@" : hostname.slice(0, -domain.length - 1);
    resources.push(new digitalocean.DnsRecord("site", { domain, name, type: "A", value: address, ttl: 300 }));
  } else {
    address.apply((ip) => pulumi.log.info(`The load balancer for ${hostname} is at ${ip}.`, service));
  }
  return { url: pulumi.output(`https://${hostname}`), resources };
}

function createLoadBalancer(
  web: Web,
  provider: Provider,
  sizeUnit: number,
  certificateName: pulumi.Input<string> | undefined,
): Service {
  const settings = {
    // The default type passes TCP through, and cannot end TLS.
    type: "REGIONAL",
    protocol: "http",
    "size-unit": String(sizeUnit),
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
  return new Service(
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
}

function createCertificate({ hostname, certificateName }: Https): digitalocean.Certificate {
  return new digitalocean.Certificate(
    "site",
    { name: certificateName, type: "lets_encrypt", domains: [hostname] },
    // The old one cannot go until the load balancer has moved to the new one.
    { deleteBeforeReplace: false },
  );
}
