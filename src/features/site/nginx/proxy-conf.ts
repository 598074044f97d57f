// Generates the nginx configuration for web.proxy and web.behindProxy.
import { compact, differenceBy, escapeRegExp, uniqBy } from "lodash";
import { PRIVATE_RANGES } from "../../../common/networks";
import { readShippedFile } from "../../../common/shipped-file";
import { addressesIn, mayAskForPassword, textOf } from "./access-rules";
import { proxyFileName, setsBuffers } from "./custom-conf";
import { isSameLocation } from "./proxied-locations";
import { locationsOf, type ProxyConfig, type Upstream, upstreamOf } from "./proxy";
import type { Directive, Match } from "./syntax";
import { droppingOtherSpellings, hasDirective, parseNginx, quoted, tryParseNginx } from "./syntax";

export interface ProxySettings {
  readonly nginx: string;
  readonly namespace: string;
  readonly proxy: readonly ProxyConfig[];
  readonly behindProxy: boolean;
}

/** A directive with the text that it was written as. */
type Line = Directive & { readonly text: string };

const withText = (source: string, block: readonly Directive[] = []): Line[] =>
  block.map((directive) => ({ ...directive, text: source.slice(directive.start, directive.end + 1) }));
const linesIn = (source: string): Line[] => withText(source, parseNginx(source));
const shipped = (name: string): string => readShippedFile(`${__dirname}/conf`, `${name}.conf`);
const withoutEndSlash = (path: string): string => path.replace(/\/$/, "");
const isHeader = ({ name }: Directive): boolean => name === "proxy_set_header";
const settingOf = (one: Directive): string => (isHeader(one) ? `header ${one.values.at(0)?.toLowerCase()}` : one.name);

/** Turns on upstream TLS verification in a location that cannot include tls.conf, since it sets one of these itself. */
const VERIFY = "proxy_ssl_verify on; proxy_ssl_trusted_certificate /etc/ssl/certs/ca-certificates.crt;";
const EVERY_PATH: Match = { modifier: "", path: "/" };

/** Answers 421 to a request from another site's web.proxy if the client IP, which `allow` needs, is not trusted. */
const REFUSE_UNKNOWN_VISITORS = `if ($remote_addr = $realip_remote_addr) { set $doks_routed $http_doks_nginx_routed; }
if ($doks_routed) { return 421; }
`;
const REFUSE_ROUTED_HOSTS = "if ($http_doks_nginx_routed = host) { return 421; }\n";

/** Returns the proxy's .conf files by name: proxy-http.conf, proxy-server.conf, and two for each proxied location. */
export function proxyFiles(web: ProxySettings): Record<string, string> {
  const { nginx, proxy, behindProxy } = web;
  const files: Record<string, string> = {};
  let http = behindProxy ? PRIVATE_RANGES.map((range) => `set_real_ip_from ${range};\n`).join("") : "";

  for (const [index, entry] of proxy.entries()) {
    if (entry.host) {
      const { first, last, maps } = locationConf(entry, EVERY_PATH, { ...web, nginx: "" }, `proxy-${index}`);
      const body = `${shipped("routed-host")}location / {\n${first}${last}}\n`;
      http += `${maps}server {\nlisten 80;\nserver_name ${entry.host};\n${body}}\n`;
    }
    for (const match of locationsOf(entry)) {
      const name = proxyFileName(index, match);
      const { first, last, maps } = locationConf(entry, match, web, name);
      Object.assign(files, { [`${name}-first.conf`]: first, [`${name}.conf`]: last });
      http += maps;
    }
  }

  const refusals = REFUSE_ROUTED_HOSTS + (addressesIn(nginx).length > 0 ? REFUSE_UNKNOWN_VISITORS : "");
  let inServer = behindProxy ? "" : refusals;
  if (proxy.some(({ path }) => path)) inServer += "set $doks_first_uri $doks_first_uri;\n";
  // nginx parses headers that come before Host with the default server's underscores_in_headers, so it is set here too.
  if (proxy.length > 0 && !hasDirective(tryParseNginx(nginx), "underscores_in_headers")) {
    inServer += "underscores_in_headers on;\n";
  }
  return { ...files, "proxy-http.conf": http, "proxy-server.conf": inServer };
}

