// Finds the files that a forced 404 in _redirects hides. They are withheld (never uploaded), so no URL can expose them.
import { escapeRegExp, uniq } from "lodash";
import { fill, matcherFor, matches, widestPath, type Pattern } from "./pattern";
import { hidesFiles, isRedirect, type Redirect } from "./source";
import { appliesTo, filesFor, hasFixedTarget, hostsOf, ownPath, type Routing } from "./visit";

/** netlify.toml configures Netlify's build, so it is never published. */
export const NETLIFY_TOML = /^netlify\.toml$/i;

/** Lists the URL paths at which nginx serves a file. A .gz or .br file also gets the paths of its uncompressed form. */
function namesOf(file: string): string[] {
  const stored = uniq([file, file.replace(/\.(gz|br)$/, "")].flatMap((one) => [`/${one}`, `/${one.normalize("NFC")}`]));
  return uniq(stored.flatMap((one) => [one, one.replace(/\.html$/, ""), one.replace(/\/index\.html$/, "") || "/"]));
}

/** Returns a pattern for the paths that a rewrite can lead to. */
function reachOf({ from, to }: Redirect): Pattern {
  const marked = fill(to, from, (group) => (from.names[group - 1] === "splat" ? "\x01" : "\x02"));
  const path = escapeRegExp(ownPath(marked, []));
  const regex = path.replaceAll("/\x01", "(?:/[^]*)?").replaceAll("\x01", "[^]*").replaceAll("\x02", "[^/]+");
  return { ...from, regex: `^${regex}$`, firstSegment: undefined };
}

/** WSL and zip tools save Windows alternate data streams as such files, which can reveal a download's source URL. */
const WINDOWS_STREAM = /[:\uf03a](Zone\.Identifier|SmartScreen|com\.dropbox\.\w+)$/i;

export function withheldAmong(files: readonly string[], redirects: readonly Redirect[], routing: Routing): string[] {
  const settings = files.filter((file) => NETLIFY_TOML.test(file) || WINDOWS_STREAM.test(file));
  if (!redirects.some(hidesFiles)) return settings;

  const ordered = redirects.map((rule, order) => ({ ...rule, order }));
  const hiding = matcherFor(ordered.filter(hidesFiles));
  // A rule never applies if an earlier forced 404 matches all its paths, so its target need not be published.
  const applying = ordered.filter(({ from, order }) => {
    const candidates = hiding(widestPath(from, "\x01/\x01"));
    return !candidates.some((one) => one.order < order && matches(one.from, widestPath(from, "")));
  });
  const rewrites = applying.filter((rule) => rule.force && rule.status === 200 && !hasFixedTarget(rule));
  const serving = matcherFor(rewrites.map((rule) => ({ ...rule, from: reachOf(rule) })));
  // A rewrite's target must stay published. So must a redirect's target, unless a rule answers 404 at that path.
  const targets = uniq([...applying, ...ordered.filter(hidesFiles)])
    .filter(hasFixedTarget)
    .flatMap((rule) => {
      const path = ownPath(rule.to, hostsOf(routing));
      return path === undefined || (isRedirect(rule) && hiding(path).some((one) => appliesTo(one, path))) ? [] : path;
    });
  const needed = new Set([...targets, routing.fallback ?? []].flat().flatMap(filesFor));

  const hidden = files.filter((file) => {
    const names = namesOf(file);
    const first = Math.min(...names.flatMap(hiding).map(({ order }) => order));
    if (first === Infinity || needed.has(file.replace(/\.(gz|br)$/, ""))) return false;
    return !names.flatMap(serving).some(({ order }) => order < first);
  });
  // A name with decomposed accents is published in NFC too, so if one spelling is hidden, both are left out.
  const twins = new Set(hidden.map((file) => file.normalize("NFC")));
  return uniq([...settings, ...files.filter((file) => twins.has(file.normalize("NFC")))]);
}

/** Lists the files that a forced 404 matches, but that stay published because another rule leads to them. */
export function openedByOtherRules(published: string[], redirects: readonly Redirect[], routing: Routing): string[] {
  const exceptions = matcherFor(redirects.filter(({ force, status }) => force && status === 200));
  const hidden = withheldAmong(published, redirects.filter(hidesFiles), routing);
  return hidden.filter((file) => namesOf(file).flatMap(exceptions).length === 0);
}

/** Returns one `grep -E` pattern per rule. The pod's scripts use it to find the rule's files in a list of ./paths. */
export const filePatterns = (redirects: readonly Redirect[]): string =>
  redirects
    .map(
      ({ from }) => from.regex?.slice(1, -1).replaceAll("[^]", ".").replaceAll("(?:", "(") ?? escapeRegExp(from.path),
    )
    .map((path) => `^\\.${path}(\\.html|/index\\.html)?(\\.gz|\\.br)?$\n`)
    .join("");
