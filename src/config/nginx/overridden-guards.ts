// nginx picks one location for a request, and a guard in any other does nothing.
import { isAuth, isForDotFiles, opens, refuses, spell } from "./access-rules";
import { isPattern, mayOverlap } from "./overlap";
import { allIn, matchOf, type Directive } from "./parse";
import type { Problem } from "./problem";

const locationsIn = (block: readonly Directive[] = []): Directive[] =>
  block.filter((one) => one.name === "location" && one.block && matchOf(one).modifier !== "@");

/** `denied` is a `deny` further out, which these locations inherit. */
export function* checkOverriddenGuards(block: readonly Directive[], denied?: Directive): Iterable<Problem> {
  const locations = locationsIn(block);
  const deny = block.find(({ name }) => name === "deny") ?? denied;
  for (const location of locations) {
    const own = location.block ?? [];
    const [first] = [...lossesOf(location, locations)].filter(({ guarded, winner }) => !repeats(winner, guarded));
    if (first) {
      const wins = `\`${spell(first.winner)}\` on line ${first.winner.line} wins over it, so some of its files skip the guard.`;
      // There, an `allow` would also replace the inherited `deny`.
      const ifMeant = deny ? "" : " If they are meant to be open to all, add `allow all;` there.";
      yield { directive: first.guarded, text: `${wins} ${first.wayOn}${ifMeant}` };
    }
    const allow = own.find(({ name, values }) => name === "allow" && values[0] !== "all");
    if (allow && deny && !own.some((one) => one.name === "deny" || opens(one))) {
      const text = `it replaces the \`deny\` on line ${deny.line}, so this location is open to all. Add \`deny all;\` after it.`;
      yield { directive: allow, text };
    }
    yield* checkOverriddenGuards(own, own.some(({ name }) => name === "allow") ? undefined : deny);
  }
}

interface Loss {
  readonly guarded: Directive;
  readonly winner: Directive;
  readonly wayOn: string;
}

const REPEAT = "Repeat the guard in that location.";

function* lossesOf(guarded: Directive, siblings: readonly Directive[]): Iterable<Loss> {
  const { modifier } = matchOf(guarded);
  const others = siblings.filter((one) => one !== guarded);
  const inner = locationsIn(guarded.block);
  const guards = guardsOf(guarded);

  // Even with `^~`, a nested prefix keeps off only the patterns beside it.
  for (const nested of modifier === "" ? inner : []) {
    if (guardsOf(nested).length === 0 || isPattern(nested) || matchOf(nested).modifier === "=") continue;
    for (const winner of others.filter((one) => isPattern(one) && isOpen(one) && mayOverlap(one, nested))) {
      yield { guarded: nested, winner, wayOn: "Move it out of the location round it, and write `^~` before its path." };
    }
  }
  if (guards.length === 0 || modifier === "=") return;

  // Unlike the other guards, `return` is not inherited.
  if (guards.some(({ name }) => name === "return")) {
    for (const winner of inner.filter(isOpen)) yield { guarded, winner, wayOn: REPEAT };
  }
  for (const other of others.filter((one) => matchOf(one).modifier !== "=" && mayOverlap(one, guarded))) {
    const wayOn = isOpen(other) || isWholeSite(other) ? wayPast(guarded, other) : undefined;
    if (wayOn) yield { guarded, winner: other, wayOn };
    // The patterns inside a prefix come before those beside it.
    if (!isPattern(guarded) || isPattern(other) || !isOpen(other) || repeats(other, guarded)) continue;
    for (const winner of locationsIn(other.block).filter((one) => isPattern(one) && isOpen(one))) {
      if (mayOverlap(winner, guarded)) {
        yield { guarded, winner, wayOn: `Put this location above it, inside \`${spell(other)}\`.` };
      }
    }
  }
}

/** What to write, if `other` wins over the guarded location where both match. */
function wayPast(guarded: Directive, other: Directive): string | undefined {
  const [{ modifier, path }, its] = [matchOf(guarded), matchOf(other)];
  if (isPattern(guarded)) {
    if (isPattern(other)) return other.start < guarded.start ? "Move this location above that one." : undefined;
    return its.modifier === "^~" ? REPEAT : undefined;
  }
  if (!isPattern(other)) return its.path.startsWith(path) ? REPEAT : undefined;
  if (modifier === "^~") return undefined;
  return path === "/" ? "Move the guard to the top level, out of any location." : `Write \`location ^~ ${path}\`.`;
}

/** None where it guards no file of ours: dot files are hidden anyway, and a 404 for `/` leaves a list of exceptions. */
function guardsOf(location: Directive): Directive[] {
  const own = (location.block ?? []).flatMap((one) => (one.name === "if" ? (one.block ?? []) : one));
  if (isForDotFiles(location) || own.some(({ name }) => name === "stub_status")) return [];
  const isListOfExceptions = matchOf(location).path === "/" && location.block?.some(({ name }) => name === "return");
  return isListOfExceptions ? [] : own.filter(refuses);
}

/** It keeps every pattern off, whatever guard it has of its own. */
const isWholeSite = (location: Directive): boolean =>
  matchOf(location).modifier === "^~" && matchOf(location).path === "/";

/** Whether it serves files with no word on who may have them. */
const isOpen = ({ block = [] }: Directive): boolean =>
  !block.some(
    (one) =>
      /_pass$|^(return|stub_status|empty_gif|internal)$/.test(one.name) ||
      spell(one) === "deny all" ||
      isAuth(one) ||
      opens(one),
  );

/** Whether it has that location, or all of its guards, inside itself. */
function repeats(winner: Directive, guarded: Directive): boolean {
  const inside = allIn(winner.block).map(spell);
  return inside.includes(spell(guarded)) || guardsOf(guarded).every((guard) => inside.includes(spell(guard)));
}
