// Which lines of _redirects and _headers we can honour, and what to do about the others.
import { attempt, groupBy, uniq } from "lodash";
import { error, show, warning, type Finding } from "../../common/findings";
import type { Names } from "../edge-conf";
import { findLoop, leadsToItself } from "./loops";
import { matches, patternOf, type Pattern } from "./pattern";
import {
  linesOf,
  readHeaders,
  readRedirects,
  type Line,
  type ParsedHeader,
  type ParsedRedirect,
  type Skipped,
} from "./read";
import type { HeaderRule, Redirect, Rules } from "./types";

const KEY = "web.content";
const LIMIT = { plain: 2000, patterns: 100, lines: 20_000, lineBytes: 2000, valueBytes: 4000, placeholders: 9 };
const STATUSES = [200, 301, 302, 303, 307, 308, 404];
const OWNED_BY_NGINX =
  /^(accept-ranges|age|allow|alt-svc|connection|content-(encoding|length|range)|date|etag|last-modified|location|server|trailer|transfer-encoding|upgrade)$/i;

interface Site {
  readonly root: string;
  readonly paths: ReadonlySet<string>;
  readonly names?: Names;
}

// The rest of a line may hold a password.
const placeOf = ({ file, number }: Line): string => `line ${number} of ${file}`;

const startOf = ({ text }: Line): string => /^(?:https?:\/\/(?![^/]*@))?!? ?[^\s:?]*/i.exec(text)?.[0] ?? "";

export async function readRules(site: Site): Promise<{ rules: Rules; findings: Finding[] }> {
  const [redirectLines, headerLines] = [linesOf(site.root, "_redirects"), linesOf(site.root, "_headers")];
  const none = { redirects: [], headers: [] };
  if (redirectLines.length > LIMIT.lines || headerLines.length > LIMIT.lines) {
    return { rules: none, findings: [overLimit()] };
  }
  const [parsedRedirects, parsedHeaders] = await Promise.all([readRedirects(redirectLines), readHeaders(headerLines)]);
  const skipped = [...parsedRedirects.skipped, ...parsedHeaders.skipped];

  const all = parsedRedirects.rules.flatMap((rule) => unlessSkipped(rule.line, redirectOf(rule, site), skipped));
  const headers = headerRulesOf(parsedHeaders.headers, site, skipped);
  const blocks = Object.values(groupBy(headers, "line.number")).map(([first]) => first);
  if ([all, blocks].some(isOverLimit)) return { rules: none, findings: [overLimit()] };

  // The first match wins, so a plain rule behind another that matches its path never applies.
  const patterns = all.filter(({ from }) => from.regex);
  const redirects = all.filter(
    (rule) =>
      rule.from.regex ||
      !patterns.some(
        (one) =>
          one.line.number < rule.line.number && matches(one.from, rule.from.path) && one.except !== rule.from.path,
      ),
  );
  const loop = findLoop(redirects, site.paths, site.names);
  const fix = "Change one of them, or put a rule before it that ends the round, such as `/new/* /404.html 404`.";
  const findings = [
    ...skipped
      .sort((a, b) => a.line.file.localeCompare(b.line.file) || a.line.number - b.line.number)
      .map(({ line, why }) =>
        warning("rules-not-applied", KEY, `${placeOf(line)}, ${show(startOf(line))}, is not applied: ${why}`),
      ),
    ...checkHidden(redirects, site.paths),
    ...(loop
      ? [
          error(
            "content-refused",
            KEY,
            `a visitor to ${show(loop.path)} would be redirected for ever, by ${loop.lines.map(placeOf).join(" and ")}. ${fix}`,
          ),
        ]
      : []),
  ];
  return { rules: { redirects, headers }, findings };
}

/** A forced 404 matches one name, and a page has several. */
function* checkHidden(redirects: readonly Redirect[], paths: ReadonlySet<string>): Iterable<Finding> {
  const forced = redirects.filter(({ force }) => force);
  for (const { from, line } of forced.filter(({ from, status }) => status === 404 && !from.regex)) {
    const files = ["", ".html", "/index.html", ".gz", ".html.gz", "/index.html.gz"].map((end) => from.path + end);
    const names = files
      .filter((file) => paths.has(file.slice(1)))
      .flatMap((file) => [file, file.replace(/\.html$/, ""), file.replace(/\/index\.html$/, "") || "/"]);
    const open = uniq(names).filter((name) => !forced.some((rule) => matches(rule.from, name)));
    if (open.length === 0) continue;
    const text = `${placeOf(line)} hides a file that is still served as ${open.map(show).join(" and ")}. Repeat the line for that.`;
    yield error("content-refused", KEY, text);
  }
}

function isOverLimit(rules: readonly { from: Pattern }[]): boolean {
  const patterns = rules.filter(({ from }) => from.regex).length;
  return patterns > LIMIT.patterns || rules.length - patterns > LIMIT.plain;
}

