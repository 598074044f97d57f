// Which files a release adds, changes and removes. A published file's mtime is a hash of its bytes, so no file is read.
import type { StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { count } from "../common/wording";
import { mtimeOf, type Release } from "./release";
import { Volume, type Listing, type VolumeState } from "./volume";

export type FileChanges = Readonly<Record<"added" | "changed" | "removed", readonly string[]>>;

export const listingOf = ({ files }: Release): Listing =>
  new Map(files.map((file) => [file.path, `${mtimeOf(file)} ${file.size}`]));

/** What the lowest ready pod serves, which is the last that a rollout replaces. Undefined if none is ready. */
export async function listServed(
  statefulSet: StatefulSetClient,
): Promise<{ files: Listing; state: VolumeState } | undefined> {
  const container = (await statefulSet.pods()).find(({ isReady }) => isReady)?.container;
  return container && new Volume(statefulSet.kubernetes, container).list();
}

export function compare(before: Listing, after: Listing): FileChanges {
  const paths = [...after.keys()].sort();
  return {
    added: paths.filter((path) => !before.has(path)),
    changed: paths.filter((path) => before.has(path) && before.get(path) !== after.get(path)),
    removed: [...before.keys()].filter((path) => !after.has(path)).sort(),
  };
}

export const describeCounts = ({ added, changed, removed }: FileChanges): string =>
  `adds ${count(added.length, "file")}, changes ${changed.length.toLocaleString("en")} and removes ${removed.length.toLocaleString("en")}`;
