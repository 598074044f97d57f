// Turns the steps of a Pulumi preview into one change for each resource, rates their risks, and gives the verdict.
import { get } from "lodash";
import { Quoter } from "../../common/markdown";
import { FEATURES } from "../../features";
import { isRemoval, RISKS, rollsPods } from "../../stack/descriptions";
import type { Description, PreviewFacts, ResourceChange, Risk } from "../../stack/descriptions";
import { lastPodAtRisk, whyDown, type Health } from "../../stack/health/read";
import { readPods } from "../../stack/state/deployed";
import { asIfWithoutParents, nameOf, resourcesOf, STATEFUL_SET_ID, typeAndName } from "../../stack/state/resources";
import type { EngineStep, Preview } from "./events";
import { hiddenIfSecret, valuesOf } from "./values";

export type Verdict =
  | Risk
  | "no changes"
  | "the site is down"
  | "the site needs attention"
  | "backups overdue"
  | "not checked against the cluster"
  | "failed";

export const isAlarming = (verdict: Verdict): boolean =>
  verdict === "the site is down" || RISKS.slice(0, 3).some((risk) => risk === verdict);

/** Deleting or replacing one of these kinds destroys data. Only a project's own code declares the last three. */
const HOLDS_DATA = [
  "KubernetesCluster",
  "Namespace",
  "StatefulSet",
  "PersistentVolumeClaim",
  "Volume",
  "DatabaseCluster",
  "SpacesBucket",
];
const ACTIONS: Record<string, string | undefined> = {
  create: "create",
  update: "update",
  delete: "delete",
  replace: "replace",
  import: "import",
  "import-replacement": "replace",
  // Pulumi reports this step when the stack stops managing a resource and only reads it from then on.
  "read-replacement": "replace",
};

export interface Report {
  readonly facts: PreviewFacts;
  readonly descriptions: readonly Description[];
  /** The resource changes, highest risk first, after each feature has adjusted their titles, values and risks. */
  readonly changes: readonly ResourceChange[];
}

export function factsOf(preview: Preview, quote = new Quoter({})): PreviewFacts {
  const { failed, warnings, health, url } = preview;
  const steps = asIfWithoutParents(preview.steps).filter(({ op }) => op !== "refresh");
  const before = resourcesIn(steps, "old", url?.before);
  const after = resourcesIn(steps, "new", failed ? url?.before : url?.after);
  const [had, replicas = 0] = [before, after].map((side) => readPods(side)?.replicas);
  // If only one pod serves, the site is down while that pod restarts.
  const isAlone = (replicas === 1 && Boolean(had)) || stopsLastPod(replicas, health, true);
  const restartRisk = isAlone ? "takes the site down" : "restarts pods";

  // Pulumi reports a replacement as several steps. The last step that has an action represents the resource.
  const changes = new Map<string, ResourceChange>();
  for (const step of steps) {
    const [id, kind, name] = [typeAndName(step), kindOf(step), nameOf(step)];
    const protection = protectionChange(step);
    const action = ACTIONS[step.op] ?? (step.op === "same" ? protection : undefined);
    if (!action || kind === "Stack") continue;

    const fields = fieldsOf(step);
    const values = valuesOf(step, fields);
    if (protection) values.push({ field: "protect", from: protection !== "protect", to: protection === "protect" });
    const change = { id, kind, name, action, fields, values };
    const risk = protection === "unprotect" ? "destroys data" : riskOf(change, step, restartRisk, health);
    changes.set(step.urn, { ...change, risk });
  }
  return { ...preview.found, failed, warnings, before, after, changes: [...changes.values()], restartRisk, quote };
}

export function reportOn(preview: Preview, quote?: Quoter): Report {
  const facts = factsOf(preview, quote);
  const descriptions = FEATURES.flatMap((feature) => feature.describe?.(facts) ?? []);
  const amended = facts.changes.map((original) => {
    const change = descriptions.reduce<ResourceChange>(
      (sofar, one) => ({ ...sofar, title: one.titles?.[sofar.id] ?? sofar.title, ...one.amend?.(sofar) }),
      original,
    );
    // A feature can raise a change's risk, but never lower it.
    const risk = RISKS.find((one) => one === original.risk || one === change.risk) ?? change.risk;
    return { ...change, risk, values: change.values.map((value) => hiddenIfSecret(value, change.kind)) };
  });
  const order = (change: ResourceChange): string => `${RISKS.indexOf(change.risk)} ${change.kind} ${change.name}`;
  const changes = amended.sort((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }));
  return { facts, descriptions, changes };
}

