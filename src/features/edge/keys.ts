// The config keys under web.loadBalancer, and the rules that check them against each other.
import ipaddr from "ipaddr.js";
import type { z } from "zod";
import { error, type Finding, show } from "../../common/findings";
import * as field from "../../stack/config/fields";
import { list, section, text, wholeNumber } from "../../stack/config/fields";
import type { Rule } from "../../stack/config/rules/rule";
import type { Settings, ValuesOf } from "../../stack/config/schema";
import { IN_PLACE, type Rows } from "../../stack/guards/rows/row";
import type { Resources } from "../../stack/state/resources";

const hostname = field.hostName("www.example.com");

export const ipAddress = field.scalar("Use the address in the old record, such as 203.0.113.7.", (value) =>
  ipaddr.IPv4.isValidFourPartDecimal(value) || ipaddr.IPv6.isValid(value) ? ipaddr.parse(value).toString() : undefined,
);

/** A trusted proxy can forge any client address in X-Forwarded-For, so a range with a shorter prefix is refused. */
const SHORTEST_PREFIX = { ipv4: 8, ipv6: 24 };
const RANGE_FIX = `Use one of the proxy's ranges, such as 203.0.113.0/24, and none wider than /${SHORTEST_PREFIX.ipv4}, or /${SHORTEST_PREFIX.ipv6} for IPv6.`;

const proxyRange = field.scalar(RANGE_FIX, (value) => {
  const [family, bits] = value.includes(":") ? [ipaddr.IPv6, 128] : [ipaddr.IPv4, 32];
  const cidr = value.includes("/") ? value : `${value}/${bits}`;
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr) && !ipaddr.IPv6.isValidCIDR(cidr)) return undefined;
  const [first, prefix] = [family.networkAddressFromCIDR(cidr), family.parseCIDR(cidr)[1]];
  // nginx compares an IPv4 address only with IPv4 ranges, so a range such as ::ffff:203.0.113.0/120 would never match.
  return prefix >= SHORTEST_PREFIX[first.kind()] && first.range() !== "ipv4Mapped"
    ? `${first.toString()}/${prefix}`
    : undefined;
});

/** The limit on aliases and web.proxy hosts together. A certificate from Let's Encrypt holds at most 100 names. */
const MOST_NAMES = 50;

const loadBalancer = section({
  hostname: field.orFalse(hostname.optional()).optional(),
  aliases: list(hostname, MOST_NAMES)
    .transform((names) => [...new Set(names)])
    .default([]),
  takeOverFrom: list(ipAddress, 50).default([]),
  certificateName: text(/^\S.{0,254}$/, "Use the name of a certificate in the account.").optional(),
  certificateFromExtend: field.flag.default(false),
  trustedProxies: list(proxyRange)
    .transform((ranges) => [...new Set(ranges)])
    .default([]),
  sizeUnit: wholeNumber(1, 100).default(1),
});

export const schema = { web: { loadBalancer: field.blockOrSwitch(loadBalancer) } };

export const rows: Rows<ValuesOf<typeof schema>> = {
  "web.loadBalancer.hostname": IN_PLACE,
  "web.loadBalancer.aliases": IN_PLACE,
  "web.loadBalancer.takeOverFrom": IN_PLACE,
  "web.loadBalancer.certificateName": IN_PLACE,
  "web.loadBalancer.certificateFromExtend": IN_PLACE,
  "web.loadBalancer.trustedProxies": IN_PLACE,
  "web.loadBalancer.sizeUnit": IN_PLACE,
};

/** The settings that the load balancer's code reads: web.loadBalancer, and the site feature's web.nginx. */
export type EdgeSettings = Settings & ValuesOf<typeof schema> & { web: { nginx: string } };
export type LoadBalancerConfig = z.output<typeof loadBalancer>;

/** Functions from the site feature that inspect the access rules in web.nginx, such as `allow` and `deny`. */
export interface SiteAccess {
  readonly restrictsWholeSite: (nginx: string) => boolean;
  readonly namesOnlyIpv4: (nginx: string) => boolean;
  readonly deployedNginx: (resources: Resources) => string;
}

/** A summary of web.proxy, which the site feature passes to the load balancer's code. */
export interface Routes {
  /** The host names that web.proxy sends to other Services. */
  readonly hosts: readonly string[];
  readonly hasProxy: boolean;
}

function* certificate({ web: { loadBalancer } }: EdgeSettings): Iterable<Finding> {
  const { hostname, certificateName, certificateFromExtend } = loadBalancer ?? {};
  if (certificateName && certificateFromExtend) {
    const text = "the load balancer serves only one certificate. Remove this key or web.loadBalancer.certificateName.";
    yield error("conflicting-keys", "web.loadBalancer.certificateFromExtend", text);
  } else if ((certificateName || certificateFromExtend) && !hostname) {
    const which = certificateName ? show(certificateName) : "from `extend`";
    const text = `missing. Set it to the host name that the certificate ${which} covers.`;
    yield error("conflicting-keys", "web.loadBalancer.hostname", text);
  }
}

function* aliases({ web: { loadBalancer } }: EdgeSettings): Iterable<Finding> {
  if (!loadBalancer || loadBalancer.aliases.length === 0) return;
  const { hostname, aliases } = loadBalancer;
  const key = "web.loadBalancer.aliases";
  if (!hostname) {
    yield error("conflicting-keys", key, "the aliases have no hostname to redirect to. Set web.loadBalancer.hostname.");
  } else if (aliases.includes(hostname)) {
    yield error("conflicting-keys", key, `${hostname} would redirect to itself. Remove it here.`);
  }
}

function* routedNames({ web: { loadBalancer } }: EdgeSettings, { hosts }: Routes): Iterable<Finding> {
  const refuse = (text: string): Finding => error("conflicting-keys", "web.proxy", text);
  if (hosts.length === 0) return;
  if (!loadBalancer?.hostname) {
    yield refuse(`${hosts[0]} needs a load balancer with a certificate. Set web.loadBalancer.hostname.`);
    return;
  }
  const { hostname, aliases } = loadBalancer;
  if (hosts.includes(hostname)) {
    yield refuse(`${hostname} is the site's own hostname. Route another name, or give the entry a path instead.`);
  }
  for (const host of hosts.filter((one) => aliases.includes(one))) {
    yield refuse(`${host} is also in web.loadBalancer.aliases, which would redirect it. Remove one of the two.`);
  }
  const total = new Set([...aliases, ...hosts]).size;
  if (total > MOST_NAMES) yield refuse(`there are ${total} aliases and routed names. List at most ${MOST_NAMES}.`);
}

function* serviceName({ web }: EdgeSettings): Iterable<Finding> {
  if (web.loadBalancer && web.serviceName === `${web.name}-public`) {
    const text = `${web.serviceName} is the load balancer's name. Choose another.`;
    yield error("conflicting-keys", "web.serviceName", text);
  }
}

export const rules = (routesOf: (settings: Settings) => Routes): readonly Rule<EdgeSettings>[] => [
  {
    check: certificate,
    reads: ["web.loadBalancer.hostname", "web.loadBalancer.certificateName", "web.loadBalancer.certificateFromExtend"],
  },
  {
    check: (settings) => routedNames(settings, routesOf(settings)),
    reads: ["web.loadBalancer.hostname", "web.loadBalancer.aliases", "web.proxy"],
  },
  { check: aliases, reads: ["web.loadBalancer.hostname", "web.loadBalancer.aliases"] },
  { check: serviceName, reads: ["web.name", "web.serviceName", "web.loadBalancer"] },
];
