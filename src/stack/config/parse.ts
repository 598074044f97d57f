// Turns the raw config values into typed settings, and reports every mistake in one pass.
import { memoize } from "lodash";
import type { z } from "zod";
import { error, type Finding, show } from "../../common/findings";
import { isMap, isSet } from "../../common/values";
import { describeUnknownKey, knownKeys, type Mistake } from "./keys";
import { clusterRules, existingRules } from "./rules/cluster";
import { placementRules } from "./rules/placement";
import type { Rule } from "./rules/rule";
import { webRules } from "./rules/web";
import { type FeatureSchema, schemaWith, type Settings } from "./schema";

/** The parts of a feature that the config reader uses: its schema, its validation rules and its file reader. */
export interface FeatureKeys<Own extends Settings = Settings> {
  readonly schema: FeatureSchema;
  readonly rules: readonly Rule<Own>[];
  /**
   * Reads the project's files that the feature's keys name. Its findings are reported together with those of the stack
   * file, and the fields of `loaded` are added to the config.
   */
  readFiles?(parsed: Parsed<Own>): { readonly findings: readonly Finding[]; readonly loaded?: object };
}

export interface Parsed<Own extends Settings = Settings> {
  readonly settings?: Own;
  readonly findings: Finding[];
  /** Parses just the given config keys, and returns undefined if one is invalid. Other keys may hold their defaults. */
  readonly read: (keys: readonly string[]) => Own | undefined;
}

export const schemaOf = memoize((features: readonly FeatureKeys[]) => schemaWith(features.map(({ schema }) => schema)));

/** Parses and validates the config. `withheld` lists keys that were left out of `raw` for being set with --secret. */
export function parseSettings(
  features: readonly FeatureKeys[],
  raw: Record<string, unknown>,
  { withheld = [], isExtended = false }: { withheld?: readonly string[]; isExtended?: boolean } = {},
): Parsed {
  const schema = schemaOf(features);
  const { data: settings, error: failure } = schema.safeParse(raw, { reportInput: true });
  const keys = failure ? knownKeys(schema) : [];
  const mistakes = (failure?.issues ?? []).flatMap((issue) => describeIssue(issue, keys));
  // A misspelt key falls back to its default, which is not what the user meant, so rules that read the key are skipped.
  const doubtful = [...withheld, ...new Set(mistakes.flatMap(({ meant }) => meant ?? []))];

  function read(keys: readonly string[]): Settings | undefined {
    if (keys.some((key) => doubtful.some((other) => keysOverlap(key, other)))) return undefined;
    const paths = keys.map((key) => key.split("."));
    return settings ?? schema.safeParse(only(paths, raw)).data;
  }

  const hasAdditions = isExtended || (isMap(raw.web) && [raw.web.podTemplate, raw.web.volumes].some(isSet));
  const usesExistingCluster = read(["cluster.existing"])?.cluster.existing !== undefined;
  const ofCluster = usesExistingCluster ? existingRules : [...clusterRules, ...placementRules];
  const acrossKeys = [...ofCluster, ...webRules, ...features.flatMap(({ rules }) => rules)].flatMap((rule) => {
    const readable = read(rule.reads);
    return readable ? [...rule.check(readable, hasAdditions)] : [];
  });
  return { settings, read, findings: [...mistakes.map(({ finding }) => finding), ...acrossKeys] };
}

function describeIssue(issue: z.core.$ZodIssue, keys: readonly string[]): Mistake[] {
  const key = keyAt(issue.path);
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((name) => describeUnknownKey(key, name, keys));
  }
  const problem = issue.input === undefined ? "missing" : `${show(issue.input)} is not valid`;
  return [{ finding: error("invalid-value", key, `${problem}. ${issue.message}`) }];
}

function keyAt(path: readonly PropertyKey[]): string {
  const parts = path.map((part) => (typeof part === "number" ? `[${part}]` : `.${String(part).slice(0, 100)}`));
  return parts.join("").slice(1);
}

function keysOverlap(a: string, b: string): boolean {
  const isInside = (inner: string, outer: string): boolean => `${inner.replace("[]", "")}.`.startsWith(`${outer}.`);
  return isInside(a, b) || isInside(b, a);
}

/** Returns a copy of the value that contains only the given paths. */
function only(paths: string[][], value: unknown): unknown {
  if (!isMap(value) || paths.some((path) => path.length === 0)) return value;
  const entries = Object.entries(value).flatMap(([name, inner]): [string, unknown][] => {
    const deeper = paths.filter(([first]) => first === name || first === "<name>").map((path) => path.slice(1));
    return deeper.length > 0 ? [[name, only(deeper, inner)]] : [];
  });
  return Object.fromEntries(entries);
}
