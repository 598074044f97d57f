// Decides which lines of _redirects and _headers can be applied, and reports the others.
import { attempt, groupBy, sortBy } from "lodash";
import { error, type Finding, show, warning } from "../../../common/findings";
import { count } from "../../../common/wording";
import { type HostNames, OUTSIDE_URL, ROUTE_PATH } from "../nginx/proxy";
import { decoded, type Pattern, patternOf, withoutEndSlash } from "./pattern";
import type { Line, ParsedHeader, ParsedRedirect, Skipped } from "./read";
import { linesOf, placeOf, readHeaders, readRedirects } from "./read";
import { type HeaderRule, NO_RULES, type Redirect, shadowsFiles } from "./source";
import { withExceptions } from "./visit";

type WithLine<Rule> = Rule & { readonly line: Line };

export interface RulesWithLines {
  readonly redirects: readonly WithLine<Redirect>[];
  /** A header rule's `line` is the line of _headers with the path pattern that the header is listed under. */
  readonly headers: readonly WithLine<HeaderRule>[];
}

/** A note describes a line that is skipped or, if `isApplied` is set, a line that is not applied quite as written. */
type Note = Skipped & { readonly isApplied?: boolean };
type ReadRules = { rules: RulesWithLines; findings: Finding[] };

const KEY = "web.content";
const LIMIT = { plain: 10_000, patterns: 1000, lines: 100_000, lineBytes: 2000, valueBytes: 4000, placeholders: 9 };
const MOST_WARNINGS = 50;
const STATUSES = [200, 301, 302, 303, 307, 308, 404];
const OWNED_BY_SERVER =
  /^(accept-ranges|age|allow|alt-svc|connection|content-(length|range)|date|etag|last-modified|location|server|trailer|transfer-encoding|upgrade)$/i;

/** Returns the start of a line for use in a message. The rest of the line may contain a password. */
const startOf = ({ text }: Line): string => /^(?:https?:\/\/(?![^/]*@))?!? ?[^\s:?]*/i.exec(text)?.[0] ?? "";

export async function readRules(root: string, names?: HostNames): Promise<ReadRules> {
  const [redirectLines, headerLines] = [linesOf(root, "_redirects"), linesOf(root, "_headers")];
  if (redirectLines.length > LIMIT.plain + LIMIT.patterns || headerLines.length > LIMIT.lines) return overLimit();
  const [parsedRedirects, parsedHeaders] = await Promise.all([readRedirects(redirectLines), readHeaders(headerLines)]);
  const notes: Note[] = [...parsedRedirects.skipped, ...parsedHeaders.skipped];

  const redirects = parsedRedirects.rules.flatMap((rule) =>
    unlessSkipped(rule.line, redirectOf(rule, names, notes), notes),
  );
  const headers = headerRulesOf(parsedHeaders.headers, names, notes);
  const blocks = Object.values(groupBy(headers, "line.number")).map(([first]) => first);
  if ([redirects, blocks].some(isOverLimit)) return overLimit();

  const all = sortBy(notes, "line.file", "line.number").map(findingFor);
  const more = `${count(all.length - MOST_WARNINGS, "more line")} of the rules files cannot be applied as written.`;
  const findings = all.filter(({ level }, index) => level === "error" || index < MOST_WARNINGS);
  if (findings.length < all.length) findings.push(warning("rules-not-applied", KEY, more));
  return { rules: { redirects, headers }, findings };
}

