// The LoadBalancer Service, for which DigitalOcean creates a load balancer, with its certificate and DNS records.
import * as digitalocean from "@pulumi/digitalocean";
import { Service } from "@pulumi/kubernetes/core/v1";
import * as pulumi from "@pulumi/pulumi";
import { difference, mapKeys } from "lodash";
import { refusal, warnOrThrow } from "../../clients/pulumi/diagnostics";
import { error, warning } from "../../common/findings";
import { seconds } from "../../common/quantities";
import { selectorOf } from "../../core/names";
import { withoutDependencies } from "../../core/sdk-internals";
import type { CreateContext, Created } from "../../stack/feature";
import {
  addressesIn,
  ANNOTATION_PREFIX,
  HOSTED_ELSEWHERE,
  listAnnotations,
  LOAD_BALANCER_ID,
  type DeployedEdge,
} from "./read";

interface EdgeArgs {
  readonly sizeUnit: number;
  /** The value of web.timeout, which is how long Pulumi waits for the pods. */
  readonly timeout: string;
  readonly hasProxy: boolean;
  /** If `https` is undefined, the site is served over plain HTTP at the load balancer's IP address. */
  readonly https?: Https;
  readonly deployed: DeployedEdge;
}

export interface Https {
  readonly hostname: string;
  readonly aliases: readonly string[];
  /** The hostname, the aliases and the host names in web.proxy. */
  readonly names: readonly string[];
  /** The host names whose domains are in DigitalOcean's DNS. */
  readonly hosted: readonly HostedName[];
  /** The host names whose DNS is hosted outside DigitalOcean, so that the user must create their records. */
  readonly elsewhere: readonly string[];
  /** The certificate's name at DigitalOcean. It is undefined if the project's `extend` function supplies it. */
  readonly certificateName?: string;
  /** This is true if the stack requests the certificate from Let's Encrypt, and false if the user supplies one. */
  readonly ownsCertificate: boolean;
}

export interface HostedName {
  readonly fullName: string;
  readonly domain: string;
  /** The record's name within the domain, such as "www", or "@" for the domain itself. */
  readonly name: string;
  readonly hasIpv6Record?: boolean;
}

/** DigitalOcean gets this much time to create a load balancer, in addition to web.timeout. */
const START_SECONDS = 180;
/** DigitalOcean's longest idle timeout. Its default of 60 seconds cuts a quiet event stream or WebSocket. */
const IDLE_SECONDS = 600;

export function createEdge(args: EdgeArgs, webName: string, context: CreateContext): Created {
  const { https } = args;
  const certificate = https?.ownsCertificate ? createCertificate(https) : undefined;
  // Pulumi deletes a certificate with a fixed name before it replaces it, and first deletes every resource whose inputs
  // use that name. That would cost the load balancer its address, so the Service gets a bare name and a `dependsOn`.
  const fromExtend = context.certificateName && withoutDependencies(pulumi.output(context.certificateName));
  const certificateName = certificate?.name ?? https?.certificateName ?? fromExtend;
  const service = createLoadBalancer(args, certificateName, webName, context);
  const address = service.status.loadBalancer.ingress[0].ip;
  const balancer = { loadBalancerIp: address, loadBalancerId: service.metadata.annotations[LOAD_BALANCER_ID] };
  if (!https) {
    const url = pulumi.interpolate`http://${address}`;
    return { resources: [service], outputs: { ...balancer, url }, address: { url, resources: [service] } };
  }

  const { hostname, hosted, elsewhere } = https;
  const records = hosted.flatMap(({ fullName, domain, name, hasIpv6Record }) => {
    const resourceName = fullName === hostname ? "site" : fullName;
    const record = { domain, name, ttl: 300 };
    const ipv4 = new digitalocean.DnsRecord(resourceName, { ...record, type: "A", value: address });
    if (!hasIpv6Record) return ipv4;
    const value = service.status.apply(ipv6In);
    return [ipv4, new digitalocean.DnsRecord(`${resourceName} AAAA`, { ...record, type: "AAAA", value })];
  });
  if (elsewhere.length > 0) address.apply((ip) => announceAddress(ip, elsewhere, args.deployed, service));
  const resources = [service, ...records, ...(certificate ? [certificate] : [])];
  const url = pulumi.output(`https://${hostname}`);
  return { resources, outputs: { ...balancer, url, hostname }, address: { url, hostname, resources } };
}

