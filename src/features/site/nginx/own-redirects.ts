// nginx serves a clean URL, a 404 page or a rewrite in a second pass through web.nginx, under the page's file name.
// A user's redirect that strips .html would then loop, so this file limits such redirects to the first pass.
import { allIn, matchOf, type Directive } from "./syntax";

/** An edit replaces the characters from `at` up to `until`. Without `until`, the edit is an insertion. */
interface TextEdit {
  readonly at: number;
  readonly until?: number;
  readonly text: string;
}

/** Returns the target of a `return` or `rewrite` that redirects the browser, or undefined for other directives. */
function redirectTarget({ name, values: [first, second, flag] }: Directive): string | undefined {
  if (name === "return") return /^30[12378]$/.test(first) ? second : undefined;
  const isRedirect = /^(redirect|permanent)$/.test(flag) || /^(https?|\$scheme):/.test(second);
  return name === "rewrite" && isRedirect ? second : undefined;
}

/**
 * Tells whether a redirect seems to lead from /page.html to /page, which would loop in nginx's second pass. Only such a
 * redirect is limited to the first pass, because any other may be meant to hide the page.
 */
function leadsBack(pattern: string, target: string | undefined): boolean {
  if (target === undefined || !/htm/i.test(pattern)) return false;
  const page = pattern.replace(/[\\^$]/g, "").replace(/(index)?\.html?\??$/, "");
  const path = target.replace(/^(https?|\$scheme):\/\/(\$\w+|[^/$]+)/, "").replace(/\$is_args\$args|\?.*/, "");
  return (
    /^\/?\$(?!request_uri)\{?\w+\}?\/?$/.test(path) ||
    /^[^$]*\$\d/.test(path) ||
    path.replace(/\/$/, "") === page.replace(/\/$/, "")
  );
}

export function* firstPassOnly(source: string, block: readonly Directive[], location?: Directive): Iterable<TextEdit> {
  for (const directive of block) {
    const { name, values, start, end } = directive;
    const text = source.slice(start, end + 1);
    const wrap = (condition: string): TextEdit[] => [
      { at: start, text: `if (${condition}) { ` },
      { at: end + 1, text: " } " },
    ];
    if (name === "location") yield* firstPassOnly(source, directive.block ?? [], directive);
    else if (name === "rewrite" && leadsBack(values[0], redirectTarget(directive))) {
      // The `if` repeats the rewrite's regex, since a request that enters an `if` with no redirect skips try_files.
      yield* wrap(`$doks_visited_uri ~ ${/^rewrite\s+("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S+)/.exec(text)?.[1]} `);
    } else if (location && leadsBack(matchOf(location).path, redirectTarget(directive))) {
      yield* wrap("$doks_visited_uri");
    } else if (name === "if") {
      const pattern = values.slice(2).join("").replace(/\)$/, "");
      const [, before, variable] = /^(if\s*\(\s*)(\$(?:document_)?uri)\s+(?:~|=)/.exec(text) ?? [];
      if (!variable || !directive.block?.some((inner) => leadsBack(pattern, redirectTarget(inner)))) continue;
      const at = start + before.length;
      yield { at, until: at + variable.length, text: "$doks_visited_uri" };
    }
  }
}

/** If web.nginx adds or strips trailing slashes, sets a variable that turns off nginx.conf's opposite redirect. */
export function slashSettings(block: readonly Directive[]): string {
  const targets = allIn(block).flatMap((directive) => redirectTarget(directive) ?? []);
  const adds = targets.some((target) => /\$(\d|uri|request_uri)\/(\$is_args\$args)?\??$/.test(target));
  const matchers = allIn(block).filter(({ name }) => ["rewrite", "location", "if"].includes(name));
  const endsInSlash = matchers.some(({ values }) => values.some((value) => /\)\/\+?\$\)?$/.test(value)));
  const drops = endsInSlash && targets.some((target) => /\$\d(\$is_args\$args)?\??$/.test(target));
  return `${adds ? "set $doks_adds_slashes 1; " : ""}${drops ? "set $doks_drops_slashes 1; " : ""}`;
}
