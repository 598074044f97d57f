// Decides whether two nginx locations can match the same request. When in doubt, it assumes that they can.
import { isRegexLocation, matchOf, type Directive } from "../syntax";

export function mayOverlap(a: Directive, b: Directive): boolean {
  const [startsA, startsB] = [a, b].map(startsOf);
  const shareStart = startsA.some((one) => startsB.some((other) => one.startsWith(other) || other.startsWith(one)));
  return shareStart && mayEndIn(a, extensionsOf(b)) && mayEndIn(b, extensionsOf(a));
}

function mayEndIn(location: Directive, extensions: string[] | undefined): boolean {
  if (!extensions) return true;
  const own = extensionsOf(location);
  if (own) return own.some((extension) => extensions.includes(extension));
  // A regex that ends in literal text can match an extension only if it names that extension.
  const path = matchOf(location).path.toLowerCase();
  const hasFixedEnd = isRegexLocation(location) && !hasTopLevelAlternative(path) && /\$$/.test(path);
  const hasWildcardEnd = /([*+}]|[^\\]\.)\??(\)\??)*(\$$|\|)/.test(path);
  return !hasFixedEnd || hasWildcardEnd || path.split(/\W+/).some((word) => extensions.includes(word));
}

/** Returns lower-case prefixes. Every path that the location matches starts with one of them. */
function startsOf(location: Directive): string[] {
  const path = matchOf(location).path.toLowerCase();
  if (!isRegexLocation(location)) return [path];
  if (hasTopLevelAlternative(path)) return [""];
  const [, start = "", choices = ""] =
    /^\^((?:[\w/-]|\\\.)*)(?![?*{])(?:\((?:\?:)?([\w|-]+)\)(?![?*{]))?/.exec(path) ?? [];
  return choices.split("|").map((choice) => start.replaceAll("\\", "") + choice);
}

/** Returns the file extensions that a location matches, or undefined if its path does not end in a plain list. */
function extensionsOf(location: Directive): string[] | undefined {
  const path = matchOf(location).path.toLowerCase();
  // A prefix location that ends in an extension, such as /404.html, is taken to match only that extension.
  if (!isRegexLocation(location)) return /\.([a-z]{2,5})$/.exec(path)?.slice(1);
  if (hasTopLevelAlternative(path)) return undefined;
  const [, one, several] = /\\\.(?:([\w?]+)|\((?:\?:)?([\w?|]+)\))\$$/.exec(path) ?? [];
  const spellOut = (text: string): string[] =>
    text.includes("?") ? ["", "$1"].flatMap((kept) => spellOut(text.replace(/(.?)\?/, kept))) : [text];
  const list = (one ?? several)?.split("|");
  return list?.every((text) => text.length < 12) ? list.flatMap(spellOut) : undefined;
}

function hasTopLevelAlternative(pattern: string): boolean {
  const flat = pattern.replace(/\([^()]*\)/g, "");
  return flat === pattern ? pattern.includes("|") : hasTopLevelAlternative(flat);
}
