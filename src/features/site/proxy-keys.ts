// The entries of web.proxy, and their checks.
import ipaddr from "ipaddr.js";
import { z } from "zod";
import { error, type Finding } from "../../common/findings";
import * as field from "../../stack/config/fields";
import type { WebConfig } from "../../stack/config/schema";
import {
  type HostNames,
  OUTSIDE_URL,
  type ProxyConfig,
  ROUTE_PATH,
  routeOf,
  SERVICE_URL,
  upstreamOf,
} from "./nginx/proxy";

type ProxyKeys = WebConfig & { readonly proxy: readonly ProxyConfig[]; readonly loadBalancer?: HostNames };

const FORMS = "Use http://SERVICE.NAMESPACE:PORT for a Service of this cluster, or https://NAME for an API outside it.";
const PRIVATE_NAME = /^[^.]+$|\.(svc|local|localhost|localdomain|internal|home\.arpa)$/;
/** Matches a name such as example.com, which looks like SERVICE.NAMESPACE but is almost surely a public domain. */
const COMMON_DOMAIN = /^[^.]+\.(com|net|org|io)$/;
/** These are a pod's names under a headless Service, such as web-0.nginx.web. */
const POD_NAME = /^[^.]+-\d+\.[^.]+\.(?!(com|net|org|io)$)[^.]+$|^([^.]+\.){3}svc(\.cluster\.local)?$/;
const THIS_POD = /^(localhost(\.localdomain)?|127(\.\d+){3}|::1)$/;
const SIDECAR =
  "web.proxy cannot lead to the pod itself. To reach a sidecar, write `location ^~ /api/ { proxy_pass http://127.0.0.1:3000; }` in web.nginx.";

/** Returns the reason why the proxy cannot use an address, or undefined if it can. */
function whyNotTarget(to: string): string | undefined {
  if (/^([^/]*\/\/)?[^/]*@/.test(to)) return "An address must not hold a user or a password, since reports show it.";
  if (/[?#]/.test(to)) return "An address must not have a query or a fragment.";
  const [, port = "80", path = ""] = /^https?:\/\/[^/]*?(?::(\d+))?(\/.*)?$/is.exec(to) ?? [];
  if (Number(port) < 1 || Number(port) > 65_535) return "Use a port from 1 to 65535.";
  if (path.includes("*")) return "Leave the star out. The rest of the request's path is added anyway.";
  if (!/^(\/[\w./~@:+-]{0,200})?$/.test(path)) {
    return "Its path may have up to 200 letters, digits and characters from _./~@:+-, so no space or %20.";
  }
  if (!/^https?:\/\//i.test(to) || !URL.canParse(to)) return FORMS;
  const { protocol, hostname } = new URL(to);
  const name = hostname.replace(/^\[|[\].]$/g, "");
  if (protocol === "http:" && THIS_POD.test(name)) return SIDECAR;
  if (ipaddr.isValid(name)) {
    const isPublic = ["unicast", "reserved"].includes(ipaddr.process(name).range());
    const why = isPublic ? "nginx can verify a certificate only for a name." : "This address is private or link-local.";
    return `${why} ${FORMS}`;
  }
  if (protocol === "https:") {
    if (PRIVATE_NAME.test(name)) return `This name is not public. ${FORMS}`;
    return OUTSIDE_URL.test(to) ? undefined : FORMS;
  }
  if (POD_NAME.test(name)) return `This looks like the name of one pod, which web.proxy cannot use. ${FORMS}`;
  if (COMMON_DOMAIN.test(name) || !(SERVICE_URL.test(to) || PRIVATE_NAME.test(name) || /^[^.]+\.[^.]+$/.test(name))) {
    return "Plain HTTP must not leave the cluster. Use https://, or http://SERVICE.NAMESPACE.svc for a Service.";
  }
  return SERVICE_URL.test(to) ? undefined : FORMS;
}

const target = z.unknown().transform((raw, context) => {
  const to = typeof raw === "string" ? raw.trim() : "";
  const message = whyNotTarget(to);
  if (!message) return to;
  // A password or a query may be a secret, so the error does not show such an address.
  context.addIssue({ code: "custom", message, input: /[@?#]/.test(JSON.stringify(raw) ?? "") ? "[hidden]" : raw });
  return z.NEVER;
});

export const proxyEntry = field.section({
  path: field.text(ROUTE_PATH, "Use the start of a path, such as /api/, with no star.").optional(),
  host: field.hostName("docs.example.com").optional(),
  to: target,
});

export function* checkProxyEntries({ web }: { web: ProxyKeys }): Iterable<Finding> {
  const routes = web.proxy.map(({ host, path }) => host ?? path?.replace(/\/$/, ""));
  for (const [index, entry] of web.proxy.entries()) {
    const { host, path } = entry;
    const key = `web.proxy[${index}].${host ? "host" : "path"}`;
    if (host && path) {
      yield error(
        "conflicting-keys",
        key,
        "a host is routed whole, so its entry takes no path. Remove one of the two.",
      );
    } else if (!host && !path) {
      yield error("invalid-value", key, "missing. Give a path, such as /api/, or a host, such as docs.example.com.");
    } else if (routes.indexOf(routes[index]) < index) {
      yield error("conflicting-keys", key, `${routeOf(entry)} is in the list already. Keep one.`);
    }
    const own = ownNameIn(entry, web);
    if (own) {
      yield error("conflicting-keys", `web.proxy[${index}].to`, `${own} is the site itself. Name another Service.`);
    }
  }
}

/** Returns the upstream's Service or host name if a web.proxy entry points back at this site's own pods. */
function ownNameIn(entry: ProxyConfig, web: ProxyKeys): string | undefined {
  const { host, service } = upstreamOf(entry, web.namespace);
  const services = [web.serviceName, `${web.name}-public`];
  if (service) {
    // Pulumi's auto-naming adds eight random hex digits to the name of the Service `peers`.
    const isOwn = services.includes(service.name) || /^peers-[0-9a-f]{8}$/.test(service.name);
    return isOwn && service.namespace === web.namespace ? service.name : undefined;
  }
  const { hostname, aliases = [] } = web.loadBalancer ?? {};
  const inCluster = services.map((name) => `${name}.${web.namespace}`);
  return [hostname, ...aliases, ...web.proxy.map((one) => one.host), ...inCluster].includes(host) ? host : undefined;
}
