// Renders web.nginx as custom.conf. nginx cannot extend a block from outside, so includes are inserted into the user's
// blocks. An include never adds a line, so the line numbers in nginx's error messages still match web.nginx.
import { SITE_ROOT } from "../../../core/names";
import { firstPassOnly, slashSettings } from "./own-redirects";
import { isSameLocation } from "./proxied-locations";
import { locationsOf, type ProxyConfig } from "./proxy";
import type { Directive, Match } from "./syntax";
import { allIn, hasDirective, isRegexLocation, isRootLocation, matchOf, tryParseNginx } from "./syntax";

export const setsBuffers = (block: readonly Directive[]): boolean =>
  block.some(({ name }) => /^proxy_(buffer(s|_size)|busy_\w+|\w*temp_file_\w+)$/.test(name));
const include = (name: string): string => `include /etc/doks-nginx/${name}.conf; `;

/** This marker separates the user's text from the generated directives in custom.conf. */
const END = "\n# The end of web.nginx.\n";

export function customConf(text: string, proxies: readonly ProxyConfig[] = []): string {
  const block = tryParseNginx(text);
  if (!block) return [text, END, ...proxyLocations(proxies).map(({ whole }) => whole)].join("");

  const edits = [...firstPassOnly(text, block)];
  // nginx rejects buffer sizes that do not fit each other, so buffers.conf is left out if web.nginx sets any.
  let ours = slashSettings(block) + (setsBuffers(allIn(block)) ? "" : include("buffers"));
  // A server-level proxy_set_header stops nginx from inheriting peer-headers.conf from the http block, so repeat it.
  if (hasDirective(block, "proxy_set_header")) ours += include("peer-headers");
  // If web.nginx has its own location for a path of web.proxy, the proxy directives are inserted into that location.
  const proxied = new Set<Directive>();
  for (const proxy of proxyLocations(proxies)) {
    const own = block.find((one) => isSameLocation(one, proxy));
    if (own) {
      edits.unshift({ at: own.block?.at(0)?.start ?? own.end, text: proxy.first }, { at: own.end, text: proxy.last });
    } else ours += proxy.whole;
    if (own) proxied.add(own);
  }

  // _redirects may rewrite a request to a path of web.proxy, so locations that serve files get client_max_body_size 0.
  // The limit stays if web.nginx reads request bodies itself, because nginx would buffer those in /dev/shm.
  const readsBodies = allIn(block).some(({ name }) => /_pass$|^(dav_methods|mirror)$|_by_/.test(name));
  const liftsLimit = proxies.some(({ path }) => path) && !readsBodies;
  const anyBody = (inForce: readonly Directive[]): string =>
    liftsLimit && !hasDirective(inForce, "client_max_body_size") ? "client_max_body_size 0; " : "";
  const notProxied = block.filter((one) => !proxied.has(one));
  const serving = new Map(servingLocations(notProxied, rootIn(block) ?? SITE_ROOT, block));
  for (const directive of allIn(block)) {
    const { block: own = [], end } = directive;
    // The first regex location that matches wins, so the location that hides dot files must come first in the block.
    if (bypassesDotFileRule(directive) && !proxied.has(directive)) {
      edits.unshift({ at: own.at(0)?.start ?? end, text: include("hidden") });
    }
    const inForce = serving.get(directive);
    if (inForce) edits.push({ at: end, text: anyBody(inForce) + includesFor(matchOf(directive), own, inForce, block) });
    if (hasDirective(own, "add_header")) edits.push({ at: end, text: include("headers") });
  }
  let result = text;
  for (const { at, until = at, text: edit } of edits.sort((a, b) => a.at - b.at).reverse()) {
    result = result.slice(0, at) + edit + result.slice(until);
  }
  if (block.some(isRootLocation) || proxies.some(({ path }) => path === "/")) return result + END + ours;

  // A top-level try_files applies only if no location matches, so it is copied into the generated `location /`.
  const tryFiles = block.filter(({ name }) => name === "try_files");
  const own = tryFiles.map(({ start, end }) => `${text.slice(start, end + 1)} `).join("") + anyBody(block);
  return `${result}${END}${ours}location / { ${own}${includesFor({ modifier: "", path: "/" }, tryFiles, block, block)}}\n`;
}

