// Turns the engine's steps into one row a resource, each with its risk.
import { get } from "lodash";
import { lastPodAtRisk, whyDown, type Health } from "../health/read";
import { kindOf, nameOf, type Preview, type Step } from "./events";
import { siteIn, type BeforeAndAfter } from "./site";
import { valuesOf, type Value } from "./values";

/** From the gravest down. Scripts match on these words, so none ever changes its meaning. */
const RISKS = [
  "destroys data",
  "takes the site down",
  "changes the address, and takes the old one down",
  "changes the address",
  "restarts pods",
  "safe",
] as const;
export type Risk = (typeof RISKS)[number];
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

export interface Change {
  readonly kind: string;
  readonly name: string;
  readonly action: string;
  /** The paths that the engine names. Of a replacement, only those that force it. */
  readonly fields: readonly string[];
  readonly values: readonly Value[];
  readonly risk: Risk;
}

/** The last three can only be a project's own. */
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
  // The stack lets go of a resource that it managed.
  "read-replacement": "replace",
};

export function changesOf(preview: Preview): Change[] {
  const site = siteIn(preview);
  const changes = new Map<string, Change>();
  for (const step of preview.steps) {
    const [kind, name] = [kindOf(step), nameOf(step)];
    const protection = protectionChange(step);
    const action = ACTIONS[step.op] ?? (step.op === "same" ? protection : undefined);
    if (!action || kind === "Stack") continue;

    const fields = fieldsOf(step);
    const values = valuesOf(step, fields);
    if (protection) values.push({ field: "protect", from: protection !== "protect", to: protection === "protect" });
    const change = { kind, name, action, fields, values };
    changes.set(step.urn, {
      ...change,
      risk: protection === "unprotect" ? "destroys data" : riskOf(change, step, site, preview.health),
    });
  }
  const order = (change: Change): string => `${RISKS.indexOf(change.risk)} ${change.kind} ${change.name}`;
  return [...changes.values()].sort((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }));
}

function protectionChange({ op, old: before, new: after }: Step): "protect" | "unprotect" | undefined {
  if (!before || !after || op === "refresh" || Boolean(before.protect) === Boolean(after.protect)) return undefined;
  return after.protect ? "protect" : "unprotect";
}

function fieldsOf({ op, detailedDiff, keys, diffs }: Step): string[] {
  const detailed = Object.entries(detailedDiff ?? {}).filter(
    ([, { diffKind }]) => op !== "replace" || diffKind.endsWith("replace"),
  );
  return (detailed.length > 0 ? detailed.map(([path]) => path) : (keys ?? diffs ?? [])).sort();
}

function riskOf(change: Omit<Change, "risk">, step: Step, site: BeforeAndAfter, health?: Health): Risk {
  const { kind, name, action, fields, values } = change;
  const goes = action === "delete" || action === "replace";
  if (goes && HOLDS_DATA.includes(kind)) return "destroys data";
  if (`${kind} ${name}` === "CronJob backup" && values.some(keepsFewer)) return "destroys data";
  if (`${kind} ${name}` === "Service public" && goes) return "takes the site down";
  if (kind === "DnsRecord" && action !== "create") return riskToAddress(site) ?? "safe";

  // With one pod that serves, there is no other to answer while it restarts.
  const isAlone = (site.after.replicas === 1 && Boolean(site.before.replicas)) || stopsLastPod(site, health, true);
  const isAnotherStatefulSet = kind === "StatefulSet" && name !== "web";
  const restart = isAlone && !isAnotherStatefulSet ? "takes the site down" : "restarts pods";
  if (kind === "KubernetesNodePool" && goes) return restart;
  if (`${kind} ${name}` === "ConfigMap settings" && action === "replace") return restart;
  if (action !== "update") return "safe";
  if (kind === "KubernetesCluster" || kind === "KubernetesNodePool") return movesPods(fields, step) ? restart : "safe";
  if (kind !== "StatefulSet") return "safe";

  const replicasOf = (state: Step["old"]): number => Number(get(state, "inputs.spec.replicas"));
  const hasFewerPods = replicasOf(step.new) < replicasOf(step.old);
  const retention: unknown = get(step.new, "inputs.spec.persistentVolumeClaimRetentionPolicy.whenScaled");
  if (hasFewerPods && retention === "Delete") return "destroys data";
  if (hasFewerPods && !isAnotherStatefulSet && replicasOf(step.new) === 0) return "takes the site down";
  if (hasFewerPods && !isAnotherStatefulSet && stopsLastPod(site, health, false)) return "takes the site down";
  if (rollsPods(fields)) return restart;
  return hasFewerPods ? "restarts pods" : "safe";
}

