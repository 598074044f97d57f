// Reads a stack's config from its files, as the Pulumi CLI would hand it to the program.
import * as fs from "node:fs";
import * as path from "node:path";
import { cloneDeepWith, get, mapKeys, mapValues } from "lodash";
import { parse } from "yaml";
import { z } from "zod";
import { type Finding, warning } from "../../common/findings";
import { messageOf } from "../../common/values";
import { FEATURES } from "../../features";
import { withPrefix } from "../../stack/config/entries";
import { stackFileOf } from "../../stack/config/misplaced-keys";
import type { Project } from "../../stack/open";

export interface StackConfig {
  /** The config values by namespaced key, such as `doks-nginx:web`. */
  readonly values: Record<string, unknown>;
  /** The config keys that hold a secret at any depth. In `values`, each secret is replaced with a placeholder. */
  readonly secretKeys: readonly string[];
  readonly findings: Finding[];
}

export const SECRET = "[secret]";

const file = z
  .object({ config: z.record(z.string(), z.unknown()).catch({}), environment: z.unknown().optional() })
  .catch({ config: {} });
const encrypted = z.strictObject({ secure: z.string() });
const declaration = z.looseObject({ value: z.unknown().optional(), default: z.unknown().optional() });

function readYaml(name: string): z.output<typeof file> {
  try {
    return file.parse(parse(fs.readFileSync(name, "utf8"), { merge: true }));
  } catch (failure) {
    // Only the error's first line is shown, because the rest quotes the file, which may hold a secret in clear text.
    throw new Error(`Cannot read ${path.basename(name)}: ${messageOf(failure).split("\n")[0]}`);
  }
}

export function readStackConfig(project: Project, stack: string): StackConfig {
  const stackFile = stackFileOf(project.file, stack);
  if (!fs.existsSync(stackFile)) {
    throw new Error(`There is no ${path.basename(stackFile)}. Name a stack that has a file.`);
  }
  const own = readYaml(stackFile);
  // Pulumi reads a map in Pulumi.yaml's config as a key's declaration, whose value is under `value` or `default`.
  const defaults = mapValues(readYaml(project.file).config, (entry) => {
    const declared = declaration.safeParse(entry).data;
    return declared ? (declared.value ?? declared.default) : entry;
  });
  const inFull = (config: object): object =>
    mapKeys(config, (_, key) => (key.includes(":") ? key : `${project.name}:${key}`));
  const given = Object.entries<unknown>({ ...inFull(defaults), ...inFull(own.config) }).filter(
    ([, value]) => value !== undefined,
  );

  const secretKeys = new Set<string>();
  const standIns = mapKeys(Object.assign({}, ...FEATURES.map(({ schema }) => schema.standIns)) as object, (_, name) =>
    withPrefix(name),
  );
  const values = given.map(([key, value]) => {
    const withStandIns: unknown = cloneDeepWith(value, (inner) => {
      if (!encrypted.safeParse(inner).success) return undefined;
      secretKeys.add(key);
      return get(standIns, [key]) ?? SECRET;
    });
    return [key, withStandIns] as const;
  });

  const findings = [...secretKeys].map((key) =>
    warning(
      "not-rendered",
      key,
      "`render` cannot decrypt this secret, so it is not checked, and a stand-in takes its place.",
    ),
  );
  if (own.environment) {
    findings.push(
      warning("not-rendered", "environment", "`render` cannot open Pulumi ESC, so it lacks any key that is set there."),
    );
  }
  return { values: Object.fromEntries(values), secretKeys: [...secretKeys], findings };
}