function findingFor({ line, why, isApplied }: Note): Finding {
  const subject = `${placeOf(line)}, ${show(startOf(line))},`;
  if (isApplied) return warning("rules-not-applied", KEY, `${subject} ${why}`);
  if (line.file === "_redirects" && /\s(40[134]|410)\s*!/.test(line.text.split(/\s#/)[0])) {
    return error("content-refused", KEY, `${subject} restricts a path, which nginx would leave open: ${why}`);
  }
  return warning("rules-not-applied", KEY, `${subject} is not applied: ${why}`);
}

function isOverLimit(rules: readonly { from: Pattern }[]): boolean {
  const patterns = rules.filter(({ from }) => from.regex).length;
  return patterns > LIMIT.patterns || rules.length - patterns > LIMIT.plain;
}

function overLimit(): ReadRules {
  const limit = "_redirects and _headers may each have 10,000 plain rules, and 1,000 with a splat or a placeholder.";
  const findings = [error("content-refused", KEY, `${limit} Merge some with a splat, or remove old ones.`)];
  return { rules: NO_RULES, findings };
}

function unlessSkipped<Rule extends object>(line: Line, rule: Rule | string, notes: Note[]): Rule[] {
  if (typeof rule !== "string") return [rule];
  notes.push({ line, why: rule });
  return [];
}

/** Parses a rule's source path, or returns why it can never match. A full URL must be https:// with the hostname. */
function patternFor(from: string, names: HostNames | undefined, starsAnywhere: boolean): Pattern | string {
  const origin = names?.hostname && `https://${names.hostname}`;
  const own = origin && `${from}/`.toLowerCase().startsWith(`${origin}/`) ? from.slice(origin.length) || "/" : from;
  if (/^https?:/i.test(own)) {
    return "it is for another host or scheme. HTTP is redirected to HTTPS automatically, and web.loadBalancer.aliases redirects other names.";
  }
  if (!/^[/*]/.test(own)) return "its path must start with /.";
  if (own.includes("?")) return "a query cannot be matched. Test $arg_NAME in web.nginx instead.";
  const path = withoutEndSlash(decoded(own.replace(/^\*/, "/*")).replace(/\/+/g, "/"));
  if (/\p{Cc}/u.test(path) || Buffer.byteLength(from) > LIMIT.lineBytes / 2) {
    return "its path is over 1,000 bytes, or has a control character. Change it.";
  }
  // At most two stars are allowed, because each one multiplies the regex backtracking that nginx does on a long path.
  return path.split(/\*+/).length > 3 ? "its path has over two stars. Use fewer." : patternOf(path, starsAnywhere);
}

/** Returns the entry of web.proxy that does the job of a rewrite to another host, if one entry can. */
function proxyEntryFor(from: Pattern, to: string): string | undefined {
  const hasSplat = from.path.endsWith("/*") && to.endsWith("/:splat");
  const [path, target] = hasSplat ? [from.path.slice(0, -1), to.slice(0, -":splat".length)] : [from.path, to];
  const address = target.replace(/^(http:)?\/\//i, "https://").replace(/^https:\/\/[^/]*$/i, "$&/");
  // OUTSIDE_URL matches no address with a password or a query, so the message cannot show either.
  const fits = ROUTE_PATH.test(path) && OUTSIDE_URL.test(address) && !`${path} ${address}`.includes("/:");
  return fits ? `{ path: "${path}", to: "${address}" }` : undefined;
}

export function whyTargetFails(
  { to, status }: Pick<ParsedRedirect, "to" | "status">,
  from: Pattern,
): string | undefined {
  if (!STATUSES.includes(status)) {
    return `the status ${status} is not one of ${STATUSES.join(", ")}. Use \`return\` in web.nginx instead.`;
  }
  if ((status === 200 || status === 404) && !/^\/(?!\/)/.test(to)) {
    const entry = status === 200 && proxyEntryFor(from, to);
    const fix = entry ? `Remove the line, and add ${entry} to web.proxy.` : "Use web.proxy, or a 302.";
    return `it would proxy another host. ${fix}`;
  }
  if (to.startsWith("/.netlify/")) {
    return "Netlify's functions do not run here. Use web.proxy for a Service of the cluster.";
  }
  return undefined;
}

/** Returns the rule for a line of _redirects, or the reason why the line cannot be applied. */
function redirectOf(parsed: ParsedRedirect, names: HostNames | undefined, notes: Note[]): WithLine<Redirect> | string {
  const { line, status, force, query, conditions, signed } = parsed;
  const note = (why: string): unknown => notes.push({ line, why, isApplied: true });
  const from = patternFor(parsed.from, names, false);
  if (typeof from === "string") return from;
  if (Object.keys(query).length > 0) return "a query cannot be matched. Test $arg_NAME in web.nginx instead.";
  if (Object.values(conditions).includes(undefined)) {
    return "it cannot be read. Write FROM TO [STATUS], with a TO that starts with / and no space before a !.";
  }
  if (Object.keys(conditions).length > 0) {
    return "conditions such as Country, Language and Cookie are not supported. Test the header in web.nginx instead.";
  }
  if (/\*[^/]/.test(from.path)) note("matches only a literal star, as at Netlify. A splat must end its segment.");
  if (parsed.to.includes(":splat") && from.names.filter((name) => name === "splat").length > 1) {
    note("has two splats, and :splat is the first. Netlify may split a path otherwise, so use a placeholder for one.");
  }
  if (/^\*|(?<!:)\/\//.test(parsed.from)) note(`is read as ${show(from.path)}, though Netlify ignores it. Write that.`);

  // Existing percent-escapes are kept. A dollar sign is encoded, because it would start an nginx variable.
  const to = attempt(() => parsed.to.replace(/[^!#%&'()*+,\-./:;=?@[\]_~\w]/gu, encodeURIComponent));
  const why =
    whyTargetFails(parsed, from) ??
    (signed ? "a request cannot be signed here. Use web.proxy for a Service of the cluster." : undefined) ??
    (from.names.length > LIMIT.placeholders ? "it has over nine placeholders. Use a splat." : undefined) ??
    (from.names.some((name) => /[^\w.*:-]/.test(name)) ? "a placeholder's name must be in ASCII." : undefined) ??
    (typeof to !== "string" || to.length > LIMIT.lineBytes ? "its target is over 2,000 bytes. Shorten it." : undefined);
  if (why === undefined) {
    const rule = withExceptions({ line, from, to: String(to), status, force }, names);
    return rule ?? "it leads to itself, since a slash at the end does not count. Remove it.";
  }

  // Skipping an unsupported forced 200 or 4xx rule would expose the files at its path, so it becomes a forced 404.
  if (!shadowsFiles(parsed)) return why;
  note(`keeps the files that it matches from being published. It answers 404, because ${why}`);
  const hasPage = status !== 200 && /^\/(?![/.])[\w./-]{0,200}$/.test(parsed.to);
  return { line, from, to: hasPage ? parsed.to : "/404.html", status: 404, force };
}

function headerRulesOf(parsed: ParsedHeader[], names: HostNames | undefined, notes: Note[]): WithLine<HeaderRule>[] {
  return Object.values(groupBy(parsed, "block.number")).flatMap((inBlock) => {
    const { block } = inBlock[0];
    const [from] = unlessSkipped(block, patternFor(block.text, names, true), notes);
    if (!from) return [];
    return Object.values(groupBy(inBlock, ({ name }) => ` ${name.toLowerCase()}`)).flatMap((repeats) => {
      const [{ name, line }] = repeats;
      const value = repeats.map((one) => one.value).join(", ");
      return unlessSkipped(line, whyNotSent(name, value) ?? { line: block, from, name, value }, notes);
    });
  });
}

function whyNotSent(name: string, value: string): string | undefined {
  if (!/^[a-z0-9][a-z0-9-]{0,99}$/i.test(name) || /\p{Cc}/u.test(value.replaceAll("\t", ""))) {
    return "it is not a valid header. Write Name: value.";
  }
  if (/^content-type$/i.test(name)) {
    return "nginx sets the type. Write `location = PATH { types { } default_type TYPE; }` in web.nginx.";
  }
  if (OWNED_BY_SERVER.test(name)) return `only the server may set ${name}. Remove the line.`;
  if (Buffer.byteLength(JSON.stringify(value).replaceAll("$", "${doks_dollar}")) > LIMIT.valueBytes) {
    return "nginx does not accept a value of over 4,000 bytes. Shorten it.";
  }
  return undefined;
}
