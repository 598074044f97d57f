// Finds what would make a resize fail halfway, so that the plan can refuse it before any node is created.
import { omit } from "lodash";
import type { DigitalOceanApi } from "../../clients/digitalocean/client";
import { readDropletLimit } from "../../clients/digitalocean/look-ups";
import { FORBIDDEN, ignoring } from "../../clients/errors";
import type { LabelSelector } from "../../clients/kubernetes/kinds";
import { isMovable, namespacedName, nodesOf, podsOn, type Pod, type Pools, type ResizeObservation } from "./observe";

type Labels = Readonly<Record<string, string | undefined>>;

const SIZE_LABELS = ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];
const OF_ONE_NODE = ["kubernetes.io/hostname", "doks.digitalocean.com/node-id", "doks.digitalocean.com/node-pool-id"];

function matches(labels: Labels, { matchLabels = {}, matchExpressions = [] }: LabelSelector): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const value = labels[key];
      if (operator === "Exists") return value !== undefined;
      if (operator === "DoesNotExist") return value === undefined;
      if (operator === "In" || operator === "NotIn") return values.some((one) => one === value) === (operator === "In");
      return operator === "Gt" ? Number(value) > Number(values[0]) : Number(value) < Number(values[0]);
    })
  );
}

function selects({ spec }: Pod, labels: Labels): boolean {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return matches(labels, { matchLabels: spec.nodeSelector }) && (terms?.some((term) => matches(labels, term)) ?? true);
}

/** Explains each node selector and each PodDisruptionBudget that would keep a pod from moving to the new pool. */
export function* blockersOf(seen: ResizeObservation, oldPools: Pools, size: string): Iterable<string> {
  const oldNodes = nodesOf(seen, oldPools);
  // The new nodes' labels are predicted from an old node, which may still have a label that was removed from its pool.
  // A pod that selects such a label passes this check, and makes the drain fail later.
  const newLabels = {
    ...omit(oldNodes.at(0)?.metadata.labels, OF_ONE_NODE),
    ...Object.fromEntries(SIZE_LABELS.map((key) => [key, size])),
  };
  const otherLabels = seen.nodes.filter((node) => !oldNodes.includes(node)).map(({ metadata }) => metadata.labels);
  const pods = podsOn(seen, oldPools).filter(isMovable);

  for (const pod of pods.filter(({ metadata }) => metadata.ownerReferences.length > 0)) {
    if ([newLabels, ...otherLabels].some((labels) => selects(pod, labels))) continue;
    yield `The pod ${namespacedName(pod)} selects only the old nodes, so it could not be scheduled. Change its nodeSelector or affinity first.`;
  }
  for (const budget of seen.budgets) {
    const { metadata, spec, status } = budget;
    const inNamespace = pods.filter((pod) => pod.metadata.namespace === metadata.namespace);
    const held = inNamespace.find((pod) => spec.selector && matches(pod.metadata.labels, spec.selector));
    if (!held || status.disruptionsAllowed > 0 || status.currentHealthy === 0) continue;
    yield `The PodDisruptionBudget ${namespacedName(budget)} allows no eviction, so ${namespacedName(held)} could not move. Add a ready replica, or loosen the budget.`;
  }
}

/** Throws if the resize would exceed the account's Droplet limit. Passes if the token may not read that limit. */
export async function checkDropletLimit(cloud: DigitalOceanApi, needed: number): Promise<void> {
  const limit = await ignoring([FORBIDDEN], readDropletLimit(cloud));
  if (limit === undefined || needed <= limit) return;
  const fix =
    "Ask DigitalOcean for a higher limit in your team's settings, or first lower the pool's maxNodes or nodeCount.";
  throw new Error(`With both pools, the resize needs ${needed} Droplets, and the account may have ${limit}. ${fix}`);
}
