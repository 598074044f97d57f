// Compiles _redirects and _headers to nginx maps, so that a lookup among many rules costs one hash and a few regexes.
import { escapeRegExp, groupBy, partition, takeWhile, uniq, uniqBy } from "lodash";
import { readShippedFiles } from "../../../common/shipped-file";
import {
  allIn,
  droppingOtherSpellings,
  LONGEST_MAP_KEY,
  map,
  type MapRow,
  parseNginx,
  quoted,
  regexKey,
} from "../nginx/syntax";
import { fill, matcherFor } from "./pattern";
import { hasRules, type HeaderRule, isRedirect, type Redirect, type Rules } from "./source";
import { appliesTo } from "./visit";

/** These headers describe the requested file, so a fallback or 404 page served in its place must not get them. */
const FOR_THE_FILE_ITSELF = /cache-control$|^(expires|surrogate-control|content-encoding)$/i;

interface Entry extends Pick<Redirect, "from" | "except" | "exceptUnder"> {
  /** The value that the map returns, which may contain nginx variables. */
  readonly value: string;
}

const rowOf = ({ from, except, exceptUnder, value }: Entry): MapRow => {
  const regex = from.regex ?? `^${escapeRegExp(from.path)}$`;
  const excepted = except ? `${escapeRegExp(except)}$` : exceptUnder && `${escapeRegExp(exceptUnder)}(?:/|$)`;
  return [regexKey(`^${excepted ? `(?!${excepted})` : ""}${regex.slice(1)}`), value];
};

/** Regexes are split into one map per first path segment, unless that needs more copies than this, at 10 kB each. */
const MOST_REPEATED_PATTERNS = 500;
const LONGEST_MAP_VALUE = 4000;

const inLowerCase = (text: string): string => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
const fitsHash = ({ from }: Entry): boolean => Buffer.byteLength(from.path) <= LONGEST_MAP_KEY;
const isHashed = (entry: Entry): boolean => fitsHash(entry) && !/[A-Z]/.test(entry.from.path);

/** nginx's map keys ignore case, so for a path with capitals the value starts with the exact path, to compare later. */
const spelledOut = ({ from, value }: Entry): string => `${from.path}\n${value}`;
const IF_SPELLED_ALIKE: MapRow = [String.raw`~\A([^\n]*)\n\1\n([^\n]+)\z`, "$2"];
const canSpellOut = (entry: Entry): boolean =>
  fitsHash(entry) && !entry.from.path.includes("$") && Buffer.byteLength(quoted(spelledOut(entry))) < LONGEST_MAP_VALUE;

const segmentOf = ({ from }: Entry): string | undefined =>
  from.firstSegment && from.firstSegment.length < 100 ? inLowerCase(from.firstSegment) : undefined;

/** Returns the value of the first entry that matches the visitor's path, and the maps that look it up. */
function lookUp(prefix: string, entries: readonly Entry[]): { maps: string; value: string } {
  let maps = "";
  // Each map costs time on every request, so a map with no rows is not generated.
  function choose(source: string, name: string | number, rows: readonly MapRow[], otherwise: string): string {
    if (rows.length === 0) return otherwise;
    maps += map(source, `${prefix}_${name}`, rows, otherwise);
    return `${prefix}_${name}`;
  }

  // nginx tries plain paths before regexes, so a plain path is left out if an earlier entry matches it.
  const matching = matcherFor(entries);
  const isFirst = (entry: Entry): boolean =>
    matching(entry.from.path).find((one) => appliesTo(one, entry.from.path)) === entry;
  const [all, plain] = partition(entries, "from.regex");
  const patterns = takeWhile(all, (entry) => entry.from.path !== "/*" || Boolean(entry.except ?? entry.exceptUnder));
  const forEveryPath = all.at(patterns.length)?.value ?? "";
  const amongPatterns = (name: string | number, candidates: readonly Entry[]): string =>
    choose("$doks_path", name, candidates.map(rowOf), forEveryPath);
  const startingWith = (segment?: string): Entry[] =>
    patterns.filter((entry) => [segment, undefined].includes(segmentOf(entry)));
  // A pattern that starts with a placeholder or a star has to be repeated in the map of each first segment.
  const segments = uniq(patterns.flatMap((entry) => segmentOf(entry) ?? []));
  const isSplit = segments.length * startingWith().length <= MOST_REPEATED_PATTERNS;
  const bySegment = (isSplit ? segments : []).map((segment, index): MapRow => [
    `/${segment}`,
    amongPatterns(index, startingWith(segment)),
  ]);
  const others = amongPatterns("other", isSplit ? startingWith() : patterns);
  const byPattern = choose("$doks_first_segment", "patterns", bySegment, others);

  const [hashed, rest] = partition(plain.filter(isFirst), isHashed);
  const spelled = new Set(uniqBy(rest.filter(canSpellOut), ({ from }) => inLowerCase(from.path)));
  const unhashed = rest.filter((entry) => !spelled.has(entry));
  let byOtherPath = choose("$doks_path", "unhashed", unhashed.map(rowOf), byPattern);
  if (spelled.size > 0) {
    const rows = [...spelled].map((entry): MapRow => [entry.from.path, spelledOut(entry)]);
    const source = `"$doks_path\\n${choose("$doks_path", "any_case", rows, "")}"`;
    byOtherPath = choose(source, "spelled", [IF_SPELLED_ALIKE], byOtherPath);
  }
  const byPath = hashed.map(({ from, value }): MapRow => [from.path, value]);
  if (rest.length > 0) byPath.push(["", byOtherPath]);
  const value = choose("$doks_hashed_path", "plain", byPath, byPattern);
  return { maps, value };
}