export const stopsLastPod = ({ after }: BeforeAndAfter, health: Health | undefined, rolls: boolean): boolean =>
  health !== undefined && lastPodAtRisk(health, after.replicas ?? 0, rolls) !== undefined;

/** For an update of the backup job. */
export const keepsFewer = ({ field, from, to }: Value): boolean => field === "keep" && Number(to) < Number(from);

/** For an update of a StatefulSet. One with no field resumes a rollout that was stuck. */
export const rollsPods = (fields: readonly string[]): boolean =>
  fields.length === 0 || fields.some((field) => field === "spec" || field.startsWith("spec.template"));

function movesPods(fields: readonly string[], step: Step): boolean {
  const poolOf = (state: Step["old"]): unknown => state?.inputs?.nodePool ?? state?.inputs;
  const mostNodes = (pool: unknown): number => Number(get(pool, "maxNodes") ?? get(pool, "nodeCount"));
  const [before, after] = [poolOf(step.old), poolOf(step.new)];

  const replacesNodes = fields.includes("version");
  const removesNodes = mostNodes(after) < mostNodes(before);
  const changesTaints = fields.some((field) => field.includes("taints"));
  const evictsPods = changesTaints && JSON.stringify(get(after, "taints") ?? []).includes("NoExecute");
  return replacesNodes || removesNodes || evictsPods;
}

/** The site's names that no longer lead to it. */
export const namesLost = ({ before, after }: BeforeAndAfter): string[] =>
  [before.hostname ?? [], before.aliases]
    .flat()
    .filter((name) => name !== after.hostname && !after.aliases.includes(name));

/** Where DigitalOcean hosts neither the certificate nor the records, no resource changes with the address. */
function riskToAddress(site: BeforeAndAfter): Risk | undefined {
  const { before, after } = site;
  if (!before.hasLoadBalancer) return undefined;
  if (!after.hasLoadBalancer) return "takes the site down";
  const lost = namesLost(site);
  // A bare address is redirected to HTTPS from now on, where no certificate is for it.
  const isOldOneLost = before.hostname ? lost.includes(before.hostname) : after.hostname !== undefined;
  if (isOldOneLost) return "changes the address, and takes the old one down";
  return before.hostname !== after.hostname || lost.length > 0 ? "changes the address" : undefined;
}

export function verdictOf(preview: Preview): Verdict {
  const { failed, unreachable, lacksAccess, isDriftCheck, health, problems = [], overdue = [] } = preview;
  if (isDriftCheck && health && whyDown(health)) return "the site is down";
  if (failed) return "failed";
  const risks = [...changesOf(preview).map(({ risk }) => risk), riskToAddress(siteIn(preview))];
  let gravest: Verdict =
    RISKS.find((risk) => risks.includes(risk)) ?? (overdue.length > 0 ? "backups overdue" : "no changes");
  if (isDriftCheck && problems.length > 0 && !isAlarming(gravest)) gravest = "the site needs attention";
  const isUnchecked = unreachable && (isDriftCheck || !lacksAccess);
  return isUnchecked && !isAlarming(gravest) ? "not checked against the cluster" : gravest;
}
