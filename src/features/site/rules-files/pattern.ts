// Matches a rule's path as Netlify does: case matters, a trailing slash does not, and `:name` is one whole segment.
import { attempt, escapeRegExp, groupBy, partition } from "lodash";

export interface Pattern {
  /** The path is decoded, and has no trailing slash unless it is the root. */
  readonly path: string;
  /** The regex is undefined for a plain path. It captures nothing, and means the same to nginx and to JavaScript. */
  readonly regex?: string;
  /** This regex matches the path while it is still URL-encoded, and has a group for each of `names`. */
  readonly capturing: string;
  readonly names: readonly string[];
  /** The path's first segment. It is undefined if that segment has a star or is a placeholder. */
  readonly firstSegment?: string;
}

export const withoutEndSlash = (path: string): string => path.replace(/(?<=.)\/$/, "");

export function decoded(path: string): string {
  const text = attempt(decodeURIComponent, path);
  return typeof text === "string" ? text : path;
}

/** Parses a decoded path. In _headers a star may be anywhere. In _redirects a splat must end its segment. */
export function patternOf(path: string, starsAnywhere: boolean): Pattern {
  const segments = path.split("/").slice(1);
  const isPlaceholder = (segment: string): boolean => (starsAnywhere ? /^:\w+$/ : /^:./).test(segment);
  const isSplat = (segment: string, index: number): boolean =>
    segment.endsWith("*") && !isPlaceholder(segment) && (!starsAnywhere || index === segments.length - 1);
  const isPlain = (segment: string, index: number): boolean =>
    !isPlaceholder(segment) && !isSplat(segment, index) && !(starsAnywhere && segment.includes("*"));
  const literal = (text: string): string => (starsAnywhere ? text.split(/\*+/) : [text]).map(escapeRegExp).join("[^]*");
  const encoded = (text: string): string => escapeRegExp(encodeURI(text));
  const hasInnerSplat = segments.slice(0, -1).some(isSplat);

  // A splat may not start with a slash or a backslash, which would make /:splat an open redirect to //other.host.
  const splat = String.raw`(?![/\\])(.*)`;
  const parts = segments.map((segment, index) => {
    if (isPlaceholder(segment)) return { regex: "/[^/]+", capturing: String.raw`/([^/\\]+)`, name: segment.slice(1) };
    if (!isSplat(segment, index)) {
      // A visitor may percent-encode a segment in many ways, so `capturing` takes any text unless a splat is mid-path.
      return { regex: `/${literal(segment)}`, capturing: hasInnerSplat ? `/${encoded(segment)}` : "/[^/]+" };
    }
    const start = segment.slice(0, -1);
    // `/news/*` also matches /news.
    return start === ""
      ? { regex: "(?:/[^]*)?", capturing: `(?:/${splat})?`, name: "splat" }
      : { regex: `/${literal(start)}[^]*`, capturing: `/${encoded(start)}(?:/?${splat})?`, name: "splat" };
  });
  return {
    path,
    regex: segments.every(isPlain) ? undefined : `^${parts.map(({ regex }) => regex).join("")}$`,
    capturing: `^${parts.map(({ capturing }) => capturing).join("")}/?$`,
    names: parts.flatMap(({ name }) => name ?? []),
    firstSegment: isPlain(segments[0], 0) ? segments[0] : undefined,
  };
}

/** Returns a sample path that only an equally broad pattern matches: each :name becomes `\x01`, and each * `star`. */
export const widestPath = ({ path }: Pattern, star: string): string =>
  path.replace(/(?<=\/):\w+(?=\/|$)/g, "\x01").replace(/\*+/g, star);

const compiled = new WeakMap<Pattern, RegExp>();

/** `path` must be decoded, and must have no trailing slash. */
export function matches(pattern: Pattern, path: string): boolean {
  if (!pattern.regex) return pattern.path === path;
  const regex = compiled.get(pattern) ?? new RegExp(pattern.regex);
  compiled.set(pattern, regex);
  return regex.test(path);
}

/** Returns a function that lists the rules that match a path, in order. An index spares it from testing every rule. */
export function matcherFor<Rule extends { readonly from: Pattern }>(rules: readonly Rule[]): (path: string) => Rule[] {
  const numbered = rules.map((rule, order) => ({ rule, order }));
  const [patterns, plain] = partition(numbered, ({ rule }) => rule.from.regex);
  const byPath = groupBy(plain, ({ rule }) => rule.from.path);
  const bySegment = groupBy(patterns, ({ rule: { from } }) => (from.firstSegment ? `/${from.firstSegment}` : "any"));
  return (path) =>
    [byPath[path], bySegment[`/${path.split("/", 2)[1]}`], bySegment.any]
      .flatMap((candidates = []) => candidates.filter(({ rule }) => matches(rule.from, path)))
      .sort((a, b) => a.order - b.order)
      .map(({ rule }) => rule);
}

/** Substitutes each :placeholder in a rule's target. As at Netlify, `:id` also matches the start of `:identity`. */
export function fill(target: string, { names }: Pattern, valueOf: (group: number) => string): string {
  if (names.length === 0) return target;
  const placeholder = new RegExp(`:(${names.map(escapeRegExp).join("|")})`, "g");
  return target.replace(placeholder, (_, name: string) => valueOf(names.indexOf(name) + 1));
}
