// Turns the engine's steps into one row a resource, each with its risk.
import { get } from "lodash";
import type { Preview, Step } from "./events";

/** From the gravest down. */
const RISKS = ["destroys data", "restarts pods", "safe"] as const;
export type Risk = (typeof RISKS)[number];
export type Verdict = Risk | "no changes" | "not checked against the cluster" | "failed";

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
    const protection = step.old && step.new && !step.old.protect !== !step.new.protect && step.op !== "refresh";
    const action =
      ACTIONS[step.op] ??
      (protection && step.op === "same" ? (step.new?.protect ? "protect" : "unprotect") : undefined);
    if (!action || step.type === "pulumi:pulumi:Stack") continue;
    const kind = step.type.startsWith("pulumi:providers:")
      ? "Provider"
      : step.type.slice(step.type.lastIndexOf(":") + 1);
    const fields = [...fieldsOf(step), ...(protection ? ["protect"] : [])];
    const risk = protection && step.old?.protect ? "destroys data" : riskOf(kind, action, fields, step);
    changes.set(step.urn, { kind, name: step.urn.split("::").slice(3).join("::"), action, fields, risk });
  }
  const order = (change: Change): string => `${RISKS.indexOf(change.risk)} ${change.kind} ${change.name}`;
  return [...changes.values()].sort((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }));
}

/** Of a replacement, only the fields that force it. */
function fieldsOf({ op, detailedDiff, keys, diffs }: Step): string[] {
  const detailed = Object.entries(detailedDiff ?? {}).filter(
    ([, { diffKind }]) => op !== "replace" || diffKind.endsWith("replace"),
  );
  return (detailed.length > 0 ? detailed.map(([path]) => path) : (keys ?? diffs ?? [])).sort();
}

function riskOf(kind: string, action: string, fields: string[], step: Step): Risk {
  const goes = action === "delete" || action === "replace";
  const touches = (pattern: RegExp): boolean => action === "update" && fields.some((field) => pattern.test(field));
  if (goes && HOLDS_DATA.includes(kind)) return "destroys data";
  if (kind === "StatefulSet") {
    const [before, after] = [step.old, step.new].map((state) => Number(get(state, "inputs.spec.replicas")));
    if (after < before && get(step.new, "inputs.spec.persistentVolumeClaimRetentionPolicy.whenScaled") === "Delete") {
      return "destroys data";
    }
    // An update of no field resumes a rollout that is stuck.
    const resumes = action === "update" && fields.length === 0;
    return touches(/^spec(\.template|$)/) || after < before || resumes ? "restarts pods" : "safe";
  }
  if (kind !== "KubernetesCluster" && kind !== "KubernetesNodePool") return "safe";
  // An upgrade replaces every node. Fewer nodes, or a taint that evicts, move pods too.
  const pool = (state: Step["old"]): unknown => state?.inputs?.nodePool ?? state?.inputs;
  const most = (state: Step["old"]): number => Number(get(pool(state), "maxNodes") ?? get(pool(state), "nodeCount"));
  const evicts = touches(/taints/) && JSON.stringify(get(pool(step.new), "taints") ?? []).includes("NoExecute");
  return goes || touches(/^version$/) || most(step.new) < most(step.old) || evicts ? "restarts pods" : "safe";
}

export function verdictOf({ failed, unreachable }: Preview, changes: Change[]): Verdict {
  const gravest = changes[0]?.risk ?? "no changes";
  if (failed) return "failed";
  return unreachable && gravest !== "destroys data" ? "not checked against the cluster" : gravest;
}
