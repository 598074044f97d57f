// Pulumi versions differ on an import whose inputs do not match: some fail, some change the cluster. Here it is refused.
import { isDeepStrictEqual } from "node:util";
import { isMap } from "../config/fields";
import { nodeRange, type ClusterConfig } from "../config/schema";
import { error, warning, type Finding } from "../findings";
import { NOT_READ_BACK, PLACEHOLDER, STICKY } from "./args";
import type { ClusterState } from "./live";

/** The same for values that the provider cannot tell apart: absent and empty ones, and lists in another order. */
function essence(value: unknown): unknown {
  if (Array.isArray(value)) {
    const items = value.filter((item) => item !== PLACEHOLDER).map((item) => JSON.stringify(essence(item)));
    return items.length > 0 ? items.sort() : undefined;
  }
  if (!isMap(value)) return value || undefined;
  const entries = Object.entries(value).map(([key, item]): [string, unknown] => [key, essence(item)]);
  const set = entries.filter(([, item]) => item !== undefined).sort();
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

function asConfig(live: ClusterState, config: ClusterConfig): Record<string, unknown> {
  const pool = live.nodePool;
  const counts = pool?.autoScale
    ? { autoScale: true, minNodes: pool.minNodes, maxNodes: pool.maxNodes }
    : { nodeCount: pool?.actualNodeCount };
  const labels = Object.fromEntries(Object.entries(pool?.labels ?? {}).filter(([key]) => key !== PLACEHOLDER));
  const always = [
    "name",
    "region",
    "ha",
    "autoUpgrade",
    "surgeUpgrade",
    "isolatedWorkers",
    "controlPlaneFirewall",
    "clusterAutoscalerConfigurations",
  ] as const;
  const keys = [...always, ...STICKY.filter((key) => (key === "ssos" ? config.ssos.length > 0 : config[key]))];
  return {
    ...Object.fromEntries(keys.map((key) => [key, live[key]])),
    tags: live.tags?.filter((tag) => tag !== PLACEHOLDER),
    maintenancePolicy: {
      day: live.maintenancePolicy?.day,
      startTime: live.maintenancePolicy?.startTime?.padStart(5, "0"),
    },
    nodePool: {
      name: pool?.name,
      size: pool?.size,
      ...counts,
      labels,
      tags: pool?.tags,
      taints: pool?.taints,
      gpuPartitionMode: pool?.gpuPartitionMode || undefined,
    },
  };
}

export function* checkImport(config: ClusterConfig, name: string, live: ClusterState): Iterable<Finding> {
  const { min } = nodeRange(config.nodePool);
  const counts = config.nodePool.autoScale ? { minNodes: min } : { nodeCount: min };
  const wanted: Record<string, unknown> = { ...config, name, nodePool: { ...config.nodePool, ...counts } };
  const actual = asConfig(live, config);
  const differing = Object.keys(actual).filter((key) => !isDeepStrictEqual(essence(wanted[key]), essence(actual[key])));
  if (differing.length > 0) {
    const lines = differing.map((key) => `\n    ${key}: ${JSON.stringify(actual[key] ?? null)}`);
    const text = "the config differs from that cluster. Set these keys, import it, and make your changes afterwards:";
    yield error("cluster.importId", `${text}\n  doks-nginx:cluster:${lines.join("")}`);
  }
  const postponed = NOT_READ_BACK.filter((key) => config[key]);
  if (postponed.length > 0) {
    yield warning(
      "cluster.importId",
      `an import cannot set ${postponed.join(" or ")}. Run \`pulumi up\` again afterwards.`,
    );
  }
}
