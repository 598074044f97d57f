import { z } from "zod";
import { error, show, type Finding } from "../findings";
import { clusterRules, existingRules } from "./cluster-rules";
import { isMap } from "./fields";
import { nearestKey } from "./keys";
import { placementRules } from "./placement-rules";
import { settingsSchema, type Settings } from "./schema";
import { webRules } from "./web-rules";

type Path = readonly PropertyKey[];

/** A rule across fields. It is skipped when a key that it reads is already at fault. */
export interface Rule {
  readonly reads: RegExp;
  readonly check: (settings: Settings) => Iterable<Finding>;
}

/** Finds every problem in one pass. When there are errors, the settings hold defaults in place of the bad values. */
export function parseSettings(raw: Record<string, unknown>): { settings: Settings; findings: Finding[] } {
  const rest = structuredClone(raw);
  let parsed = settingsSchema.safeParse(rest, { reportInput: true });
  const findings = (parsed.error?.issues ?? []).flatMap(describe);
  const faulty: string[] = [];
  while (!parsed.success) {
    for (const issue of parsed.error.issues) {
      const unknown = issue.code === "unrecognized_keys" ? issue.keys : [];
      faulty.push(...unknown.map((name) => nearestKey(keyOf(issue.path), name)));
      const paths = unknown.length > 0 ? unknown.map((name) => [...issue.path, name]) : [issue.path];
      faulty.push(...paths.map((path) => keyOf(remove(rest, path))));
    }
    parsed = settingsSchema.safeParse(rest);
  }
  const settings = parsed.data;
  const isSound = ({ reads }: Rule): boolean =>
    !faulty.some((key) => reads.test(key) || key === "cluster" || key === "web");
  const rules = [
    ...(settings.cluster.existing ? existingRules : [...clusterRules, ...placementRules]),
    ...webRules,
  ].filter(isSound);
  return { settings, findings: [...findings, ...rules.flatMap(({ check }) => [...check(settings)])] };
}

const keyOf = (path: Path): string =>
  path
    .map((part, index) =>
      typeof part === "number" ? `[${part}]` : `${index > 0 ? "." : ""}${String(part).slice(0, 100)}`,
    )
    .join("");

function describe(issue: z.core.$ZodIssue): Finding[] {
  const key = keyOf(issue.path);
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((name) =>
      error(keyOf([...issue.path, name]), `unknown key, set to ${show(issue.input?.[name])}. ${hint(key, name)}`),
    );
  }
  return [
    error(key, `${issue.input === undefined ? "missing" : `${show(issue.input)} is not valid`}. ${issue.message}`),
  ];
}

const hint = (parent: string, name: string): string =>
  name.includes(".")
    ? "Nest the keys, or give `pulumi config set` the flag --path."
    : `Did you mean ${nearestKey(parent, name)}?`;

/** Deletes the deepest map entry that exists on the path, and returns its path. */
function remove(root: Record<string, unknown>, path: Path): Path {
  const [name, ...deeper] = path.map(String);
  const value = root[name];
  if (isMap(value) && deeper.length > 0 && Object.hasOwn(value, deeper[0])) return [name, ...remove(value, deeper)];
  delete root[name];
  return [name];
}
