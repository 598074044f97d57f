// Describes an entry of web.proxy: which requests it takes, and where it sends them.
import type { Match } from "./syntax";

/** The names under which the load balancer serves the site. */
export interface HostNames {
  readonly hostname?: string;
  readonly aliases: readonly string[];
}

/** An entry of web.proxy has either a path or a host. */
export interface ProxyConfig {
  readonly path?: string;
  readonly host?: string;
  readonly to: string;
}

export interface Upstream {
  /** The full DNS name. */
  readonly host: string;
  readonly port: number;
  /** The Service is undefined for an https:// address, which is outside the cluster. */
  readonly service?: { readonly name: string; readonly namespace: string };
  /** The path that replaces the matched prefix. It is undefined if the request's path is forwarded unchanged. */
  readonly prefix?: string;
}

export const routeOf = ({ host, path = "/" }: ProxyConfig): string => host ?? path;

/** Matches a valid web.proxy path. It goes into nginx.conf unquoted, and nginx never matches `//` or a dot segment. */
export const ROUTE_PATH = /^(?!.*\/\/)(?!.*\/\.\.?(\/|$))\/[\w./~@:+-]{0,200}$/;

const LABEL = "[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?";
const PORT_AND_PATH = String.raw`(?::(\d{1,5}))?(/[\w./~@:+-]{0,200})?$`;
export const SERVICE_URL = new RegExp(
  String.raw`^http://(${LABEL})(?:\.(${LABEL})(?:\.svc(?:\.cluster\.local\.?)?)?)?${PORT_AND_PATH}`,
  "i",
);
export const OUTSIDE_URL = new RegExp(
  String.raw`^https://(?![^/:]{254})((?:${LABEL}\.)+(?=[a-z])${LABEL})\.?${PORT_AND_PATH}`,
  "i",
);

export function upstreamOf({ to }: ProxyConfig, ownNamespace: string): Upstream {
  const outside = OUTSIDE_URL.exec(to);
  if (outside) {
    const [, host, port = "443", prefix] = outside;
    return { host: host.toLowerCase(), port: Number(port), prefix };
  }
  const [, name, namespace = ownNamespace, port = "80", prefix] = SERVICE_URL.exec(to) ?? [];
  const service = { name: name.toLowerCase(), namespace: namespace.toLowerCase() };
  return { host: `${service.name}.${service.namespace}.svc.cluster.local`, port: Number(port), service, prefix };
}

/** Returns an entry's locations in the site's server. /graphql also matches /graphql/x, but not /graphql-docs. */
export function locationsOf({ path }: ProxyConfig): Match[] {
  if (!path) return [];
  const prefix = { modifier: "^~", path: path.replace(/\/?$/, "/") };
  return path.endsWith("/") ? [prefix] : [{ modifier: "=", path }, prefix];
}
