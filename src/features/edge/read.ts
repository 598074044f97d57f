// Reads the load balancer, the certificate and the DNS records from the state or from a preview.
import { isIPv4, isIPv6 } from "node:net";
import { z } from "zod";
import type { StateResource } from "../../clients/pulumi/state";
import { aliasesInEdgeConf } from "../../stack/state/earlier-versions";
import { lastUpdateFailed, nameOf, textAt, typeAndName, typeOf, type Resources } from "../../stack/state/resources";

/** DigitalOcean's cloud controller configures a load balancer from the Service annotations with this prefix. */
export const ANNOTATION_PREFIX = "service.beta.kubernetes.io/do-loadbalancer-";
export const LOAD_BALANCER_ID = "kubernetes.digitalocean.com/load-balancer-id";

/** These annotations on the ConfigMap `edge` store the deployed lists, so a later run sees what an edit removes. */
export const ALIASES = "doks-nginx/aliases";
export const ROUTED_HOSTS = "doks-nginx/routed-hosts";
export const TRUSTED_PROXIES = "doks-nginx/trusted-proxies";
/** This annotation on the load balancer's Service lists the hosts whose DNS records the user was asked to create. */
export const HOSTED_ELSEWHERE = "doks-nginx/hosted-elsewhere";

/** Returns the annotations for the lists that are not empty. */
export const listAnnotations = (lists: Record<string, readonly string[]>): Record<string, string> =>
  Object.fromEntries(Object.entries(lists).flatMap(([name, list]) => (list.length > 0 ? [[name, list.join()]] : [])));

const listIn = (resource: StateResource | undefined, annotation: string): string[] | undefined =>
  textAt(resource?.inputs, ["metadata", "annotations", annotation])?.split(",");

export const LOAD_BALANCER = "kubernetes:core/v1:Service::public";
export const CONFIG_MAP_ID = "kubernetes:core/v1:ConfigMap::edge";
export const CERTIFICATE = "digitalocean:index/certificate:Certificate::site";
export const RECORD_TYPE = "digitalocean:index/dnsRecord:DnsRecord";

export interface DeployedEdge {
  /** The load balancer's addresses at the last `up`. This is undefined if there is no load balancer. */
  readonly addresses?: { readonly ip?: string; readonly ipv6?: string };
  /** The stack's output `url`, if the project exports it. */
  readonly url?: string;
  readonly hostname?: string;
  readonly aliases: readonly string[];
  /** The host names that web.proxy sends to other Services. */
  readonly routedHosts: readonly string[];
  /** The host names whose DNS is hosted outside DigitalOcean. */
  readonly hostedElsewhere: readonly string[];
  readonly trustedProxies: readonly string[];
  readonly certificate?: { readonly name: string; readonly domains: readonly string[]; readonly hasFailed: boolean };
  /** The names of the stack's certificates, including any that was replaced and is still to be deleted. */
  readonly certificateNames: readonly string[];
  /** The name of the certificate that the load balancer serves. */
  readonly servedCertificate?: string;
  /** The ids of the DNS records that the stack has created. */
  readonly recordIds: readonly string[];
  readonly hasHostnameRecord: boolean;
}

const certificateInputs = z.object({ name: z.string(), domains: z.array(z.string()) });
const serviceStatus = z.object({
  loadBalancer: z.object({ ingress: z.array(z.object({ ip: z.string().default("") })) }),
});

export function addressesIn(status: unknown): { ip?: string; ipv6?: string } {
  const all = serviceStatus.safeParse(status).data?.loadBalancer.ingress.map(({ ip }) => ip) ?? [];
  return { ip: all.find(isIPv4), ipv6: all.find(isIPv6) };
}

export function readEdge({ all, find, outputs }: Resources): DeployedEdge {
  const [service, certificate, record] = [find(LOAD_BALANCER), find(CERTIFICATE), find(`${RECORD_TYPE}::site`)];
  const configMap = service && find(CONFIG_MAP_ID);
  const url = textAt(outputs, "url");
  const records = all.filter(isOwnRecord);
  // The name and domains are read from the inputs, because a certificate whose creation failed may have no outputs.
  const asked = certificateInputs.safeParse(certificate?.inputs).data;
  return {
    addresses: service && addressesIn(service.outputs.status),
    url,
    hostname: record ? fullNameOf(record) : /^https:\/\/(.*)/.exec(url ?? "")?.[1],
    aliases: listIn(configMap, ALIASES) ?? aliasesInEdgeConf(textAt(configMap?.inputs, ["data", "edge.conf"]) ?? ""),
    routedHosts: listIn(configMap, ROUTED_HOSTS) ?? [],
    hostedElsewhere: listIn(service, HOSTED_ELSEWHERE) ?? [],
    trustedProxies: listIn(configMap, TRUSTED_PROXIES) ?? [],
    certificate: certificate &&
      asked && { ...asked, hasFailed: certificate.outputs.state === "error" || lastUpdateFailed(certificate) },
    certificateNames: all
      .filter((one) => typeAndName(one) === CERTIFICATE)
      .flatMap(({ inputs }) => textAt(inputs, "name") ?? []),
    servedCertificate: textAt(service?.inputs, ["metadata", "annotations", `${ANNOTATION_PREFIX}certificate-name`]),
    recordIds: records.flatMap(({ id }) => id ?? []),
    hasHostnameRecord: records.some((one) => /^site( AAAA)?$/.test(nameOf(one))),
  };
}

/** Returns the site's own host names, or undefined if it has no load balancer. */
export function readHosts(resources: Resources): string[] | undefined {
  const { addresses, url, aliases } = readEdge(resources);
  return addresses && [url?.split("//")[1] ?? [], aliases].flat();
}

const fullNameOf = ({ inputs: { name, domain } }: StateResource): string =>
  `${String(name)}.${String(domain)}`.replace(/^@\./, "");

/** Recognizes the site's DNS records by their Pulumi names: "site" or the host name, plus " AAAA" for IPv6. */
function isOwnRecord(record: StateResource): boolean {
  const { type } = record.inputs;
  const names = ["site", fullNameOf(record)].map((one) => (type === "AAAA" ? `${one} AAAA` : one));
  return typeOf(record) === RECORD_TYPE && (type === "A" || type === "AAAA") && names.includes(nameOf(record));
}
