// The cluster's side of a resize: the new nodes become ready, and the old ones are emptied.
import { listDefaultPools, type LivePool } from "../../cluster/default-pools";
import type { DigitalOceanApi } from "../../runtime/digitalocean-api";
import type { KubernetesApi } from "../../runtime/kubernetes-api";
import { hasCondition, POD, type ItemOf } from "../../runtime/kubernetes-kinds";
import { selectorOf } from "../../site/names";
import type { Workload } from "../../site/workload";
import { complaintAbout, NODE } from "../kinds";
import { waitUntil } from "../terminal";

type Pod = ItemOf<typeof POD>;
type Pools = readonly Pick<LivePool, "id">[];
interface Handover {
  readonly cluster: { readonly id: string; readonly kubernetes: KubernetesApi };
  readonly oldPools: Pools;
}

/** The provider waits as long for nodes to come or go. */
export const POOL_SECONDS = 30 * 60;

async function nodesOf(kubernetes: KubernetesApi, pools: Pools): Promise<ItemOf<typeof NODE>[]> {
  const nodes = await kubernetes.objects(NODE).list();
  return nodes.filter(({ metadata }) =>
    pools.some(({ id }) => id === metadata.labels["doks.digitalocean.com/node-pool-id"]),
  );
}

/** Less those that have ended. */
export async function podsOn(kubernetes: KubernetesApi, pools: Pools): Promise<Pod[]> {
  const [nodes, pods] = await Promise.all([nodesOf(kubernetes, pools), kubernetes.objects(POD).list()]);
  return pods.filter(
    ({ spec, status }) =>
      nodes.some(({ metadata }) => metadata.name === spec.nodeName) && !["Succeeded", "Failed"].includes(status.phase),
  );
}

/** False for a pod that belongs to its node, and goes with it. */
export const isMovable = ({ metadata }: Pod): boolean =>
  !metadata.ownerReferences.some(({ kind }) => kind === "DaemonSet" || kind === "Node");

async function setCordon(kubernetes: KubernetesApi, pools: Pools, unschedulable: boolean): Promise<void> {
  for (const { metadata, spec } of await nodesOf(kubernetes, pools)) {
    if (spec.unschedulable !== unschedulable) {
      await kubernetes.objects(NODE).patch(metadata.name, { spec: { unschedulable } });
    }
  }
}

export async function waitForNodes(cloud: DigitalOceanApi, { cluster }: Handover, poolId: string): Promise<void> {
  await waitUntil(POOL_SECONDS, async () => {
    const pool = (await listDefaultPools(cloud, cluster.id)).find(({ id }) => id === poolId);
    if (!pool) throw new Error("Someone has deleted the new pool.");
    const running = pool.nodes.filter(({ status }) => status.state === "running");
    if (running.length < pool.count) return `${running.length} of ${pool.count} new nodes run`;
    const nodes = await nodesOf(cluster.kubernetes, [pool]);
    return nodes.length > 0 && nodes.every((node) => hasCondition(node, "Ready"))
      ? undefined
      : "the new nodes are not ready";
  });
  // On the way back from a resize that was cut short, they are cordoned.
  await setCordon(cluster.kubernetes, [{ id: poolId }], false);
}

/**
 * DigitalOcean would drain a pool that it deletes, but at some point it stops waiting for a disruption budget.
 * This never does. If the pods cannot start on the new nodes, it fails, and the old nodes are still there.
 */
export async function drain(
  { cluster: { kubernetes }, oldPools }: Handover,
  site: Workload | undefined,
  seconds: number,
): Promise<void> {
  const podsToMove = async (): Promise<Pod[]> => (await podsOn(kubernetes, oldPools)).filter(isMovable);

  // Each pod has the whole time, since they may have to go one after the other.
  for (let left = (await podsToMove()).length; left > 0; left = (await podsToMove()).length) {
    await waitUntil(seconds, async () => {
      // The autoscaler may have added a node meanwhile.
      await setCordon(kubernetes, oldPools, true);
      const pods = await podsToMove();
      if (pods.length < left) return undefined;
      for (const { metadata } of pods.filter((pod) => !pod.metadata.deletionTimestamp)) {
        await kubernetes.evict(metadata.namespace, metadata.name);
      }
      const names = pods.slice(0, 5).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
      return `the old nodes still have ${names.join(", ")}; ${(await whySiteIsNotReady(site)) ?? "a disruption budget may hold them"}`;
    });
  }
  await waitUntil(seconds, () => whySiteIsNotReady(site));
}

/** A pod that only waits for a node with room is left out, since new nodes may be just what it needs. */
export async function whySiteIsBroken(site: Workload): Promise<string | undefined> {
  const pods = await site.kubernetes.objects(POD, site.namespace).list(selectorOf(site));
  const broken = pods.find((pod) => pod.spec.nodeName && !hasCondition(pod, "Ready"));
  return broken && `${broken.metadata.name} is not ready${await complaintAbout(site.kubernetes, broken)}`;
}

async function whySiteIsNotReady(site: Workload | undefined): Promise<string | undefined> {
  if (!site) return undefined;
  const [pods, statefulSet] = await Promise.all([site.pods(), site.statefulSet()]);
  const starting = pods.find(({ isReady }) => !isReady);
  if (!starting) {
    return pods.length < (statefulSet?.spec.replicas ?? 0) ? "one of the site's pods is restarting" : undefined;
  }
  const pod = await site.kubernetes.objects(POD, site.namespace).get(starting.name);
  return `${starting.name} is not ready${await complaintAbout(site.kubernetes, pod)}`;
}
