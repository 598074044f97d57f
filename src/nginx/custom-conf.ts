// web.nginx as the pods get it. nginx has no way to add to a user's block from outside, so ours go inside as includes.
// None gets a line of its own, which keeps the line numbers in nginx's own messages true.
import { SITE_ROOT } from "../common/names";
import { allIn, isRootLocation, matchOf, NginxSyntaxError, parseNginx, type Directive, type Match } from "./parse";

const include = (name: string): string => `include /etc/doks-nginx/${name}.conf; `;

export function customConf(text: string): string {
  let block: Directive[];
  try {
    block = parseNginx(text);
  } catch (failure) {
    // The preview has warned of it. It may be the syntax of a module in the user's own image.
    if (failure instanceof NginxSyntaxError) return `${text}\n`;
    throw failure;
  }

  const serving = new Set(servingLocations(block, rootIn(block) ?? SITE_ROOT));
  const insertions: { at: number; lines: string }[] = [];
  for (const directive of allIn(block)) {
    const { block: own = [], end } = directive;
    // Of the regex locations in a block, the first that matches wins.
    if (bypassesDotFileRule(directive)) insertions.push({ at: own.at(0)?.start ?? end, lines: include("hidden") });
    if (serving.has(directive)) insertions.push({ at: end, lines: includesFor(matchOf(directive), own, block) });
    if (own.some(({ name }) => name === "add_header")) insertions.push({ at: end, lines: include("headers") });
  }
  let result = text;
  for (const { at, lines } of insertions.sort((a, b) => a.at - b.at).reverse()) {
    result = result.slice(0, at) + lines + result.slice(at);
  }
  if (block.some(isRootLocation)) return `${result}\n`;

  // At the top level, try_files holds only where no location matches, and ours matches everything.
  const tryFiles = block.filter(({ name }) => name === "try_files");
  const own = tryFiles.map(({ start, end }) => `${text.slice(start, end + 1)} `).join("");
  return `${result}\nlocation / { ${own}${includesFor({ modifier: "", path: "/" }, tryFiles, block)}}\n`;
}

/** web.nginx again, from what `customConf` has made of it. */
export function withoutOwnLines(conf: string): string {
  const withoutRoot = conf.replace(
    /\nlocation \/ \{ (try_files [^;]*; )*(include \/etc\/doks-nginx\/[\w-]+\.conf; )+\}\n$/,
    "",
  );
  return withoutRoot.replace(/include \/etc\/doks-nginx\/(?!types)[\w-]+\.conf; /g, "").trimEnd();
}

/** `^~` and nested regex locations both win over the server's rule for dot files. A location that names one is meant to. */
function bypassesDotFileRule(directive: Directive): boolean {
  const { modifier, path } = matchOf(directive);
  if (directive.name !== "location" || !directive.block || /\/\.(?!well-known)/.test(path)) return false;
  const hasPatterns = directive.block.some(
    (inner) => inner.name === "location" && matchOf(inner).modifier.startsWith("~"),
  );
  return modifier === "^~" || (modifier === "" && hasPatterns);
}

/** Each of ours stands back where the user's own directives do that job. */
function includesFor({ modifier, path }: Match, own: readonly Directive[], server: readonly Directive[]): string {
  const hasCleanUrls = own.some(({ name, values }) => name === "try_files" && /\$\{?uri\}?\.html/.test(values.join()));
  const listsFolders = path !== "/" && own.some(({ name }) => name === "index" || name === "autoindex");
  const coversWellKnown = (modifier === "" || modifier === "^~") && (path === "/" || path.startsWith("/.well-known"));

  const names = ["ask-peers"];
  if (!hasCleanUrls) names.unshift("clean-urls");
  if (!listsFolders) names.push("fallback");
  if (coversWellKnown && !allIn(server).some(isPatternForWellKnown)) names.push("well-known");
  return names.map(include).join("");
}

/** Ours would win over it. `(?!well-known)` is the usual way to leave those files alone. */
function isPatternForWellKnown(directive: Directive): boolean {
  const { modifier, path } = matchOf(directive);
  return (
    directive.name === "location" && modifier.startsWith("~") && /well-known|apple/.test(path) && !path.includes("(?!")
  );
}

const rootIn = (block: readonly Directive[]): string | undefined =>
  block.find(({ name }) => name === "root")?.values[0].replace(/\/$/, "");

/** The locations that answer with files from the server's own root. */
function* servingLocations(block: readonly Directive[], serverRoot: string): Iterable<Directive> {
  for (const location of block) {
    if (location.name !== "location" || !location.block || matchOf(location).modifier === "@") continue;
    const names = location.block.map(({ name }) => name);
    if (names.includes("alias") || (rootIn(location.block) ?? serverRoot) !== serverRoot) continue;
    const hasOwnAnswer = names.some((name) => /_pass$|^(return|stub_status|empty_gif|content_by_.*)$/.test(name));
    if (!hasOwnAnswer) yield location;
    yield* servingLocations(location.block, serverRoot);
  }
}