const overLimit = (): Finding =>
  error(
    "content-refused",
    KEY,
    "_redirects and _headers may each have 2,000 plain rules, and 100 with a splat or a placeholder. Merge some with a splat, or remove old ones.",
  );

function unlessSkipped<Rule extends object>(line: Line, rule: Rule | string, skipped: Skipped[]): Rule[] {
  if (typeof rule !== "string") return [rule];
  skipped.push({ line, why: rule });
  return [];
}

/** Gives a text where the rule can never match. nginx gets requests only for the hostname, over HTTPS. */
function patternFor(from: string, { names }: Site, starsAnywhere: boolean): Pattern | string {
  const origin = names?.hostname && `https://${names.hostname}`;
  const path = origin && `${from}/`.toLowerCase().startsWith(`${origin}/`) ? from.slice(origin.length) || "/" : from;
  if (/^https?:/i.test(path)) {
    return "it is for another host or scheme. HTTP leads to HTTPS by itself, and web.loadBalancer.aliases redirects other names.";
  }
  if (!/^[/*]/.test(path)) return "its path must start with /.";
  if (path.includes("?")) return "a query cannot be matched. Test $arg_NAME in web.nginx instead.";
  const pattern = patternOf(path.replace(/^\*/, "/*"), starsAnywhere);
  if (/\p{Cc}/u.test(pattern.path) || Buffer.byteLength(from) > LIMIT.lineBytes / 2) {
    return "its path is over 1,000 bytes, or has a control character. Change it.";
  }
  // Each star more multiplies the time that nginx needs for a long path.
  return starsAnywhere && pattern.path.split(/\*+/).length > 3 ? "its path has over two stars. Use fewer." : pattern;
}

function redirectOf(
  { line, from, to, status, force, query, conditions, signed }: ParsedRedirect,
  site: Site,
): Redirect | string {
  const pattern = patternFor(from, site, false);
  if (typeof pattern === "string") return pattern;
  if (Object.keys(query).length > 0) return "a query cannot be matched. Test $arg_NAME in web.nginx instead.";
  if (Object.keys(conditions).length > 0 || signed) {
    return "conditions such as Country, Language and Cookie are not known here. Test the header in web.nginx instead.";
  }
  if (!STATUSES.includes(status)) {
    return `the status ${status} is none of ${STATUSES.join(", ")}. Use \`return\` in web.nginx instead.`;
  }
  const isRewrite = status === 200 || status === 404;
  if (isRewrite && !/^\/(?!\/)/.test(to)) {
    return "it would proxy another host. Use web.proxy for a Service of the cluster, or a 302.";
  }
  if (to.startsWith("/.netlify/")) {
    return "Netlify's functions do not run here. Use web.proxy for a Service of the cluster.";
  }
  if (pattern.names.length > LIMIT.placeholders) return "it has over nine placeholders. Use a splat.";
  // What is encoded already stays so. A dollar would start a variable of nginx's.
  const target = attempt(() => to.replace(/[^!#%&'()*+,\-./:;=?@[\]_~\w]/gu, encodeURIComponent));
  if (typeof target !== "string" || target.length > LIMIT.lineBytes) {
    return "its target is over 2,000 bytes. Shorten it.";
  }

  const rule = { line, from: pattern, to: target, status, force };
  if (isRewrite) return rule;
  const own = leadsToItself(rule, site.names);
  return own === true
    ? "it leads to itself, since a slash at the end does not count. Remove it."
    : { ...rule, except: own };
}

function headerRulesOf(parsed: readonly ParsedHeader[], site: Site, skipped: Skipped[]): HeaderRule[] {
  return Object.values(groupBy(parsed, "block.number")).flatMap((inBlock) => {
    const { block } = inBlock[0];
    const [from] = unlessSkipped(block, patternFor(block.text, site, true), skipped);
    if (!from) return [];
    return Object.values(groupBy(inBlock, ({ name }) => ` ${name.toLowerCase()}`)).flatMap((repeats) => {
      const [{ name, line }] = repeats;
      const value = repeats.map((one) => one.value).join(", ");
      return unlessSkipped(line, whyNotSent(name, value) ?? { line: block, from, name, value }, skipped);
    });
  });
}

function whyNotSent(name: string, value: string): string | undefined {
  if (!/^[a-z0-9][a-z0-9-]{0,99}$/i.test(name) || /\p{Cc}/u.test(value.replaceAll("\t", ""))) {
    return "it is no header. Write Name: value.";
  }
  if (/^content-type$/i.test(name)) {
    return "nginx sets the type. Write `location = PATH { types { } default_type TYPE; }` in web.nginx.";
  }
  if (OWNED_BY_NGINX.test(name)) return `nginx sets ${name} itself. Remove the line.`;
  if (Buffer.byteLength(JSON.stringify(value).replaceAll("$", "${doks_dollar}")) > LIMIT.valueBytes) {
    return "nginx takes no value of over 4,000 bytes. Shorten it.";
  }
  return undefined;
}
