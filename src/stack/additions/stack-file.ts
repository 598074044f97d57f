// Reads web.podTemplate before the other keys are parsed. This file is loaded only if the stack file has that key.
import * as fs from "node:fs";
import { cloneDeep, get, has, mapValues, set, unset } from "lodash";
import { parse } from "yaml";
import { error, type Finding } from "../../common/findings";
import { isMap, isSet } from "../../common/values";
import { withPrefix } from "../config/entries";
import { readPodTemplate } from "./schema";

const KEY = "web.podTemplate";
const RESOURCES = ["requests", "limits"].flatMap((kind) =>
  ["cpu", "memory", "ephemeral-storage"].map((name) => `resources.${kind}.${name}`),
);

export interface ReadWeb {
  /** The config's `web` block, with podTemplate validated and normalized, or without it if it has a mistake. */
  readonly web: Record<string, unknown>;
  readonly findings: Finding[];
  /** Makes a finding on a moved field, such as web.nodeSelector, name its original path under web.podTemplate. */
  readonly relabel: (finding: Finding) => Finding;
}

/**
 * Validates web.podTemplate, and moves each field that has a config key of its own to that key: spec.nodeSelector
 * becomes web.nodeSelector, for example. The scheduling checks, the backup job and nginx's settings read those keys.
 */
export async function readStackFileTemplate(given: Record<string, unknown>, stackFile?: string): Promise<ReadWeb> {
  const { template, findings } = await readPodTemplate(KEY, asTyped(given.podTemplate, sourceIn(stackFile)));
  const web = { ...cloneDeep(given), podTemplate: template };

  const nginx = `spec.containers[${template?.spec?.containers?.findIndex(({ name }) => name === "nginx")}]`;
  const candidates = [
    ...["nodeSelector", "tolerations"].map((key) => ({ key, field: `spec.${key}` })),
    ...["image", ...RESOURCES].map((key) => ({ key, field: `${nginx}.${key}` })),
  ];
  const moved = candidates.filter(({ field }) => has(template, field));
  for (const { key, field } of moved) {
    if (isSet(get(web, key))) {
      findings.push(error("conflicting-keys", `${KEY}.${field}`, `web.${key} sets this too. Keep one of the two.`));
    }
    set(web, key, get(template, field));
    unset(template, field);
  }

  function relabel(finding: Finding): Finding {
    const origin = moved.find(({ key }) => finding.key.startsWith(`web.${key}`));
    return origin ? { ...finding, key: finding.key.replace(`web.${origin.key}`, `${KEY}.${origin.field}`) } : finding;
  }
  return { web, findings, relabel };
}

/** Returns the stack file's template with every value as the text that the user typed. */
function sourceIn(stackFile: string | undefined): unknown {
  if (!stackFile || !fs.existsSync(stackFile)) return undefined;
  const file: unknown = parse(fs.readFileSync(stackFile, "utf8"), {
    schema: "failsafe",
    merge: true,
    uniqueKeys: false,
    logLevel: "error",
  });
  return get(file, ["config", withPrefix("web"), "podTemplate"]) ?? get(file, "config.web.podTemplate");
}

/** Restores the text of a scalar that YAML has converted, such as 1.10 read as 1.1, from the unconverted `source`. */
function asTyped(value: unknown, source: unknown): unknown {
  if (Array.isArray(value)) return value.map((item, index) => asTyped(item, get(source, [index])));
  if (isMap(value)) return mapValues(value, (inner, name) => asTyped(inner, get(source, [name])));
  if (typeof value === "string" || value === null || typeof source !== "string") return value;
  return (["1.1", "1.2"] as const).some((version) => parse(source, { version }) === value) ? source : value;
}