/** Renders a proxied location. `first` precedes the user's directives, so no `break` skips it. `last` follows them. */
function locationConf(
  entry: ProxyConfig,
  match: Match,
  { nginx, namespace }: ProxySettings,
  name: string,
): Record<"first" | "last" | "maps", string> {
  const { path = "/" } = entry;
  const upstream = upstreamOf(entry, namespace);
  const { host, port, service, prefix = path } = upstream;
  const top = withText(nginx, tryParseNginx(nginx));
  const own = top.find((one) => isSameLocation(one, match))?.block ?? [];
  // The server's proxy_ssl_*, Host and Authorization lines are ignored for an external upstream. They were written
  // for other upstreams and would break the request or leak a credential.
  const server = service
    ? top
    : top.filter((one) => !/^(proxy_ssl_|header (host|authorization)$)/.test(settingOf(one)));

  const hasOwnTrust = hasDirective(own, "proxy_ssl_verify", "proxy_ssl_trusted_certificate");
  const defaults = [
    service ? `proxy_set_header Doks-Nginx-Routed ${entry.host ? "host" : "path"};` : shipped("outside"),
    !service && `proxy_set_header Host ${host}${port === 443 ? "" : `:${port}`};`,
    !service && mayAskForPassword(nginx) && "proxy_set_header Authorization $doks_unless_basic;",
    !service && hasOwnTrust && !own.some((one) => textOf(one) === "proxy_ssl_verify off") && VERIFY,
    shipped("proxy"),
  ];

  const [from, to] = [escapeRegExp(withoutEndSlash(path)), withoutEndSlash(prefix)];
  const [pattern, value] = match.modifier === "=" ? [`^${from}\\z`, prefix] : [`(?s)^${from}(/.*)`, `${to}$1`];
  const target = `$doks_${name.replaceAll("-", "_")}`;
  const last = [
    ...withoutOverridden(linesIn(compact(defaults).join("\n")), server, own),
    ...buffersBeside([...server, ...own]),
    ...(hasDirective([...server, ...own], "proxy_redirect") ? [] : redirects(path, upstream)),
    // $doks_target keeps the visitor's URL encoding. If it is empty, proxy_pass sends the result of the rewrite below.
    `set $doks_target ${target};`,
    `rewrite ${quoted(pattern)} ${quoted(value)} break;`,
    // With a variable in the address, nginx resolves the name at request time, and so starts even if that fails.
    `proxy_pass ${service ? "http" : "https"}://${host}:${port}$doks_target;`,
  ];
  return {
    first: shipped("proxy-first") + (service || hasOwnTrust ? "" : "include /dev/shm/tls.conf;\n"),
    last: `${last.join("\n")}\n`,
    maps: `map $doks_unchanged_path ${target} { volatile; ${quoted(`~${pattern}`)} "${value}$is_args$args"; }\n`,
  };
}

/** Returns the default proxy directives that web.nginx sets neither at the server level nor in this location. */
function withoutOverridden(defaults: readonly Line[], server: readonly Line[], own: readonly Directive[]): string[] {
  // A location with its own proxy_set_header inherits none, so the server's proxy_set_header lines are repeated in it.
  const headers = uniqBy([...server, ...defaults].filter(isHeader), settingOf);
  // The default error_page stays even if the server has one, because the server's error pages are for static files.
  const others = defaults.filter(
    (one) => !isHeader(one) && (one.name === "error_page" || !hasDirective(server, one.name)),
  );
  const kept = differenceBy([...headers, ...others], own, settingOf);
  return [...kept.map(({ text }) => text), droppingOtherSpellings([...own, ...headers])];
}

/** Includes buffers.conf unless the user sets a proxy buffer size, since nginx rejects sizes that do not match. */
function buffersBeside(own: readonly Directive[]): string[] {
  if (!setsBuffers(own)) return ["include /etc/doks-nginx/buffers.conf;"];
  const size = own.findLast(({ name }) => name === "proxy_buffer_size")?.values.at(0);
  return size && !hasDirective(own, "proxy_buffers") ? [`proxy_buffers 4 ${quoted(size)};`] : [];
}

/** Returns a regex for the origins that an upstream may put in its Location header, such as http://api.shop:80. */
function originOf({ host, port, service }: Upstream): string {
  if (!service) return `https://${escapeRegExp(host)}(?::${port})${port === 443 ? "?" : ""}`;
  const names = String.raw`${service.name}(?:\.${service.namespace}(?:\.svc(?:\.cluster\.local)?)?)?`;
  return `http://${names}(?::${port})${port === 80 ? "?" : ""}`;
}

/** Returns the proxy_redirect directives that map the upstream's Location header back to the public `path`. */
function redirects(path: string, upstream: Upstream): string[] {
  const [outer, inner] = [withoutEndSlash(path), withoutEndSlash(upstream.prefix ?? path)];
  // Only a Service is sent the visitor's Host, so only its redirects to that host have their path prefix mapped back.
  const ownOrigins = upstream.service && inner !== outer ? ["http://$host$doks_port", "https://$host$doks_port"] : [];
  const rule = (from: string, to: string): string => `proxy_redirect ${quoted(from)} ${quoted(to)};`;
  // An upstream that knows its public prefix redirects to it already, and must not get that prefix twice.
  const prefixes = `${inner}/`.startsWith(`${outer}/`) ? [inner] : [outer, inner];
  return prefixes.flatMap((one) => {
    const start = `~^(?i:${originOf(upstream)})?${escapeRegExp(one)}`;
    const end = one && outer && one !== outer ? "" : "/";
    return [
      // A Location that starts with two slashes names another host.
      rule(`${start}/(?!/)(.*)`, `${outer}/$1`),
      ...(one ? [rule(`${start}([?#].*|)$`, `${one === outer ? outer : path}$1`)] : []),
      ...ownOrigins.map((own) => rule(own + one + end, own + outer + end)),
    ];
  });
}
