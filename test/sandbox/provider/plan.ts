// Plans a change the way the real provider does: new inputs against old *state*, not against old inputs.
import { cloneDeep, get, isEqual, isPlainObject, mapValues, pickBy, set, sortBy } from "lodash";
import type { z } from "zod";

export type Props = Record<string, unknown>;

export interface ResourceKind {
  /** The inputs that the real provider accepts. */
  schema: z.ZodType;
  /** Every input, by path. A sticky one keeps its value when it is left out. */
  fields: Record<string, { replaces?: boolean; sticky?: boolean }>;
  defaults?: Props;
  /** Paths that replace the resource, beyond the fields that always do. */
  alsoReplaces?(state: Props, planned: Props): string[];
  create(inputs: Props): Promise<string>;
  /** Runs before the read of an import. */
  adopt?(id: string): Promise<void>;
  read(id: string, state: Props): Promise<Props | undefined>;
  update?(id: string, planned: Props, changed: string[]): Promise<void>;
  delete(id: string, state: Props): Promise<unknown>;
}

/** A create that has failed, but has left something with an id. */
export class CreatedInPart extends Error {
  constructor(
    message: string,
    readonly id: string,
  ) {
    super(message);
  }
}

const UNORDERED = ["tags", "taints", "domains", "regions"];

/** Terraform cannot tell an absent value from an empty one, and sets have no order. */
export function normal(value: unknown, path = ""): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => normal(item) ?? {});
    if (items.length === 0) return undefined;
    return UNORDERED.some((name) => path.endsWith(name)) ? sortBy(items, (item) => JSON.stringify(item)) : items;
  }
  if (!isPlainObject(value)) return value || undefined;
  const keys = Object.keys(value as Props).sort();
  const fields = Object.fromEntries(keys.map((key) => [key, get(value, [key]) as unknown]));
  // A block that is present differs from one that is not, but an empty map of labels does not.
  if (path.endsWith("labels")) return keys.length > 0 ? fields : undefined;
  return pickBy(mapValues(fields, normal));
}

export function plan(kind: ResourceKind, state: Props, inputs: Props, ignored: string[]) {
  const planned = cloneDeep(state);
  const changed: string[] = [];
  for (const [path, { sticky }] of Object.entries(kind.fields)) {
    const wanted = get(inputs, path);
    if (ignored.some((prefix) => `${path}.`.startsWith(`${prefix}.`)) || (sticky && wanted === undefined)) continue;
    if (isEqual(normal(wanted, path), normal(get(state, path), path))) continue;
    if (path.endsWith("nodeCount") && wanted === get(state, path.replace("nodeCount", "actualNodeCount"))) continue;
    set(planned, path, wanted ?? null);
    changed.push(path);
  }
  const replacing = [
    ...changed.filter((path) => kind.fields[path].replaces),
    ...(kind.alsoReplaces?.(state, planned) ?? []),
  ];
  return { planned, changed, replacing };
}

/** The inputs that would give this state: after a refresh those that were given, after an import all that are set. */
export function inputsOf(kind: ResourceKind, state: Props, given?: Props): Props {
  const inputs: Props = {};
  for (const path of Object.keys(kind.fields)) {
    const value = get(state, path);
    if (given ? get(given, path) !== undefined : normal(value, path) !== undefined) set(inputs, path, value);
  }
  return inputs;
}
