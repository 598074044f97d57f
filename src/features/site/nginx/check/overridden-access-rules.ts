// Finds access rules that never apply to some files, because nginx picks another location for those requests.
import { isAuth, isForDotFiles, opens, refuses, textOf } from "../access-rules";
import { allIn, type Directive, hasDirective, isRegexLocation, matchOf } from "../syntax";
import type { NginxProblem } from "./grammar";
import { mayOverlap } from "./overlap";

export const locationsIn = (block: readonly Directive[] = []): Directive[] =>
  block.filter((one) => one.name === "location" && one.block && matchOf(one).modifier !== "@");

/** `denied` is the `deny` of an enclosing block, which the locations in `block` inherit. */
export function* checkOverriddenAccessRules(block: readonly Directive[], denied?: Directive): Iterable<NginxProblem> {
  const locations = locationsIn(block);
  const deny = block.find(({ name }) => name === "deny") ?? denied;
  for (const location of locations) {
    const own = location.block ?? [];
    const first = [...overridesOf(location, locations)].find(({ restricted, winner }) => !repeats(winner, restricted));
    if (first) {
      const wins = `\`${textOf(first.winner)}\` on line ${first.winner.line} wins over it, so some of its files skip the access rule.`;
      // `allow all` is not suggested under an inherited `deny`, because it would replace that `deny` too.
      const ifMeant = deny ? "" : " If they are meant to be open to all, add `allow all;` there.";
      yield { directive: first.restricted, text: `${wins} ${first.fix}${ifMeant}` };
    }
    const allow = own.find(({ name, values }) => name === "allow" && values[0] !== "all");
    if (allow && deny && !own.some((one) => one.name === "deny" || opens(one))) {
      const text = `this \`allow\` replaces the \`deny\` on line ${deny.line}, so this location is open to all. Add \`deny all;\` after it.`;
      yield { directive: allow, text };
    }
    yield* checkOverriddenAccessRules(own, hasDirective(own, "allow") ? undefined : deny);
  }
}

interface Override {
  readonly restricted: Directive;
  readonly winner: Directive;
  readonly fix: string;
}

const SERVES_NO_FILE = /_pass$|^(return|stub_status|empty_gif|internal)$/;
const REPEAT = "Repeat the access rule in that location.";

function* overridesOf(restricted: Directive, siblings: readonly Directive[]): Iterable<Override> {
  const { modifier } = matchOf(restricted);
  const others = siblings.filter((one) => one !== restricted);
  const inner = locationsIn(restricted.block);
  const rules = accessRulesOf(restricted);

  // Even with `^~`, a nested prefix location wins only over the regex locations in the same block.
  for (const nested of modifier === "" ? inner : []) {
    if (accessRulesOf(nested).length === 0 || isRegexLocation(nested) || matchOf(nested).modifier === "=") continue;
    for (const winner of others.filter((one) => isRegexLocation(one) && isOpen(one) && mayOverlap(one, nested))) {
      const fix = "Move it out of its enclosing location, and write `^~` before its path.";
      yield { restricted: nested, winner, fix };
    }
  }
  if (rules.length === 0 || modifier === "=") return;

  // Unlike the other access rules, `return` is not inherited.
  if (hasDirective(rules, "return")) {
    for (const winner of inner.filter(isOpen)) yield { restricted, winner, fix: REPEAT };
  }
  for (const other of others.filter((one) => matchOf(one).modifier !== "=" && mayOverlap(one, restricted))) {
    const fix = isOpen(other) || isWholeSite(other) ? fixFor(restricted, other) : undefined;
    if (fix) yield { restricted, winner: other, fix };
    // nginx tries the regex locations nested in a prefix location before the regex locations beside it.
    if (!isRegexLocation(restricted) || isRegexLocation(other) || !isOpen(other) || repeats(other, restricted)) {
      continue;
    }
    for (const winner of locationsIn(other.block).filter((one) => isRegexLocation(one) && isOpen(one))) {
      if (mayOverlap(winner, restricted)) {
        yield { restricted, winner, fix: `Put this location above it, inside \`${textOf(other)}\`.` };
      }
    }
  }
}

/** Returns the advice to print if nginx picks `other` over the restricted location, and otherwise undefined. */
function fixFor(restricted: Directive, other: Directive): string | undefined {
  const [{ modifier, path }, its] = [matchOf(restricted), matchOf(other)];
  if (isRegexLocation(restricted)) {
    if (!isRegexLocation(other)) return its.modifier === "^~" ? REPEAT : undefined;
    return other.start < restricted.start ? "Move this location above that one." : undefined;
  }
  if (!isRegexLocation(other)) return its.path.startsWith(path) ? REPEAT : undefined;
  if (modifier === "^~") return undefined;
  if (path === "/") return "Move the access rule to the top level, out of any location.";
  return `Write \`location ^~ ${path}\`.`;
}

/** Other locations may safely override one for dot files, one for `stub_status`, and `location / { return }`. */
export const isExempt = (location: Directive): boolean =>
  isForDotFiles(location) ||
  hasDirective(location.block, "stub_status") ||
  (matchOf(location).path === "/" && hasDirective(location.block, "return"));

/** Returns a location's `deny`, auth and similar directives, except those in `limit_except GET`, which hide no file. */
function accessRulesOf(location: Directive): Directive[] {
  const appliesToFiles = ({ name, values }: Directive): boolean =>
    name === "if" || (name === "limit_except" && !values.some((method) => /^get$/i.test(method)));
  const own = (location.block ?? []).flatMap((one) => (appliesToFiles(one) ? (one.block ?? []) : one));
  return isExempt(location) ? [] : own.filter(refuses);
}

/** `location ^~ /` wins over every regex location beside it, so it matters even if it has access rules of its own. */
const isWholeSite = (location: Directive): boolean =>
  matchOf(location).modifier === "^~" && matchOf(location).path === "/";

/** Tells whether a location serves files without stating who may read them. */
export const isOpen = ({ block = [] }: Pick<Directive, "block">): boolean =>
  !block.some((one) => SERVES_NO_FILE.test(one.name) || textOf(one) === "deny all" || isAuth(one) || opens(one));

/** Tells whether the winning location contains the restricted location, or all of that location's access rules. */
function repeats(winner: Directive, restricted: Directive): boolean {
  const inside = allIn(winner.block).map(textOf);
  const isInside = (directive: Directive): boolean => inside.includes(textOf(directive));
  return isInside(restricted) || accessRulesOf(restricted).every(isInside);
}
