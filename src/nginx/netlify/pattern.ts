// The path of a rule, as Netlify matches it: case counts, one trailing slash does not, and `:name` is one whole segment.
import { attempt, escapeRegExp } from "lodash";

export interface Pattern {
  /** Decoded, with no slash at its end but for the root's. */
  readonly path: string;
  /** Undefined for a plain path. It has no groups, and means the same to nginx and to JavaScript. */
  readonly regex?: string;
  /** For the same path still encoded, with a group for each of `names`. */
  readonly capturing: string;
  readonly names: readonly string[];
  /** Undefined unless it is a plain text. */
  readonly firstSegment?: string;
}

export const withoutEndSlash = (path: string): string => path.replace(/(?<=.)\/$/, "");

export function decoded(path: string): string {
  const text = attempt(decodeURIComponent, path);
  return typeof text === "string" ? text : path;
}

/** In _headers a star may stand anywhere. In _redirects only a last one is a splat. */
export function patternOf(from: string, starsAnywhere: boolean): Pattern {
  const path = withoutEndSlash(decoded(from).replace(/\/+/g, "/"));
  const hasSplat = path.endsWith("*");
  // `/news/*` also matches /news.
  const isWholeSegment = path.endsWith("/*");
  const segments = (hasSplat ? path.slice(0, isWholeSegment ? -2 : -1) : path).split("/").slice(1);
  const isPlaceholder = (segment: string): boolean => /^:\w+$/.test(segment);
  const isPlain = (segment: string): boolean => !isPlaceholder(segment) && !(starsAnywhere && segment.includes("*"));
  const literal = (segment: string): string =>
    (starsAnywhere ? segment.split(/\*+/) : [segment]).map(escapeRegExp).join("[^]*");

  const parts = segments.map((segment) => `/${isPlaceholder(segment) ? "[^/]+" : literal(segment)}`);
  const splat = isWholeSegment ? "(?:/[^]*)?" : hasSplat ? "[^]*" : "";
  // A capture that began with a slash or a backslash could turn a target into another host's address.
  const groups = segments.map((segment, index) => {
    if (isPlaceholder(segment)) return "/([^/\\\\]+)";
    return hasSplat && !isWholeSegment && index === segments.length - 1
      ? `/${escapeRegExp(encodeURI(segment))}`
      : "/[^/]+";
  });
  const rest = isWholeSegment ? "(?:/(?![/\\\\])(.*))?" : hasSplat ? "(?!\\\\|/[/\\\\])(.*)" : "/?";
  const isOpenEnded = hasSplat && !isWholeSegment && segments.length === 1;
  return {
    path,
    regex: hasSplat || !segments.every(isPlain) ? `^${parts.join("")}${splat}$` : undefined,
    capturing: `^${groups.join("")}${rest}$`,
    names: [...segments.filter(isPlaceholder).map((segment) => segment.slice(1)), ...(hasSplat ? ["splat"] : [])],
    firstSegment: segments.length > 0 && isPlain(segments[0]) && !isOpenEnded ? segments[0] : undefined,
  };
}

/** `path` is decoded, with no slash at its end. */
export const matches = (pattern: Pattern, path: string): boolean =>
  pattern.regex ? new RegExp(pattern.regex).test(path) : pattern.path === path;

/** Puts a text in the place of each placeholder of the pattern that the target names. */
export function fill(target: string, { names }: Pattern, valueOf: (group: number) => string): string {
  return target.replace(/:([a-z_]\w*)/gi, (text, name: string) =>
    names.includes(name) ? valueOf(names.indexOf(name) + 1) : text,
  );
}
