// Follows each redirect as a browser would, to find one that never ends.
import { uniq } from "lodash";
import type { Names } from "../edge-conf";
import { decoded, fill, matches, withoutEndSlash } from "./pattern";
import type { Line } from "./read";
import type { Redirect } from "./types";

/** A browser gives up after this many. */
const MOST_HOPS = 20;

/** Of a target on this site: its decoded path, with no slash at its end. */
function ownPath(target: string, hosts: readonly (string | undefined)[]): string | undefined {
  const [, host, path] = /^(?:(?:https?:)?\/\/([^/?#]*))?([^?#]*)/.exec(target) ?? [];
  return host === undefined || hosts.includes(host.toLowerCase()) ? withoutEndSlash(decoded(path || "/")) : undefined;
}

/** A path that the rule matches, with a word of its own in each placeholder. */
const sampleOf = ({ from }: Redirect): string =>
  from.path.replace(/(?<=\/):(\w+)(?=\/|$)/g, "any-$1").replace(/\*$/, "any");

function targetOf({ from, to }: Redirect, path: string): string {
  const groups = new RegExp(from.capturing).exec(encodeURI(path));
  return fill(to, from, (group) => groups?.[group] ?? "");
}

/** True if it does so for every path that it matches. Otherwise the one path for which it does, if there is one. */
export function leadsToItself(rule: Redirect, names?: Names): true | string | undefined {
  const path = sampleOf(rule);
  const target = ownPath(targetOf(rule, path), [names?.hostname]);
  if (target === path) return true;
  const isFixed = fill(rule.to, rule.from, () => "") === rule.to;
  return isFixed && target && matches(rule.from, target) ? target : undefined;
}

export function findLoop(
  rules: readonly Redirect[],
  files: ReadonlySet<string>,
  names?: Names,
): { path: string; lines: Line[] } | undefined {
  const hosts = [names?.hostname, ...(names?.aliases ?? [])];
  const patterns = rules.filter(({ from }) => from.regex);
  const plain = new Map(
    rules
      .filter(({ from }) => !from.regex)
      .map((rule): [string, Redirect] => [rule.from.path, rule])
      .reverse(),
  );
  const hasFile = (path: string): boolean =>
    [path, `${path}.html`, `${path}/index.html`].some((name) => files.has(name.replace(/^\/+/, "")));

  for (const start of rules.map(sampleOf)) {
    const lines: Line[] = [];
    for (let path: string | undefined = start; path;) {
      const at: string = path;
      const rule = plain.get(at) ?? patterns.find(({ from, except }) => except !== at && matches(from, at));
      if (!rule || rule.status === 200 || rule.status === 404 || (!rule.force && hasFile(at))) break;
      if (lines.push(rule.line) > MOST_HOPS) return { path: start, lines: uniq(lines).slice(0, 5) };
      path = ownPath(targetOf(rule, at), hosts);
    }
  }
  return undefined;
}
