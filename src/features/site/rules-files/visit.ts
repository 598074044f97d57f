// Simulates a request through _redirects as nginx and a browser would, so that the preview can tell where it ends.
import { locationsOf, type HostNames, type ProxyConfig } from "../nginx/proxy";
import { decoded, fill, matcherFor, matches, withoutEndSlash } from "./pattern";
import { isRedirect, type Redirect } from "./source";

/** The keys of `web` that affect how a request is answered. */
export interface Routing {
  readonly loadBalancer?: HostNames;
  readonly fallback?: string;
  readonly proxy?: readonly ProxyConfig[];
}

interface VisitResult<Rule> {
  /** A visit ends "elsewhere" if it reaches another host or a path of web.proxy. */
  readonly end: "file" | "elsewhere" | "missing" | "loop";
  readonly file?: string;
  /** The rules that were applied during the visit, in order. */
  readonly rules: Rule[];
}

/** A browser gives up after this many redirects. */
const MOST_HOPS = 20;
/** nginx refuses a longer request line. */
const LONGEST_PATH = 8192;

/** Returns the decoded path of a redirect target, with no trailing slash, or undefined if it is on another host. */
export function ownPath(target: string, hosts: readonly (string | undefined)[]): string | undefined {
  const [, host, path] = /^(?:(?:https?:)?\/\/([^/?#]*))?([^?#]*)/.exec(target) ?? [];
  return host === undefined || hosts.includes(host.toLowerCase()) ? withoutEndSlash(decoded(path || "/")) : undefined;
}

export const hostsOf = ({ loadBalancer }: Routing): (string | undefined)[] => [
  loadBalancer?.hostname,
  ...(loadBalancer?.aliases ?? []),
];

/** Returns a path that the rule matches, with a different word in each placeholder. */
export const sampleOf = ({ from }: Redirect): string =>
  from.path.replace(/(?<=\/):([^/]+)/g, "any-$1").replace(/\*(?=\/|$)/g, "any");

export function targetOf({ from, to }: Redirect, path: string): string {
  const groups = from.names.length > 0 ? new RegExp(from.capturing).exec(encodeURI(path)) : undefined;
  return fill(to, from, (group) => groups?.[group] ?? "");
}

export const hasFixedTarget = ({ from, to }: Redirect): boolean => fill(to, from, () => "") === to;

export const appliesTo = ({ except, exceptUnder }: Pick<Redirect, "except" | "exceptUnder">, path: string): boolean =>
  path !== except && !(exceptUnder && `${path}/`.startsWith(`${exceptUnder}/`));

/** Keeps a redirect from matching its own target. Returns undefined for a rule that leads every path to itself. */
export function withExceptions<Rule extends Redirect>(rule: Rule, names?: HostNames): Rule | undefined {
  if (!isRedirect(rule)) return rule;
  const hosts = [names?.hostname];
  const path = sampleOf(rule);
  const target = ownPath(targetOf(rule, path), hosts);
  if (target === path) return undefined;
  if (!target || !matches(rule.from, target)) return rule;
  if (hasFixedTarget(rule)) return { ...rule, except: target };

  // With `/* /en/:splat`, an existing page under /en/ wins over the rule, and only a missing one would loop.
  const folder = ownPath(/^([^?#]*)\/:splat\/?(?:[?#]|$)/.exec(rule.to)?.[1] ?? "", hosts);
  const isDeeper = folder?.startsWith(rule.from.path.replace(/\*$/, "")) && folder !== "/" && !folder.includes(":");
  return isDeeper && !rule.force ? { ...rule, exceptUnder: folder } : rule;
}

/** Lists the files that nginx tries for a path, in its order. */
export const filesFor = (path: string): string[] =>
  [path, `${path}.html`, `${path}/index.html`].map((name) => name.replace(/^\/+/, ""));

export function visitorOf<Rule extends Redirect>(
  redirects: readonly Rule[],
  files: Pick<ReadonlySet<string>, "has">,
  routing: Routing,
): (path: string) => VisitResult<Rule> {
  const [matching, hosts] = [matcherFor(redirects), hostsOf(routing)];
  const proxied = (routing.proxy ?? []).flatMap(locationsOf).map(({ path }) => path.replace(/\/?$/, "/"));
  const isProxied = (path: string): boolean => proxied.some((prefix) => `${path}/`.startsWith(prefix));
  const fileAt = (path: string): string | undefined => filesFor(path).find((name) => files.has(name));

  return (start) => {
    const rules: Rule[] = [];
    for (let path: string | undefined = start; ;) {
      if (path === undefined || isProxied(path)) return { end: "elsewhere", rules };
      if (rules.length > MOST_HOPS || path.length > LONGEST_PATH) return { end: "loop", rules };
      const at: string = path;
      // After a rewrite (status 200), nginx serves the target without applying _redirects to it again.
      const rule = rules.at(-1)?.status === 200 ? undefined : matching(at).find((one) => appliesTo(one, at));
      const own = fileAt(at);
      if (!rule || (own && !rule.force)) {
        const file = own ?? (routing.fallback && fileAt(routing.fallback));
        return file ? { end: "file", file, rules } : { end: "missing", rules };
      }
      rules.push(rule);
      if (rule.status === 404) return { end: "missing", rules };
      path = ownPath(targetOf(rule, at), hosts);
    }
  };
}
