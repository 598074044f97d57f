// nginx picks one location for a request, and a guard in any other does nothing.
import { isAuth, refuses, spell } from "./access-rules";
import { allIn, matchOf, type Directive } from "./parse";
import type { Problem } from "./problem";

export function* checkOverriddenGuards(
  block: readonly Directive[],
  inherited: readonly Directive[] = [],
): Iterable<Problem> {
  const locations = block.filter((one) => one.name === "location" && one.block && matchOf(one).modifier !== "@");
  const around = [...inherited, ...block.filter(({ name }) => name === "deny")];
  const open = locations.filter(servesFiles);
  for (const location of locations) {
    const own = location.block ?? [];
    const guards = guardsOf(location);
    const winner = guards.length > 0 && open.find((other) => overrides(other, location) && !repeats(other, location));
    if (winner) {
      const text = `\`${spell(winner)}\` on line ${winner.line} wins over it, so some of its files are open to all.`;
      yield { directive: location, text: `${text} ${wayOn(location, winner)}` };
    }
    const allow = own.find(({ name, values }) => name === "allow" && values[0] !== "all");
    if (allow && around.length > 0 && !own.some((one) => one.name === "deny" || isOpenOnPurpose(one))) {
      const text = `it replaces the \`deny\` on line ${around[0].line}, so this location is open to all. Add \`deny all;\` after it.`;
      yield { directive: allow, text };
    }
    yield* checkOverriddenGuards(own, own.some(({ name }) => name === "allow") ? [] : around);
  }
}

/** Less the usual two that guard nothing of ours: dot files are hidden anyway, and a 404 for `/` leaves a list of exceptions. */
function guardsOf(location: Directive): Directive[] {
  const { path } = matchOf(location);
  if (/^\^?\/\\?\.(?!well-known)/.test(path)) return [];
  const own = (location.block ?? []).flatMap((one) => (one.name === "if" ? (one.block ?? []) : one));
  return own.filter((one) => refuses(one) && !(one.name === "return" && path === "/"));
}

const isOpenOnPurpose = (directive: Directive): boolean =>
  spell(directive) === "allow all" || (isAuth(directive) && directive.values[0] === "off");

const servesFiles = ({ block = [] }: Directive): boolean =>
  !block.some(
    (one) =>
      /_pass$|^(return|stub_status|empty_gif|internal)$/.test(one.name) ||
      spell(one) === "deny all" ||
      isAuth(one) ||
      isOpenOnPurpose(one),
  );

/** Whether it has that location, or all of its guards, inside itself. */
function repeats(winner: Directive, guarded: Directive): boolean {
  const inside = allIn(winner.block).map(spell);
  return inside.includes(spell(guarded)) || guardsOf(guarded).every((guard) => inside.includes(spell(guard)));
}

const isPattern = (location: Directive): boolean => matchOf(location).modifier.startsWith("~");

function overrides(winner: Directive, guarded: Directive): boolean {
  const [a, b] = [matchOf(winner), matchOf(guarded)];
  // An exact match names one file, so it is meant.
  if (winner === guarded || a.modifier === "=" || b.modifier === "=") return false;
  if (!isPattern(winner) && !isPattern(guarded)) return a.path.startsWith(b.path);
  if (!isPattern(winner)) return a.modifier === "^~" && mayOverlap(winner, guarded);
  return (isPattern(guarded) ? winner.start < guarded.start : b.modifier === "") && mayOverlap(winner, guarded);
}

/** False only where their starts or their file extensions rule it out. */
function mayOverlap(a: Directive, b: Directive): boolean {
  const [startA, startB] = [a, b].map(startsOf);
  const [endA, endB] = [a, b].map(extensionsOf);
  const shareStart = startA.some((one) => startB.some((other) => one.startsWith(other) || other.startsWith(one)));
  return shareStart && (!endA || !endB || endA.some((extension) => endB.includes(extension)));
}

/** Each path that it matches starts with one of these, in lower case. */
function startsOf(location: Directive): string[] {
  const path = matchOf(location).path.toLowerCase();
  if (!isPattern(location)) return [path];
  if (hasTopLevelAlternative(path)) return [""];
  const [, start = "", choices = ""] =
    /^\^((?:[\w/-]|\\\.)*)(?![?*{])(?:\((?:\?:)?([\w|-]+)\)(?![?*{]))?/.exec(path) ?? [];
  return choices.split("|").map((choice) => start.replaceAll("\\", "") + choice);
}

/** Undefined unless it ends in a plain list of them. */
function extensionsOf(location: Directive): string[] | undefined {
  const path = matchOf(location).path.toLowerCase();
  if (!isPattern(location) || hasTopLevelAlternative(path)) return undefined;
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

function wayOn(guarded: Directive, winner: Directive): string {
  const ifMeant = "If they are meant to be, add `allow all;` there.";
  if (!isPattern(winner)) return `Repeat the guard in that location. ${ifMeant}`;
  return `${isPattern(guarded) ? "Move this location above that one." : `Write \`location ^~ ${matchOf(guarded).path}\`.`} ${ifMeant}`;
}