/** Prints the load balancer's IP address for the user's own DNS records, if a host name or the address is new. */
function announceAddress(ip: string, elsewhere: readonly string[], deployed: DeployedEdge, service: Service): void {
  const added = difference(elsewhere, deployed.hostedElsewhere);
  const oldIp = deployed.addresses?.ip;
  if (oldIp && oldIp !== ip) {
    const text = `the load balancer has moved from ${oldIp} to ${ip}. Point ${elsewhere.join(", ")} at the new address.`;
    warnOrThrow([warning("domain-not-hosted", "web.loadBalancer", text)]);
  } else if (!oldIp || added.length > 0) {
    void pulumi.log.info(`The load balancer for ${elsewhere.join(", ")} is at ${ip}.`, service);
  }
}

/** Returns the load balancer's IPv6 address. If it has none, this run fails, and the next omits the AAAA records. */
function ipv6In(status: unknown): string {
  const { ipv6 } = addressesIn(status);
  if (ipv6) return ipv6;
  const text = "the load balancer has no IPv6 address. Run `pulumi up` again to continue without AAAA records.";
  throw refusal(error("state-ahead", "web.loadBalancer", text));
}

function createLoadBalancer(
  { sizeUnit, timeout, hasProxy, https, deployed }: EdgeArgs,
  certificateName: pulumi.Input<string> | undefined,
  webName: string,
  { metadata, provider, certificateName: fromExtend }: CreateContext,
): Service {
  const settings: Record<string, pulumi.Input<string>> = {
    // The default load balancer type passes TCP through, and cannot terminate TLS.
    type: "REGIONAL",
    protocol: "http",
    "size-unit": String(sizeUnit),
    ...(hasProxy && { "http-idle-timeout-seconds": String(IDLE_SECONDS) }),
    // certificate-id is cleared, because an id that DigitalOcean writes in a renewal would override certificate-name.
    "certificate-id": "",
    ...(certificateName && {
      // The certificate is referenced by name, because a renewal changes its id.
      "certificate-name": certificateName,
      "tls-ports": "443",
      "redirect-http-to-https": "true",
      // The stack creates the DNS records itself, so that they are deleted with the load balancer.
      "disable-lets-encrypt-dns-records": "true",
    }),
  };
  const annotations = {
    ...metadata.annotations,
    ...mapKeys(settings, (_value, name) => ANNOTATION_PREFIX + name),
    ...listAnnotations({ [HOSTED_ELSEWHERE]: https?.elsewhere ?? [] }),
  };
  // A certificate from the project's `extend` function always counts as changed, because its name is not known yet.
  const keepsCertificate = deployed.servedCertificate === https?.certificateName && !fromExtend;
  const ports = [{ name: "http", port: 80 }, ...(certificateName ? [{ name: "https", port: 443 }] : [])];
  return new Service(
    "public",
    {
      metadata: { ...metadata, name: `${webName}-public`, annotations },
      spec: {
        type: "LoadBalancer",
        selector: selectorOf({ name: webName }),
        ports: ports.map((port) => ({ ...port, targetPort: "web" })),
      },
    },
    {
      provider,
      // An output in `dependsOn` adds its source resources, so the Service waits for the certificate from `extend`.
      dependsOn: fromExtend ? pulumi.output(fromExtend).apply((): pulumi.Resource[] => []) : [],
      // DigitalOcean's controller writes the certificate-id annotation. It is ignored until the certificate changes.
      ignoreChanges: keepsCertificate ? [`metadata.annotations["${ANNOTATION_PREFIX}certificate-id"]`] : [],
      customTimeouts: { create: `${seconds(timeout) + START_SECONDS}s`, update: timeout },
    },
  );
}

function createCertificate({ names, certificateName }: Https): digitalocean.Certificate {
  const args = { name: certificateName, type: "lets_encrypt", domains: [...names] };
  // The old certificate cannot be deleted until the load balancer has switched to the new one.
  return new digitalocean.Certificate("site", args, { deleteBeforeReplace: false });
}
