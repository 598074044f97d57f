// Finds access rules that miss a path of web.proxy, or a part of one.
import { isEqual, sortBy } from "lodash";
import { matcherOf, opens, refuses, textOf } from "../access-rules";
import type { ProxiedLocation } from "../proxied-locations";
import { type Directive, isRegexLocation, matchOf } from "../syntax";
import type { NginxProblem } from "./grammar";
import { mayOverlap } from "./overlap";
import { isExempt, isOpen, locationsIn } from "./overridden-access-rules";

/** `condition` is the enclosing `if` or `limit_except`, without spaces. It is empty for a rule that always applies. */
type Rule = Directive & { readonly condition: string };

function rulesIn(block: readonly Directive[] = [], condition = ""): Rule[] {
  return block.flatMap((one) => {
    if (one.name === "if" || one.name === "limit_except") return rulesIn(one.block, one.name + one.values.join(""));
    return refuses(one) || /^(allow|satisfy|auth_\w+)$/.test(one.name) ? { ...one, condition } : [];
  });
}

export function* checkProxiedAccessRules(
  top: readonly Directive[],
  proxied: readonly ProxiedLocation[],
): Iterable<NginxProblem> {
  for (const location of proxied) {
    const entryPath = proxied.find(({ index }) => index === location.index)?.path;
    const { index, path, written, source } = location;
    for (const directive of isOpen(location) ? overriddenBy(location, top, false) : []) {
      if (isExempt(directive) || repeats(location, directive)) continue;
      const where = source
        ? `\`${textOf(source)}\` on line ${source.line}`
        : `a new \`location ^~ ${entryPath} { ... }\``;
      const fix = top.includes(directive)
        ? "Repeat the rule"
        : "Move this location to the top level, or repeat the rule";
      // `allow all` is not suggested under the server's `deny`, because it would replace that `deny` too.
      const ifMeant = top.some(({ name }) => name === "deny")
        ? ""
        : " If that path is meant to be open to all, write `allow all;` there.";
      const text = `web.proxy[${index}] wins over it for ${path}, so those requests skip the access rule.`;
      yield { directive, text: `${text} ${fix} in ${where}.${ifMeant}` };
    }
    const exact = proxied.find((one) => one.index === index && one.modifier === "=" && one !== location);
    const directive = written ?? exact?.written;
    if (exact && directive) yield* checkHalves(exact, location, directive);
  }
}

/** Yields the locations, at any depth, that would get some of the proxied location's requests if it did not exist. */
function* overriddenBy(winner: ProxiedLocation, block: readonly Directive[], isNested: boolean): Iterable<Directive> {
  for (const location of locationsIn(block).filter((one) => one !== winner.written)) {
    const { modifier, path } = matchOf(location);
    const isOverridden =
      winner.modifier !== "=" && isRegexLocation(location)
        ? mayOverlap(location, { ...location, values: [winner.modifier, winner.path] })
        : (matcherOf(location)(winner.path) && (isNested || modifier !== "=")) ||
          // When web.proxy's prefix wins, nginx skips the enclosing location, so even a longer path nested in it loses.
          (isNested && winner.modifier !== "=" && path.startsWith(winner.path));
    if (isOverridden) yield* [location, ...overriddenBy(winner, location.block ?? [], true)];
  }
}

/** Tells whether the proxied location, or a location nested in it, repeats every access rule of `restricted`. */
function repeats({ block }: ProxiedLocation, restricted: Directive): boolean {
  const nested = locationsIn(block).filter((one) => isRegexLocation(restricted) || textOf(one) === textOf(restricted));
  const own = rulesIn([...block, ...nested.flatMap((one) => one.block ?? [])]);
  return rulesIn(restricted.block)
    .filter(refuses)
    .every((rule) => own.some((one) => textOf(one) === textOf(rule) && ["", rule.condition].includes(one.condition)));
}

function* checkHalves(exact: ProxiedLocation, prefix: ProxiedLocation, directive: Directive): Iterable<NginxProblem> {
  const halves = [exact, prefix];
  // If one of the two locations only redirects, as from /graphql to /graphql/, their access rules need not agree.
  if (halves.some(({ block }) => block.some((one) => one.name === "return" && !refuses(one)))) return;
  const rules = halves.map(({ block }) => rulesIn(block));
  // The rules are sorted for comparison, but `allow` and `deny` keep their relative order, which nginx depends on.
  const [one, other] = rules.map((own) =>
    sortBy(own, ({ name }) => name.replace("deny", "allow")).map((rule) => `${rule.condition} ${textOf(rule)}`),
  );
  if (isEqual(one, other)) return;
  const both = `\`location = ${exact.path}\` and \`location ^~ ${prefix.path}\``;
  const fix = `Write one \`location ^~ ${exact.path} { ... }\` instead, which applies to both, or give both the same rules.`;
  const text = `web.proxy[${exact.index}] uses ${both}, and their access rules differ. ${fix}`;
  // This is only a warning if `allow all` or `auth_basic off` shows that one of the two locations is meant to be open.
  yield { directive, text, isWarningOnly: rules.some((own) => own.some(opens) && !own.some(refuses)) };
}