export const proxyFileName = (index: number, { modifier }: Match): string =>
  `proxy-${index}${modifier === "=" ? "-exact" : ""}`;

/** `first` and `last` are the includes for the start and the end of a location, and `whole` is a location with both. */
type ProxyLocation = Match & Record<"first" | "last" | "whole", string>;

function proxyLocations(proxies: readonly ProxyConfig[]): ProxyLocation[] {
  return proxies.flatMap((proxy, index) =>
    locationsOf(proxy).map(({ modifier, path }) => {
      const name = proxyFileName(index, { modifier, path });
      const [first, last] = [include(`${name}-first`), include(name)];
      return { modifier, path, first, last, whole: `location ${modifier} ${path} { ${first}${last}}\n` };
    }),
  );
}

/** Tells whether a location wins over hidden.conf, by `^~` or a nested regex. One that names a dot file is exempt. */
function bypassesDotFileRule(directive: Directive): boolean {
  const { modifier, path } = matchOf(directive);
  if (directive.name !== "location" || !directive.block || /\/\.(?!well-known)/.test(path)) return false;
  return modifier === "^~" || (modifier === "" && directive.block.some(isRegexLocation));
}

/** Returns a location's includes (clean URLs, fallback and so on), except those that its own directives replace. */
function includesFor(
  { modifier, path }: Match,
  own: readonly Directive[],
  inForce: readonly Directive[],
  server: readonly Directive[],
): string {
  const hasCleanUrls = own.some(({ name, values }) => name === "try_files" && /\$\{?uri\}?\.html/.test(values.join()));
  const listsFolders = path !== "/" && hasDirective(own, "index", "autoindex");
  const coversWellKnown = (modifier === "" || modifier === "^~") && (path === "/" || path.startsWith("/.well-known"));

  const names = ["ask-peers"];
  if (!hasCleanUrls) names.unshift("clean-urls");
  const hasOwnIndex = inForce.some(({ name, values }) =>
    name === "index" ? values.some((page) => !/^index\.html?$/.test(page)) : /^(autoindex|random_index)$/.test(name),
  );
  const passesOverFolders = own.some(
    ({ name, values }) => name === "try_files" && !values.some((value) => /uri\}?\/$/.test(value)),
  );
  if (!hasOwnIndex && !passesOverFolders) names.push("bare-folders");
  if (!listsFolders) names.push("fallback");
  names.push("rules-location");
  if (coversWellKnown && !allIn(server).some(isPatternForWellKnown)) names.push("well-known");
  return names.map(include).join("");
}

/** Tells whether the user has a regex location for .well-known files, which well-known.conf would override. */
function isPatternForWellKnown(directive: Directive): boolean {
  const { path } = matchOf(directive);
  return isRegexLocation(directive) && /well-known|apple/.test(path) && !path.includes("(?!");
}

const rootIn = (block: readonly Directive[]): string | undefined =>
  block.find(({ name }) => name === "root")?.values[0].replace(/\/$/, "");

/** Yields each location that serves files from the server's root, with its own and its enclosing directives. */
function* servingLocations(
  block: readonly Directive[],
  serverRoot: string,
  around: readonly Directive[],
): Iterable<[Directive, Directive[]]> {
  for (const location of block) {
    if (location.name !== "location" || !location.block || matchOf(location).modifier === "@") continue;
    const names = location.block.map(({ name }) => name);
    if (names.includes("alias") || (rootIn(location.block) ?? serverRoot) !== serverRoot) continue;
    const hasOwnAnswer = names.some((name) => /_pass$|^(return|stub_status|empty_gif|content_by_.*)$/.test(name));
    const inForce = [...around, ...location.block];
    if (!hasOwnAnswer) yield [location, inForce];
    yield* servingLocations(location.block, serverRoot, inForce);
  }
}
