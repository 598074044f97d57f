// Lends the three kubelets to the cluster's pools. One that no pool needs is cordoned and tainted.
import type { core } from "@pulumi/kubernetes/types/output";
import { isEqual, mapValues, pickBy } from "lodash";
import type { Cluster, Pool } from "./cluster-models";
import { list, routeOf, send } from "./kubernetes";

const POOL_ID = "doks.digitalocean.com/node-pool-id";
const UNUSED = { key: "sandbox/unused", effect: "NoSchedule" };
/** What each node was last given. Between changes to its pool, kubectl's cordons and labels stay. */
const applied = new Map<string, object>();

export async function syncNodes(cluster: Cluster | undefined): Promise<void> {
  const nodes = await list<core.v1.Node>("/api/v1/nodes");
  const pools = cluster?.node_pools ?? [];
  const starting = pools.flatMap((pool) => pool.nodes);
  const owners = assign(nodes, pools);
  for (const [index, node] of nodes.entries()) await join(node, owners[index], cluster?.region);
  for (const node of starting) node.status.state = "running";
}

/** Deals the kubelets out in turn, and moves as few as it can. */
function assign(nodes: core.v1.Node[], pools: Pool[]): (Pool | undefined)[] {
  const seats = nodes.flatMap((_, round) => pools.filter((pool) => pool.count > round)).slice(0, nodes.length);
  const kept = nodes.map((node) => {
    const seat = seats.findIndex((pool) => pool.id === node.metadata.labels[POOL_ID]);
    return seat < 0 ? undefined : seats.splice(seat, 1)[0];
  });
  return kept.map((pool) => pool ?? seats.shift());
}

async function join(
  { metadata, spec }: core.v1.Node,
  pool: Pool | undefined,
  region: string | undefined,
): Promise<void> {
  const taints = pool ? (pool.taints ?? []) : [UNUSED];
  const labels = pool && {
    ...pool.labels,
    [POOL_ID]: pool.id,
    "doks.digitalocean.com/node-pool": pool.name,
    "node.kubernetes.io/instance-type": pool.size,
    "topology.kubernetes.io/region": region,
  };
  if (isEqual(applied.get(metadata.name), { labels, taints })) return;

  // As on DigitalOcean, a label that leaves the pool stays on the nodes that have it.
  const isNew = !pool || metadata.labels[POOL_ID] !== pool.id;
  const former = pickBy(metadata.labels, (_, key) => isNew && !/^(beta\.)?kubernetes\.io\//.test(key));
  const kubernetesTaints = (spec.taints ?? []).filter(({ key }) => key.startsWith("node.kubernetes.io/"));
  await send("PATCH", routeOf("nodes", metadata), {
    metadata: { labels: { ...mapValues(former, () => null), ...labels } },
    spec: { taints: [...kubernetesTaints, ...taints], ...(isNew && { unschedulable: !pool }) },
  });
  if (isNew) {
    const pods = await list<core.v1.Pod>(`/api/v1/pods?fieldSelector=spec.nodeName=${metadata.name}`);
    for (const pod of pods) await send("DELETE", routeOf("pods", pod.metadata));
  }
  applied.set(metadata.name, { labels, taints });
}
