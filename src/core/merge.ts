// Merges a patch into a pod template, much as a strategic merge patch does in Kubernetes. Maps merge key by key, and
// the lists in MERGE_KEYS item by item. Any other value of the patch replaces the original.
import * as pulumi from "@pulumi/pulumi";

/** For each list that merges, this is the field that identifies an item. */
const MERGE_KEYS: Readonly<Record<string, string | undefined>> = {
  containers: "name",
  initContainers: "name",
  env: "name",
  volumes: "name",
  ports: "name",
  sysctls: "name",
  imagePullSecrets: "name",
  // One volume may be mounted at several paths.
  volumeMounts: "mountPath",
  // Tolerations have no `name` field, so no two of them match, and a patch's tolerations are always appended.
  tolerations: "name",
};

export function merge<Value>(original: Value, patch: Value | undefined): Value;
export function merge(original: unknown, patch: unknown): unknown {
  return mergeField("", original, patch);
}

function mergeField(field: string, original: unknown, patch: unknown): unknown {
  if (patch === undefined) return original;
  if (original === undefined) return patch;
  if (isPending(original) || isPending(patch)) {
    return pulumi.all([original, patch]).apply(([first, second]) => mergeField(field, first, second));
  }
  if (isPlainMap(original) && isPlainMap(patch)) {
    const merged = Object.keys(patch).map((key) => [key, mergeField(key, original[key], patch[key])] as const);
    return { ...original, ...Object.fromEntries(merged) };
  }
  const key = MERGE_KEYS[field];
  return key && Array.isArray(original) && Array.isArray(patch) ? mergeList(key, original, patch) : patch;
}

/** Merges the items whose field `key` is equal, in the original order, and appends the patch's other items. */
function mergeList(key: string, original: unknown[], patch: unknown[]): unknown[] {
  const isSame = (a: unknown, b: unknown): boolean =>
    isPlainMap(a) && isPlainMap(b) && a[key] !== undefined && a[key] === b[key];
  const patchFor = (item: unknown): unknown => patch.find((other) => isSame(item, other));
  const added = patch.filter((item) => !original.some((other) => isSame(item, other)));
  return [...original.map((item) => merge(item, patchFor(item))), ...added];
}

export const isPending = (value: unknown): boolean => pulumi.Output.isInstance(value) || value instanceof Promise;

const isPlainMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isPending(value);

/** Turns an empty list or map into undefined, which keeps the Pulumi providers from showing a needless diff. */
export const unlessEmpty = <Value extends object>(value: Value | undefined): Value | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;
