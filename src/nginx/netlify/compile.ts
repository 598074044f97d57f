// The rules as nginx's settings. Each lookup is a hash and then a few patterns, so a request pays little for 2,000 rules.
import { escapeRegExp, groupBy, partition, takeWhile, uniq, uniqBy } from "lodash";
import { readShippedFiles } from "../../common/shipped-file";
import { LONGEST_MAP_KEY, map, quoted, regexKey, type Row } from "../write";
import { fill, matches, type Pattern } from "./pattern";
import type { HeaderRule, Redirect, Rules } from "./types";

/** nginx.conf includes the first four, each where its name says. */
export type RuleFiles = Record<
  "rules-http.conf" | "rules-server.conf" | "rules-location.conf" | "rules-headers.conf",
  string
>;

interface Entry {
  readonly from: Pattern;
  readonly except?: string;
  /** With nginx's variables in it. */
  readonly value: string;
}

const rowOf = ({ from, except, value }: Entry): Row => {
  const regex = from.regex ?? `^${escapeRegExp(from.path)}$`;
  return [regexKey(`^${except ? `(?!${escapeRegExp(except)}$)` : ""}${regex.slice(1)}`), value];
};

/** A map's hash ignores the case of ASCII, so a path with a capital letter is left to regular expressions. */
const isHashed = ({ from }: Entry): boolean =>
  !/[A-Z]/.test(from.path) && Buffer.byteLength(from.path) <= LONGEST_MAP_KEY;

const segmentOf = ({ from }: Entry): string | undefined =>
  from.firstSegment && from.firstSegment.length < 100
    ? from.firstSegment.replace(/[A-Z]/g, (letter) => letter.toLowerCase())
    : undefined;

/** The value of the first entry that matches the visitor's path, and its maps. No pattern may match a later plain entry. */
function lookUp(prefix: string, entries: readonly Entry[]): { maps: string; value: string } {
  let maps = "";
  // Every request pays for each map on its way, so there is none without rows.
  function choose(source: string, name: string | number, rows: readonly Row[], otherwise: string): string {
    if (rows.length === 0) return otherwise;
    maps += map(source, `${prefix}_${name}`, rows, otherwise);
    return `${prefix}_${name}`;
  }

  const [all, plain] = partition(entries, "from.regex");
  const patterns = takeWhile(all, ({ from, except }) => from.path !== "/*" || except !== undefined);
  const forEveryPath = all.at(patterns.length)?.value ?? "";
  function amongPatterns(name: string | number, segment?: string): string {
    const candidates = patterns.filter((entry) => [segment, undefined].includes(segmentOf(entry)));
    return choose("$doks_path", name, candidates.map(rowOf), forEveryPath);
  }
  const segments = uniq(patterns.flatMap((entry) => segmentOf(entry) ?? []));
  const bySegment = segments.map((segment, index): Row => [`/${segment}`, amongPatterns(index, segment)]);
  const byPattern = choose("$doks_first_segment", "patterns", bySegment, amongPatterns("other"));

  const [hashed, unhashed] = partition(uniqBy(plain, "from.path"), isHashed);
  const byPath = hashed.map(({ from, value }): Row => [from.path, value]);
  if (unhashed.length > 0) byPath.push(["", choose("$doks_path", "unhashed", unhashed.map(rowOf), byPattern)]);
  const value = choose("$doks_hashed_path", "plain", byPath, byPattern);
  return { maps, value };
}

/** "STATUS TARGET", with a ! after the status of a forced rule. The placeholders come from the path as it was encoded. */
function redirectsConf(redirects: readonly Redirect[]): string {
  const withCaptures: string[] = [];
  const entries = redirects.map((rule, index): Entry => {
    const { from, status, force } = rule;
    const [, address, fragment] = /^([^#]*)(.*)$/.exec(rule.to) ?? [];
    const isRedirect = status !== 200 && status !== 404;
    // Many a web.nginx redirects a request for index.html to its folder.
    const page = isRedirect ? address : address.replace(/\/index\.html$/, "/");
    const target = `${page}${address.includes("?") ? "" : "${is_args}${args}"}${isRedirect ? fragment : ""}`;
    const [start, filled] = [`${status}${force ? "!" : ""}`, fill(target, from, (group) => `$${group}`)];
    if (filled === target) return { ...rule, value: `${start} ${target}` };
    const variable = `$doks_redirect_${index}`;
    withCaptures.push(
      map(
        "$doks_encoded_path",
        variable,
        [[regexKey(from.capturing), `${start} ${filled}`]],
        `404${force ? "!" : ""} /404.html`,
      ),
    );
    return { ...rule, value: variable };
  });
  const { maps, value } = lookUp("$doks_rule", entries);
  return maps + map('""', "$doks_rule", [], value) + withCaptures.join("");
}

/** Of the blocks that match, the last gives a header its value. One that web.nginx has set stays, and web.proxy's paths get none. */
function headersConf(headers: readonly HeaderRule[]): { maps: string; directives: string } {
  const byName = Object.values(groupBy(headers, ({ name }) => ` ${name.toLowerCase()}`));
  const parts = byName.map((rules, index) => {
    const [{ name }] = rules;
    const isCacheControl = /^cache-control$/i.test(name);
    const variable = `$doks_header_${isCacheControl ? "cache_control" : index}`;
    const isOverridden = ({ from, line }: HeaderRule): boolean =>
      !from.regex &&
      rules.some((later) => later.from.regex && later.line.number > line.number && matches(later.from, from.path));
    const entries = rules
      .filter((rule) => !isOverridden(rule))
      .map(({ from, value }) => ({ from, value: value.replaceAll("$", "${doks_dollar}") }));
    const sent = `"$doks_upstream$sent_http_${name.toLowerCase().replaceAll("-", "_")}"`;
    const { maps, value } = lookUp(variable, entries.reverse());
    return {
      maps: maps + map(sent, variable, [["", value]]),
      // Nobody may keep a 404.
      directive: `add_header ${quoted(name)} ${variable}${isCacheControl ? "" : " always"};\n`,
    };
  });
  const dollar = headers.some(({ value }) => value.includes("$")) ? 'geo $doks_dollar { default "$"; }\n' : "";
  return {
    maps: dollar + parts.map(({ maps }) => maps).join(""),
    directives: parts.map(({ directive }) => directive).join(""),
  };
}

export function compileRules({ redirects, headers }: Rules): RuleFiles {
  const { maps, directives } = headersConf(headers);
  const shipped = readShippedFiles(__dirname, ["http.conf", "server.conf", "location.conf"]);
  const hasRules = redirects.length + headers.length > 0;
  return {
    "rules-http.conf": hasRules ? shipped["http.conf"] + redirectsConf(redirects) + maps : "",
    "rules-server.conf": hasRules ? shipped["server.conf"] : "",
    "rules-location.conf": redirects.length > 0 ? shipped["location.conf"] : "",
    "rules-headers.conf": directives,
  };
}

/** One line for each rule: what it is for, a tab, and what it does. The report and the guards compare these. */
export const listRules = ({ redirects, headers }: Rules): string[] => [
  ...redirects.map(({ from, to, status, force }) => `_redirects ${from.path}\t${to} ${status}${force ? "!" : ""}`),
  ...headers.map(({ from, name, value }) => `_headers ${from.path} ${name}\t${value.replaceAll("\t", " ")}`),
];
