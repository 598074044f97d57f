// web.nginx as the pods get it. nginx has no way to add to a user's block from outside, so ours go inside as includes.
// Each stands on the line of the block's closing brace, which keeps the line numbers in nginx's own messages true.
import { allIn, isRootLocation, matchOf, NginxSyntaxError, parseNginx, type Directive } from "../config/nginx/parse";
import { SITE_ROOT } from "../config/nginx/pitfalls";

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

  const serverRoot = rootIn(block) ?? SITE_ROOT;
  const serving = new Set(servingLocations(block, serverRoot));
  let result = text;
  for (const directive of allIn(block).sort((a, b) => b.end - a.end)) {
    let additions = "";
    if (directive.block?.some(({ name }) => name === "add_header")) additions += include("headers");
    if (serving.has(directive)) additions += include("missing");
    if (serving.has(directive) && isRootLocation(directive)) additions += include("well-known");
    if (additions) result = result.slice(0, directive.end) + additions + result.slice(directive.end);
  }
  if (block.some(isRootLocation)) return `${result}\n`;

  // At the top level, try_files holds only where no location matches, and ours matches everything.
  const tryFiles = block.find(({ name }) => name === "try_files");
  const own = tryFiles ? `${text.slice(tryFiles.start, tryFiles.end + 1)} ` : "";
  return `${result}\nlocation / { ${own}${include("missing")}${include("well-known")}}\n`;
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
