// From the values of our keys to typed settings, with every mistake found in one pass.
import type { z } from "zod";
import { error, show, type Finding } from "../common/findings";
import { isMap } from "../common/values";
import { NO_ADDITIONS, type PodAdditions } from "../nginx/check";
import { alertRules } from "./rules/alerts";
import { backupRules } from "./rules/backups";
import { clusterRules, existingRules } from "./rules/cluster";
import { placementRules } from "./rules/placement";
import { nginxRule, webRules } from "./rules/web";
import { settingsSchema, type Settings } from "./schema";
import { describeUnknownKeys } from "./unknown-keys";

export interface Parsed {
  /** Undefined if any key is not valid. */
  readonly settings?: Settings;
  readonly findings: Finding[];
  /** Settings that are right for these keys, whatever is wrong with others. Undefined if one of these is at fault. */
  readonly read: (keys: readonly string[]) => Settings | undefined;
}

/** `withheld` names keys that are set, but whose values the caller has refused. */
export function parseSettings(
  raw: Record<string, unknown>,
  withheld: readonly string[] = [],
  podAdditions: PodAdditions = NO_ADDITIONS,
): Parsed {
  const { data: settings, error: failure } = settingsSchema.safeParse(raw, { reportInput: true });
  const mistakes = (failure?.issues ?? []).flatMap(describe);
  // A misspelt key is at its default, which says nothing about what the user wants.
  const doubtful = [...withheld, ...new Set(mistakes.flatMap(({ meant }) => meant ?? []))];

  function read(keys: readonly string[]): Settings | undefined {
    if (keys.some((key) => doubtful.some((other) => overlap(key, other)))) return undefined;
    const paths = keys.map((key) => key.split("."));
    return settings ?? settingsSchema.safeParse(only(paths, raw)).data;
  }

  const usesExistingCluster = read(["cluster.existing"])?.cluster.existing !== undefined;
  const rules = usesExistingCluster ? existingRules : [...clusterRules, ...placementRules];
  const acrossKeys = [...rules, ...webRules, nginxRule(podAdditions), ...backupRules, ...alertRules].flatMap(
    ({ reads, check }) => {
      const readable = read(reads);
      return readable ? [...check(readable)] : [];
    },
  );
  return { settings, read, findings: [...mistakes.map(({ finding }) => finding), ...acrossKeys] };
}

function describe(issue: z.core.$ZodIssue): { finding: Finding; meant?: string }[] {
  const key = keyAt(issue.path);
  if (issue.code === "unrecognized_keys") {
    return describeUnknownKeys(
      key,
      issue.keys.map((name) => [name, issue.input?.[name]]),
    );
  }
  const problem = issue.input === undefined ? "missing" : `${show(issue.input)} is not valid`;
  return [{ finding: error("invalid-value", key, `${problem}. ${issue.message}`) }];
}

function keyAt(path: readonly PropertyKey[]): string {
  const parts = path.map((part) => (typeof part === "number" ? `[${part}]` : `.${String(part).slice(0, 100)}`));
  return parts.join("").slice(1);
}

/** Whether the keys are the same, or one is inside the other. */
function overlap(a: string, b: string): boolean {
  const isInside = (inner: string, outer: string): boolean => `${inner.replace("[]", "")}.`.startsWith(`${outer}.`);
  return isInside(a, b) || isInside(b, a);
}

/** The value with nothing in it but what is at these paths. */
export function only(paths: string[][], value: unknown): unknown {
  if (!isMap(value) || paths.some((path) => path.length === 0)) return value;
  const entries = Object.entries(value).flatMap(([name, inner]): [string, unknown][] => {
    const deeper = paths.filter(([first]) => first === name || first === "<name>").map((path) => path.slice(1));
    return deeper.length > 0 ? [[name, only(deeper, inner)]] : [];
  });
  return Object.fromEntries(entries);
}
