// Can the pools run the pods? If not, `pulumi up` would build a cluster and then wait out its time limit.
import { error, show, warning, type Finding } from "../findings";
import type { Rule } from "./parse";
import { mebibytes, millicores } from "./quantities";
import { nodeRange, poolsOf, type NamedPool, type Settings, type WebConfig } from "./schema";

type Taint = NamedPool["taints"][number];

const VOLUMES_PER_NODE = { documented: 15, olderDriver: 7 };
/** GiB of a node's memory that are left for pods, by the GiB that it has. */
const ALLOCATABLE: Readonly<Record<number, number>> = { 2: 1, 3: 1.66, 4: 2.5, 8: 6, 16: 13, 32: 28, 48: 43, 64: 58 };
const POOL_LABEL = "doks.digitalocean.com/node-pool";

function isSelected(pool: NamedPool, { nodeSelector }: WebConfig): boolean {
  const labels: Record<string, string> = {
    ...pool.labels,
    [POOL_LABEL]: pool.name,
    "node.kubernetes.io/instance-type": pool.size,
  };
  // Nodes carry more labels from Kubernetes and DigitalOcean than can be known here.
  const isSystemLabel = (key: string): boolean =>
    /(kubernetes\.io|digitalocean\.com|nvidia\.com|amd\.com)\/|^region$/.test(key);
  return Object.entries(nodeSelector).every(([key, value]) =>
    key in labels ? labels[key] === value : isSystemLabel(key),
  );
}

function blockingTaints({ taints }: NamedPool, tolerations: WebConfig["tolerations"]): Taint[] {
  const isTolerated = (taint: Taint): boolean =>
    tolerations.some(
      ({ key = taint.key, effect = taint.effect, operator, value = "" }) =>
        key === taint.key && effect === taint.effect && (operator === "Exists" || value === taint.value),
    );
  return taints.filter((taint) => taint.effect !== "PreferNoSchedule" && !isTolerated(taint));
}

/** Read from the size's slug. What the slug does not tell counts as no limit. */
function podsPerNode({ size }: NamedPool, { requests }: WebConfig["resources"]): number {
  const [, cores = Infinity, gigabytes = Infinity] = /(\d+)vcpu-(\d+)gb/.exec(size)?.map(Number) ?? [];
  const byMemory = ((ALLOCATABLE[gigabytes] ?? gigabytes) * 1024) / mebibytes(requests.memory);
  return Math.floor(Math.min(byMemory, (cores * 1000) / millicores(requests.cpu)));
}

function* placement({ cluster, web }: Settings): Iterable<Finding> {
  const pools = poolsOf(cluster);
  if (pools.every((pool) => blockingTaints(pool, []).length > 0)) {
    yield warning(
      "cluster.nodePool.taints",
      "every pool is tainted, so cluster DNS may not start. Add a pool without taints under cluster.nodePools.",
    );
  }
  const selected = pools.filter((pool) => isSelected(pool, web));
  if (selected.length === 0) {
    const names = pools.map(({ name }) => name).join(", ");
    yield error(
      "web.nodeSelector",
      `${show(web.nodeSelector)} matches no pool. Use a pool's labels, or ${POOL_LABEL} with one of: ${names}.`,
    );
    return;
  }
  const usable = selected.filter((pool) => blockingTaints(pool, web.tolerations).length === 0);
  if (usable.length === 0) {
    const tolerations = blockingTaints(selected[0], web.tolerations).map(
      ({ key, value, effect }) => `\n    - { key: "${key}", operator: Equal, value: "${value}", effect: ${effect} }`,
    );
    const paste = `Add this under doks-nginx:web:\n  tolerations:${tolerations.join("")}`;
    yield error("web.tolerations", `no pool can run the pods, because of ${selected[0].key}.taints. ${paste}`);
    return;
  }

  const room = (volumesPerNode: number): number =>
    usable.reduce(
      (sum, pool) => sum + nodeRange(pool).max * Math.min(volumesPerNode, podsPerNode(pool, web.resources)),
      0,
    );
  const { documented, olderDriver } = VOLUMES_PER_NODE;
  if (web.replicas > room(Infinity)) {
    const { cpu, memory } = web.resources.requests;
    const need = `${web.replicas} pods of ${cpu} CPU and ${memory} do not fit: the pools hold ${room(Infinity)}.`;
    yield error("web.replicas", `${need} Add nodes or a bigger pool, or lower web.resources.requests.`);
  } else if (web.replicas > room(documented)) {
    yield error(
      "web.replicas",
      `${web.replicas} volumes do not fit: a node takes ${documented}, so the pools hold ${room(documented)}. Add nodes.`,
    );
  } else if (web.replicas > room(olderDriver)) {
    yield warning(
      "web.replicas",
      `${web.replicas} puts more than ${olderDriver} volumes on a node, which older storage drivers refuse.`,
    );
  }
}

export const placementRules: readonly Rule[] = [
  { reads: /^cluster\.nodePools?\b(?!.*\.tags)|^web\.(nodeSelector|tolerations|replicas|resources)/, check: placement },
];
