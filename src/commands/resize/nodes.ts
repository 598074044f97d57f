// The Kubernetes steps of a resize: wait until the new nodes are ready, and cordon and drain the old nodes.
import { max, min } from "lodash";
import type { LivePool } from "../../clients/digitalocean/look-ups";
import { hasCondition, NODE } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { patch, type Action } from "../../clients/steps";
import { isMovable, namespacedName, nodesOf, observe, podsOn } from "./observe";
import type { NextStep, Pod, Pools, ResizeContext, ResizeObservation } from "./observe";

const CORDON = "node.kubernetes.io/unschedulable";

export function setCordon(seen: ResizeObservation, pools: Pools, unschedulable: boolean): NextStep {
  const node = nodesOf(seen, pools).find(({ spec }) => spec.unschedulable !== unschedulable);
  return node && patch(NODE, node, { spec: { unschedulable } });
}

export function untilNodesAreReady(pool: LivePool | undefined, seen: ResizeObservation): NextStep {
  if (!pool) throw new Error("Someone has deleted the new pool.");
  const running = pool.nodes.filter(({ status }) => status.state === "running");
  if (running.length < pool.count) return { reason: `only ${running.length} of ${pool.count} new nodes are running` };
  const nodes = nodesOf(seen, [pool]);
  const areReady = nodes.length > 0 && nodes.every((node) => hasCondition(node, "Ready"));
  if (!areReady) return { reason: "the new nodes are not ready" };
  // The target pool is uncordoned, because an interrupted resize in the opposite direction may have cordoned it.
  return setCordon(seen, [pool], false);
}

/**
 * DigitalOcean drains a pool that it deletes, but eventually stops waiting for a PodDisruptionBudget. This drain never
 * overrides a budget. If the pods cannot start on the new nodes, the drain fails while the old nodes still exist.
 */
export async function drain(context: ResizeContext, oldPools: Pools, defaultPools: Pools): Promise<NextStep> {
  const seen = await observe(context);
  const isNew = createdSinceResize(seen, defaultPools);
  // A recreated pod that tolerates the cordon is not evicted, because it could return to an old node every time.
  const pods = podsOn(seen, oldPools).filter((pod) => isMovable(pod) && !(isNew(pod) && toleratesCordon(pod)));
  const siteIsNotReady = context.statefulSet && untilSiteIsReady(context.statefulSet, seen);
  // The drain's timeout restarts whenever a pod leaves the old nodes, because the pods may have to move one at a time.
  const progress = pods.length;
  if (pods.length === 0) {
    const homeless = seen.pods.find((pod) => isNew(pod) && !pod.spec.nodeName && pod.status.phase === "Pending");
    const step = siteIsNotReady ?? (homeless && { reason: `${namespacedName(homeless)} has no node`, about: homeless });
    return step && { ...step, progress };
  }

  const actions = pods.flatMap(({ metadata: { namespace = "", name, deletionTimestamp } }): Action[] =>
    deletionTimestamp ? [] : [{ verb: "evict", namespace, name }],
  );
  const names = pods.slice(0, 5).map(namespacedName).join(", ");
  const reason = `the old nodes still have ${names}; ${siteIsNotReady?.reason ?? "a disruption budget may hold them"}`;
  // Every round checks the cordon, because the autoscaler may have added a node to an old pool.
  return setCordon(seen, oldPools, true) ?? { reason, about: siteIsNotReady?.about, actions, progress };
}

const toleratesCordon = ({ spec: { tolerations = [] } }: Pod): boolean =>
  tolerations.some(({ key, effect }) => (!key || key === CORDON) && (!effect || effect === "NoSchedule"));

/** Returns a test for pods created since the newest pool's first node, which may be replacements for evicted pods. */
function createdSinceResize(seen: ResizeObservation, pools: Pools): (pod: Pod) => boolean {
  const firstNodeOf = (pool: Pools[number]): Date | undefined =>
    min(nodesOf(seen, [pool]).map(({ metadata }) => metadata.creationTimestamp));
  const began = max(pools.map(firstNodeOf));
  return ({ metadata }) => began !== undefined && metadata.creationTimestamp >= began;
}

function untilSiteIsReady(statefulSet: StatefulSetClient, seen: ResizeObservation): NextStep {
  const pods = statefulSet.ownPodsIn(seen.pods);
  const starting = pods.find(({ isReady }) => !isReady);
  if (!starting) return pods.length < seen.replicas ? { reason: "one of the site's pods is restarting" } : undefined;
  const about = seen.pods.find((pod) => statefulSet.owns(pod) && pod.metadata.name === starting.name);
  return { reason: `${starting.name} is not ready`, about };
}
