// Lends the kubelets to the cluster's pools, and starts more as they are needed. One that no pool needs is cordoned.
import fs from "node:fs";
import type { core } from "@pulumi/kubernetes/types/output";
import execa from "execa";
import { isEqual, mapValues, pickBy } from "lodash";
import type { Cluster, Pool } from "./cluster-models";
import { inSandbox, list, routeOf, send } from "./kubernetes";
import { syncSystemPods } from "./system-pods";

const POOL_ID = "doks.digitalocean.com/node-pool-id";
const MOST_KUBELETS = 6;
/** How long a disruption budget can hold a drain up. */
const DRAIN_MINUTES = 15;
const UNUSED = { key: "sandbox/unused", effect: "NoSchedule" };
/** What each node was last given. Between changes to its pool, kubectl's cordons and labels stay. */
const applied = new Map<string, object>();

/** When each pool was deleted. It stays in the API until its nodes are empty. */
const drainingSince = new Map<string, number>();
let kubelets = 3;

export function startDraining({ id }: Pool): void {
  if (!drainingSince.has(id)) drainingSince.set(id, Date.now());
}

export async function syncNodes(cluster: Cluster | undefined): Promise<void> {
  const pools = cluster?.node_pools ?? [];
  const starting = pools.flatMap((pool) => pool.nodes);
  while (kubelets < Math.min(starting.length, MOST_KUBELETS)) startKubelet(++kubelets);

  const nodes = await list<core.v1.Node>("/api/v1/nodes");
  const isReady = ({ spec }: core.v1.Node) => !spec.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready");
  if (nodes.filter(isReady).length < kubelets) return;
  const owners = assign(nodes, pools);
  for (const [index, node] of nodes.entries()) await join(node, owners[index], cluster?.region);
  await syncSystemPods(nodes, owners);
  for (const node of starting) node.status.state = "running";

  for (const pool of pools.filter(({ id }) => drainingSince.has(id))) {
    for (const node of pool.nodes) node.status.state = "draining";
    const isEmpty = await drain(nodes.filter((_, index) => owners[index] === pool));
    const isOutOfPatience = Date.now() - (drainingSince.get(pool.id) ?? 0) > DRAIN_MINUTES * 60_000;
    if (cluster && (isEmpty || isOutOfPatience)) {
      cluster.node_pools = cluster.node_pools.filter((other) => other !== pool);
    }
  }
}

function startKubelet(number: number): void {
  const script = inSandbox("project/test/sandbox/shell/node.sh");
  const log = fs.openSync(inSandbox("logs", `node${number}.log`), "w");
  void execa("unshare", ["--mount", "--propagation=slave", "--uts", script, String(number)], {
    stdio: ["ignore", log, log],
    reject: false,
  });
}

/** By eviction, which a disruption budget can refuse. Tells whether the nodes are empty. */
async function drain(nodes: core.v1.Node[]): Promise<boolean> {
  for (const { metadata } of nodes) await send("PATCH", routeOf("nodes", metadata), { spec: { unschedulable: true } });
  const pods = (await list<core.v1.Pod>("/api/v1/pods")).filter(
    ({ metadata, spec }) =>
      nodes.some((node) => node.metadata.name === spec.nodeName) &&
      !["DaemonSet", "Node"].includes(metadata.ownerReferences?.[0].kind),
  );
  for (const { metadata } of pods) {
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: metadata.name } };
    await send("POST", `${routeOf("pods", metadata)}/eviction`, eviction).catch(() => undefined);
  }
  return pods.length === 0;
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
