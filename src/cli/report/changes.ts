// Turns the engine's steps into one row a resource, each with its risk.
import get from "lodash/get";
import type { Preview, Step } from "./events";

/** From the gravest down. */
const RISKS = ["destroys data", "restarts pods", "safe"] as const;
export type Risk = (typeof RISKS)[number];
export type Verdict = Risk | "no changes" | "backups overdue" | "not checked against the cluster" | "failed";

export interface Change {
  kind: string;
  name: string;
  action: string;
  fields: string[];
  risk: Risk;
}

const HOLDS_DATA = ["KubernetesCluster", "Namespace", "StatefulSet", "PersistentVolumeClaim"];
const ACTIONS: Record<string, string | undefined> = {
  create: "create",
  update: "update",
  delete: "delete",
  replace: "replace",
  import: "import",
  "import-replacement": "replace",
  // The stack lets go of a resource that it managed.
  "read-replacement": "replace",
};

export function changesOf(steps: Step[]): Change[] {
  const changes = new Map<string, Change>();
  for (const step of steps) {
    const kind = kindOf(step);
    const protection = protectionChange(step);
    const action = ACTIONS[step.op] ?? (step.op === "same" ? protection : undefined);
    if (!action || kind === "Stack") continue;
    const fields = protection ? [...fieldsOf(step), "protect"] : fieldsOf(step);
    const risk = protection === "unprotect" ? "destroys data" : riskOf(kind, action, fields, step);
    changes.set(step.urn, { kind, name: step.urn.split("::").slice(3).join("::"), action, fields, risk });
  }
  const order = (change: Change): string => `${RISKS.indexOf(change.risk)} ${change.kind} ${change.name}`;
  return [...changes.values()].sort((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }));
}

function kindOf({ type }: Step): string {
  return type.startsWith("pulumi:providers:") ? "Provider" : type.slice(type.lastIndexOf(":") + 1);
}

function protectionChange({ op, old: before, new: after }: Step): "protect" | "unprotect" | undefined {
  if (!before || !after || op === "refresh" || Boolean(before.protect) === Boolean(after.protect)) return undefined;
  return after.protect ? "protect" : "unprotect";
}

/** Of a replacement, only the fields that force it. */
function fieldsOf({ op, detailedDiff, keys, diffs }: Step): string[] {
  const detailed = Object.entries(detailedDiff ?? {}).filter(
    ([, { diffKind }]) => op !== "replace" || diffKind.endsWith("replace"),
  );
  return (detailed.length > 0 ? detailed.map(([path]) => path) : (keys ?? diffs ?? [])).sort();
}

function riskOf(kind: string, action: string, fields: string[], step: Step): Risk {
  if (action === "delete" || action === "replace") {
    if (HOLDS_DATA.includes(kind)) return "destroys data";
    return kind === "KubernetesNodePool" ? "restarts pods" : "safe";
  }
  if (action !== "update") return "safe";
  if (kind === "StatefulSet") return riskToPods(fields, step);
  if (kind === "KubernetesCluster" || kind === "KubernetesNodePool") return riskToNodes(fields, step);
  return "safe";
}

function riskToPods(fields: string[], step: Step): Risk {
  const replicasOf = (state: Step["old"]): number => Number(get(state, "inputs.spec.replicas"));
  if (replicasOf(step.new) < replicasOf(step.old)) {
    const retention: unknown = get(step.new, "inputs.spec.persistentVolumeClaimRetentionPolicy.whenScaled");
    return retention === "Delete" ? "destroys data" : "restarts pods";
  }
  const resumesStuckRollout = fields.length === 0;
  const changesPods = fields.some((field) => field === "spec" || field.startsWith("spec.template"));
  return changesPods || resumesStuckRollout ? "restarts pods" : "safe";
}

function riskToNodes(fields: string[], step: Step): Risk {
  const poolOf = (state: Step["old"]): unknown => state?.inputs?.nodePool ?? state?.inputs;
  const mostNodes = (pool: unknown): number => Number(get(pool, "maxNodes") ?? get(pool, "nodeCount"));
  const [before, after] = [poolOf(step.old), poolOf(step.new)];

  const replacesNodes = fields.includes("version");
  const removesNodes = mostNodes(after) < mostNodes(before);
  const changesTaints = fields.some((field) => field.includes("taints"));
  const evictsPods = changesTaints && JSON.stringify(get(after, "taints") ?? []).includes("NoExecute");
  return replacesNodes || removesNodes || evictsPods ? "restarts pods" : "safe";
}

export function verdictOf({ failed, unreachable, overdue = [] }: Preview, changes: Change[]): Verdict {
  const gravest = changes[0]?.risk ?? (overdue.length > 0 ? "backups overdue" : "no changes");
  if (failed) return "failed";
  return unreachable && gravest !== "destroys data" ? "not checked against the cluster" : gravest;
}
