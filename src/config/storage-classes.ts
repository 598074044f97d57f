import { closest, distance } from "fastest-levenshtein";

/** The classes that every DOKS cluster has. */
export const STORAGE_CLASSES = [
  "do-block-storage",
  "do-block-storage-retain",
  "do-block-storage-xfs",
  "do-block-storage-xfs-retain",
];

/** The class of DigitalOcean's that this name looks like a typo of. One of them with a suffix, such as -2, is none. */
export function mistypedClass(name: string): string | undefined {
  const nearest = closest(name, STORAGE_CLASSES);
  const isOwnVariant = name.startsWith(nearest) && /^(-\w|\d+)$/.test(name.slice(nearest.length));
  return name !== nearest && distance(name, nearest) <= 2 && !isOwnVariant ? nearest : undefined;
}
