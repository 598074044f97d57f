// Lists what a release changes: the files that it adds, changes and removes, and its rules.
import { diffArrays } from "diff";
import { difference } from "lodash";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import { count } from "../../../common/wording";
import type { Rules } from "../rules-files/source";
import { rulesOf, servedRelease, type Live } from "./live";
import type { Release } from "./release";
import { Volume, type Listing, type VolumeState } from "./volume";

export type FileChanges = Readonly<Record<"added" | "changed" | "removed", readonly string[]>>;

export interface Served {
  readonly files: Listing;
  readonly state: VolumeState;
  /** The served _redirects and _headers. They are undefined if unreadable, or published by an older program version. */
  readonly rules?: Rules;
}

export const listingOf = ({ files }: Pick<Release, "files">): Listing =>
  new Map(files.map((file) => [file.path, file]));

/** Reads what the ready pod with the lowest ordinal serves, since it rolls last. Returns undefined if none is ready. */
export async function readServed(statefulSet: StatefulSetClient, live?: Live): Promise<Served | undefined> {
  const container = (await statefulSet.pods()).find(({ isReady }) => isReady)?.container;
  if (!container) return undefined;
  const volume = new Volume(statefulSet.kubernetes, container);
  const reading = live?.dialect ? volume.readRules(rulesOf(live, servedRelease(live))) : undefined;
  const [listed, rules] = await Promise.all([volume.list(), reading?.catch(() => undefined)]);
  return { ...listed, rules };
}

export function compare(before: Listing, after: Listing): FileChanges {
  function differs(path: string): boolean {
    const [old, current] = [before.get(path), after.get(path)];
    // Only 7 hex digits are compared, because an older program version's volume has just the 30 hash bits in an mtime.
    return old !== undefined && (old.size !== current?.size || !current.hash.startsWith(old.hash.slice(0, 7)));
  }
  const paths = [...after.keys()];
  return {
    added: paths.filter((path) => !before.has(path)).sort(),
    changed: paths.filter(differs).sort(),
    removed: [...before.keys()].filter((path) => !after.has(path)).sort(),
  };
}

export const describeCounts = ({ added, changed, removed }: FileChanges): string =>
  `adds ${count(added.length, "file")}, changes ${changed.length.toLocaleString("en")} and removes ${removed.length.toLocaleString("en")}`;

const MOST_EDITS = 1000;

/** Compares two lists in the form of `listRules`. The first match wins, so a rule that moves is a change too. */
export function changedRules(before: readonly string[], after: readonly string[]): string[] {
  const [old, current] = [before, after].map(
    (rules) => new Map(rules.toReversed().map((rule) => [rule.split("\t")[0], rule.split("\t")[1]])),
  );
  // A diff takes time quadratic in the number of changes, so past MOST_EDITS moved rules are not detected.
  const diff = diffArrays([...before], [...after], { maxEditLength: MOST_EDITS }) ?? [
    { removed: true, added: false, value: difference(before, after) },
    { removed: false, added: true, value: difference(after, before) },
  ];
  const parts = diff.filter(({ added, removed }) => added || removed);
  return parts.flatMap(({ added, value }) =>
    value.flatMap((rule) => {
      const [subject, effect] = rule.split("\t");
      if (!added) return current.has(subject) ? [] : `removed  ${subject} ${effect}`;
      if (!old.has(subject)) return `added    ${subject} ${effect}`;
      return old.get(subject) === effect
        ? `moved    ${subject} ${effect}`
        : `changed  ${subject} ${old.get(subject)} → ${effect}`;
    }),
  );
}