/** Returns a preview's old or new inputs in the shape of Pulumi state, so that the code for the state can read them. */
function resourcesIn(steps: readonly EngineStep[], side: "old" | "new", url?: string): PreviewFacts["before"] {
  const all = steps.flatMap(({ urn, [side]: state }) =>
    state?.inputs ? { urn, inputs: state.inputs, outputs: {} } : [],
  );
  return resourcesOf(all, { url });
}

const kindOf = ({ type }: EngineStep): string =>
  type.startsWith("pulumi:providers:") ? "Provider" : type.slice(type.lastIndexOf(":") + 1);

function protectionChange({ old: before, new: after }: EngineStep): "protect" | "unprotect" | undefined {
  if (!before || !after || Boolean(before.protect) === Boolean(after.protect)) return undefined;
  return after.protect ? "protect" : "unprotect";
}

function fieldsOf({ op, detailedDiff, keys, diffs }: EngineStep): string[] {
  const isRelevant = (diffKind: string): boolean => op !== "replace" || diffKind.endsWith("replace");
  const detailed = Object.entries(detailedDiff ?? {}).filter(([, { diffKind }]) => isRelevant(diffKind));
  return (detailed.length > 0 ? detailed.map(([path]) => path) : (keys ?? diffs ?? [])).sort();
}

function riskOf(change: Omit<ResourceChange, "risk">, step: EngineStep, restartRisk: Risk, health?: Health): Risk {
  const { id, kind, action, fields } = change;
  if (isRemoval(change) && HOLDS_DATA.includes(kind)) return "destroys data";
  if (kind === "KubernetesNodePool" && isRemoval(change)) return restartRisk;
  if (action !== "update") return "safe";
  const hasNodes = kind === "KubernetesCluster" || kind === "KubernetesNodePool";
  if (hasNodes) return movesPods(fields, step) ? restartRisk : "safe";
  if (kind !== "StatefulSet") return "safe";

  const isOurs = id === STATEFUL_SET_ID;
  const replicasOf = (state: EngineStep["old"]): number => Number(get(state, "inputs.spec.replicas"));
  const hasFewerPods = replicasOf(step.new) < replicasOf(step.old);
  const retention: unknown = get(step.new, "inputs.spec.persistentVolumeClaimRetentionPolicy.whenScaled");
  if (hasFewerPods && retention === "Delete") return "destroys data";
  if (hasFewerPods && isOurs && replicasOf(step.new) === 0) return "takes the site down";
  if (hasFewerPods && isOurs && stopsLastPod(replicasOf(step.new), health, false)) return "takes the site down";
  if (rollsPods(change)) return isOurs ? restartRisk : "restarts pods";
  return hasFewerPods ? "restarts pods" : "safe";
}

export const stopsLastPod = (replicas: number, health: Health | undefined, rolls: boolean): boolean =>
  health !== undefined && lastPodAtRisk(health, replicas, rolls) !== undefined;

function movesPods(fields: readonly string[], step: EngineStep): boolean {
  const poolOf = (state: EngineStep["old"]): unknown => state?.inputs?.nodePool ?? state?.inputs;
  const mostNodes = (pool: unknown): number => Number(get(pool, "maxNodes") ?? get(pool, "nodeCount"));
  const [before, after] = [poolOf(step.old), poolOf(step.new)];

  const replacesNodes = fields.includes("version");
  const removesNodes = mostNodes(after) < mostNodes(before);
  const changesTaints = fields.some((field) => field.includes("taints"));
  const evictsPods = changesTaints && JSON.stringify(get(after, "taints") ?? []).includes("NoExecute");
  return replacesNodes || removesNodes || evictsPods;
}

export function verdictOf(preview: Preview): Verdict {
  const { failed, unreachable, lacksAccess, isDriftCheck, health, problems = [], overdue = [] } = preview;
  if (isDriftCheck && health && whyDown(health)) return "the site is down";
  if (failed) return "failed";
  const { changes, descriptions } = reportOn(preview);
  const risks = [...changes, ...descriptions].map(({ risk }) => risk);
  let gravest: Verdict =
    RISKS.find((risk) => risks.includes(risk)) ?? (overdue.length > 0 ? "backups overdue" : "no changes");
  if (isDriftCheck && problems.length > 0 && !isAlarming(gravest)) gravest = "the site needs attention";
  const isUnchecked = unreachable && (isDriftCheck || !lacksAccess);
  return isUnchecked && !isAlarming(gravest) ? "not checked against the cluster" : gravest;
}
