// Checks _redirects and _headers for loops, missing targets, and headers that are too large or always overridden.
import { groupBy, max, once, sumBy, uniq } from "lodash";
import { error, show, warning, type Finding } from "../../../common/findings";
import { count } from "../../../common/wording";
import { fill, matcherFor, matches, widestPath } from "./pattern";
import { placeOf } from "./read";
import type { RulesWithLines } from "./rules";
import { hasFixedTarget, hostsOf, ownPath, sampleOf, visitorOf, type Routing } from "./visit";

type Files = ReadonlyMap<string, unknown>;

const KEY = "web.content";
const MOST_NAMED = 5;
/** A response's headers must fit in the proxy buffers of buffers.conf, together with nginx's own and a Location. */
const MOST_HEADER_BYTES = 16_000;

function listed(texts: readonly string[]): string {
  const more = texts.length > MOST_NAMED ? `, and ${count(texts.length - MOST_NAMED, "more line")}` : "";
  return texts.slice(0, MOST_NAMED).join("; ") + more;
}

export function* checkRules(rules: RulesWithLines, files: Files, routing: Routing): Iterable<Finding> {
  yield* checkRedirects(rules.redirects, files, routing);
  yield* checkHeaders(rules.headers);
}

function* checkRedirects(redirects: RulesWithLines["redirects"], files: Files, routing: Routing): Iterable<Finding> {
  const visit = visitorOf(redirects, files, routing);
  const known = once(() => [...files.keys()].map((file) => `/${file}`).concat(redirects.map(({ from }) => from.path)));
  const folders = once(() => new Set(known().flatMap(foldersOf)));
  const missing: string[] = [];
  for (const rule of redirects) {
    const path = sampleOf(rule);
    const { end, rules } = visit(path);
    if (end === "loop") {
      const lines = uniq(rules.map(({ line }) => placeOf(line))).slice(0, MOST_NAMED);
      const fix = "Change one of them, or put a rule before it that ends the loop, such as `/new/* /404.html 404`.";
      const text = `a visitor to ${show(path)} would be redirected for ever, by ${lines.join(" and ")}. ${fix}`;
      yield error("content-refused", KEY, text);
      return;
    }
    if (end !== "missing" || rules[0] !== rule || rule.status === 404) continue;
    // A target with a placeholder counts as missing only if no file or rule exists in the target's folder.
    const marked = fill(rule.to, rule.from, () => "\0");
    const start = ownPath(marked, hostsOf(routing))?.split("\0")[0] ?? "";
    if (!hasFixedTarget(rule) && folders().has(start.slice(0, start.lastIndexOf("/") + 1))) continue;
    missing.push(`${placeOf(rule.line)}, to ${show(rule.to.split("?")[0])}`);
  }
  if (missing.length === 0) return;
  const text = `these rules lead to a page that the folder does not publish: ${listed(missing)}. Fix the target, or add the page.`;
  yield warning("redirect-to-missing-page", KEY, text);
}

const foldersOf = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));

function* checkHeaders(headers: RulesWithLines["headers"]): Iterable<Finding> {
  const byName = Object.values(groupBy(headers, ({ name }) => ` ${name.toLowerCase()}`));
  const longest = (rules: RulesWithLines["headers"]): number =>
    max(rules.map(({ name, value }) => Buffer.byteLength(`${name}: ${value}\r\n`))) ?? 0;
  if (sumBy(byName, longest) > MOST_HEADER_BYTES) {
    const text = "_headers could give one response over 16,000 bytes of headers. Shorten the longest values.";
    yield error("content-refused", KEY, text);
    return;
  }

  const overridden = byName.flatMap((rules) => {
    const matching = matcherFor(rules);
    return rules.flatMap(({ from, name, value, line }) => {
      const [long, short] = [widestPath(from, "\x01/\x01"), widestPath(from, "")];
      const later = matching(long).findLast((one) => one.line.number > line.number && matches(one.from, short));
      return later && later.value !== value ? `${name} under line ${line.number}, by line ${later.line.number}` : [];
    });
  });
  if (overridden.length === 0) return;
  const text = `in _headers the last block that matches wins, so these headers are always overridden: ${listed(overridden)}. Put the narrower block last.`;
  yield warning("rules-not-applied", KEY, text);
}