/**
 * Each rule's value is "STATUS TARGET". A ! after the status marks a forced rule, and a * marks a rewrite of many paths
 * to one page. The placeholders come from the path as it was encoded.
 */
function redirectsConf(redirects: readonly Redirect[]): string {
  const withCaptures: string[] = [];
  const entries = redirects.map((rule, index): Entry => {
    const { from, status, force } = rule;
    const [, address, fragment] = /^([^#]*)(.*)$/.exec(rule.to) ?? [];
    // A rewrite to index.html asks for the folder instead, because web.nginx often redirects index.html to its folder.
    const page = isRedirect(rule) ? address : address.replace(/\/index\.html$/, "/");
    const target = `${page}${address.includes("?") ? "" : "${is_args}${args}"}${isRedirect(rule) ? fragment : ""}`;
    const [forced, filled] = [force ? "!" : "", fill(target, from, (group) => `$${group}`)];
    const isStandIn = status === 200 && from.regex && fill(page, from, () => "").split("?")[0] === page.split("?")[0];
    const value = `${status}${forced}${isStandIn ? "*" : ""} ${filled}`;
    if (filled === target) return { ...rule, value };
    const variable = `$doks_redirect_${index}`;
    const rows: MapRow[] = [[regexKey(from.capturing), value]];
    withCaptures.push(map("$doks_encoded_path", variable, rows, `404${forced} /404.html`));
    return { ...rule, value: variable };
  });
  const { maps, value } = lookUp("$doks_rule", entries);
  return maps + map('""', "$doks_rule", [], value) + withCaptures.join("");
}

/** Compiles _headers. The last matching block wins, web.nginx's headers win over all, and proxied paths get none. */
function headersConf(headers: readonly HeaderRule[]): { maps: string; directives: string; preflight: string } {
  const byName = Object.values(groupBy(headers, ({ name }) => ` ${name.toLowerCase()}`));
  const parts = byName.map((rules, index) => {
    const [{ name }] = rules;
    const variable = `$doks_header_${/^cache-control$/i.test(name) ? "cache_control" : index}`;
    const entries = rules.map(({ from, value }) => ({ from, value: value.replaceAll("$", "${doks_dollar}") }));
    const sent = `$doks_upstream$sent_http_${name.toLowerCase().replaceAll("-", "_")}`;
    const { maps, value } = lookUp(variable, entries.reverse());
    if (!FOR_THE_FILE_ITSELF.test(name)) {
      const directive = `add_header ${quoted(name)} ${variable} always;\n`;
      const isCors = /^access-control-allow-origin$/i.test(name);
      const preflight = isCors ? map("$request_method", "$doks_is_preflight", [["OPTIONS", value]]) : "";
      return { maps: maps + preflight + map(`"${sent}"`, variable, [["", value]]), directive, isCors };
    }
    // A fallback page gets this header only as `no-store`. `always` is left off, so that a 404 does not get it.
    const strict = `${variable}_strict`;
    const rows: MapRow[] = [
      ["", value],
      ["stand-in", strict],
    ];
    const strictMap = map(quoted(value), strict, [["~*no-store", "no-store"]]);
    const directive = `add_header ${quoted(name)} ${variable};\n`;
    return { maps: maps + strictMap + map(`"${sent}$doks_stand_in"`, variable, rows), directive };
  });
  const dollar = headers.some(({ value }) => value.includes("$")) ? 'geo $doks_dollar { default "$"; }\n' : "";
  return {
    maps: dollar + parts.map(({ maps }) => maps).join(""),
    directives: parts.map(({ directive }) => directive).join(""),
    // A CORS preflight skips the access rules, since browsers send it without credentials and it reveals no file.
    preflight: parts.some(({ isCors }) => isCors) ? "if ($doks_is_preflight) { return 204; }\n" : "",
  };
}

/** Returns the compiled .conf files by name. A name says where the file is included: http.conf in the http block. */
export function compileRules(rules: Rules): Record<string, string> {
  if (!hasRules(rules)) return {};
  const { maps, directives, preflight } = headersConf(rules.headers);
  const shipped = readShippedFiles(__dirname, ["http.conf", "server.conf", "location.conf"]);
  const spoofs = droppingOtherSpellings(allIn(parseNginx(shipped["server.conf"])));
  return {
    "http.conf": shipped["http.conf"] + redirectsConf(rules.redirects) + maps,
    "server.conf": shipped["server.conf"].replace(/^ {2}proxy_set_header /m, (first) => `${spoofs}\n${first}`),
    "location.conf": preflight + (rules.redirects.length > 0 ? shipped["location.conf"] : ""),
    "headers.conf": directives,
  };
}
