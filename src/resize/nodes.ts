// The cluster's side of a resize: the new nodes become ready, and the old ones are emptied.
import { hasCondition, NODE } from "../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { patch, type Action, type Step } from "../clients/steps";
import type { LivePool } from "../cluster/default-pools";
import { fullNameOf, isMovable, nodesOf, podsOn, type Observed, type Pools } from "./observe";

function setCordon(seen: Observed, pools: Pools, unschedulable: boolean): Step | undefined {
  const node = nodesOf(seen, pools).find(({ spec }) => spec.unschedulable !== unschedulable);
  return node && patch(NODE, node, { spec: { unschedulable } });
}

export function untilNodesAreReady(pool: LivePool | undefined, seen: Observed): Step | undefined {
  if (!pool) throw new Error("Someone has deleted the new pool.");
  const running = pool.nodes.filter(({ status }) => status.state === "running");
  if (running.length < pool.count) return { reason: `${running.length} of ${pool.count} new nodes run` };
  const nodes = nodesOf(seen, [pool]);
  if (nodes.length === 0 || !nodes.every((node) => hasCondition(node, "Ready"))) {
    return { reason: "the new nodes are not ready" };
  }
  // On the way back from a resize that was cut short, they are cordoned.
  return setCordon(seen, [pool], false);
}

/**
 * DigitalOcean would drain a pool that it deletes, but at some point it stops waiting for a disruption budget.
 * This never does. If the pods cannot start on the new nodes, it fails, and the old nodes are still there.
 */
export function drain(oldPools: Pools, statefulSet: StatefulSetClient | undefined, seen: Observed): Step | undefined {
  const pods = podsOn(seen, oldPools).filter(isMovable);
  const siteIsNotReady = statefulSet && untilSiteIsReady(statefulSet, seen);
  // Each pod has the whole time, since they may have to go one after the other.
  const progress = pods.length;
  if (pods.length === 0) return siteIsNotReady && { ...siteIsNotReady, progress };

  const actions = pods.flatMap(({ metadata: { namespace = "", name, deletionTimestamp } }): Action[] =>
    deletionTimestamp ? [] : [{ verb: "evict", namespace, name }],
  );
  const names = pods.slice(0, 5).map(fullNameOf).join(", ");
  const reason = `the old nodes still have ${names}; ${siteIsNotReady?.reason ?? "a disruption budget may hold them"}`;
  // Each time, since the autoscaler may have added a node meanwhile.
  return setCordon(seen, oldPools, true) ?? { reason, about: siteIsNotReady?.about, actions, progress };
}

function untilSiteIsReady(statefulSet: StatefulSetClient, seen: Observed): Step | undefined {
  const pods = statefulSet.ownPodsIn(seen.pods);
  const starting = pods.find(({ isReady }) => !isReady);
  if (!starting) return pods.length < seen.replicas ? { reason: "one of the site's pods is restarting" } : undefined;
  const about = seen.pods.find((pod) => statefulSet.owns(pod) && pod.metadata.name === starting.name);
  return { reason: `${starting.name} is not ready`, about };
}
