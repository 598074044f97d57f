// What to say about a key that the schema lacks.
import { distance } from "fastest-levenshtein";
import { error, show, type Finding } from "../common/findings";
import { knownKeys } from "./keys";

export interface UnknownKey {
  readonly finding: Finding;
  /** The key that it was probably meant to be, as the reference writes it. */
  readonly meant?: string;
}

/** The share of a name's letters that may be wrong for it to count as a typo of a key beside it. */
const TYPO = 0.3;

const parentOf = (key: string): string => key.slice(0, Math.max(key.lastIndexOf("."), 0));
const nameOf = (key: string): string => key.slice(key.lastIndexOf(".") + 1);
const lettersOf = (name: string): string => name.toLowerCase().replace(/[-_\s]/g, "");

function wrongShare(typed: string, known: string): number {
  const [a, b] = [lettersOf(typed), lettersOf(known)];
  // Two letters that changed places are two edits, which is much in a short name.
  const isShuffled = a.length === b.length && distance(a, b) === 2 && [...a].sort().join() === [...b].sort().join();
  const isCutShort = a.length >= 4 && b.startsWith(a) && a !== b;
  const share = distance(a, b) / Math.max(a.length, b.length);
  return isShuffled || isCutShort ? Math.min(share, TYPO) : share;
}

/** A typo of a key at this level, or else the very name of one at another level, best below this one. */
function meantKey(level: string, name: string, keys: readonly string[]): string | undefined {
  const [typo] = keys
    .filter((key) => parentOf(key) === level && wrongShare(name, nameOf(key)) <= TYPO)
    .sort((a, b) => wrongShare(name, nameOf(a)) - wrongShare(name, nameOf(b)));
  if (typo && lettersOf(nameOf(typo)) === lettersOf(name)) return typo;
  const sameName = keys.filter((key) => lettersOf(nameOf(key)) === lettersOf(name));
  return sameName.find((key) => key.startsWith(level)) ?? typo ?? sameName[0];
}

/** `pulumi config set` prefixes a bare key with the project's name, so in a clone a user's own key lands under `doks-nginx:`. */
export const adviceOnOwnKey = (name: string): string =>
  `If it is your own, remove it, set it as \`app:${name}\`, and read it with \`new pulumi.Config("app")\`.`;

export function describeUnknownKeys(parent: string, entries: [string, unknown][]): UnknownKey[] {
  const keys = knownKeys();
  const pool = /^cluster\.nodePools\.([^.]+)/.exec(parent)?.[1];
  const level = parent.replace(/^cluster\.nodePools\.[^.]+/, "cluster.nodePools.<name>").replace(/\[\d+\]/g, "[]");
  const validHere = keys.filter((key) => parentOf(key) === level).map(nameOf);

  return entries.map(([fullName, value]) => {
    const name = fullName.slice(0, 100);
    const meant = meantKey(level, name, keys);
    let hint = `The keys here are ${validHere.join(", ")}.`;
    if (meant) hint = `Did you mean ${meant.replace("<name>", pool ?? "<name>")}?`;
    if (name.includes(".")) hint = "Nest the keys, or give `pulumi config set` the flag --path.";
    else if (!parent && !meant) hint += ` ${adviceOnOwnKey(name)}`;
    const key = parent ? `${parent}.${name}` : name;
    return { finding: error("unknown-key", key, `unknown key, set to ${show(value)}. ${hint}`), meant };
  });
}
