// What a cluster's own outputs say: for the `applied` note, and for settings that the cluster does not follow.
import type { AppliedCluster, AppliedPool } from "../applied";
import { poolsOf, type ClusterConfig } from "../config/schema";
import { DRIFT, warning, type Finding } from "../findings";
import { PLACEHOLDER, STICKY, SWITCHES } from "./args";
import type { ClusterState } from "./live";
import { compareWanted } from "./version";

interface PoolState {
  readonly size?: string;
  readonly gpuPartitionMode?: string;
  readonly labels?: Record<string, string>;
}

function summarizePool({ size = "", gpuPartitionMode, labels }: PoolState = {}): AppliedPool {
  return {
    size,
    gpuPartitionMode: gpuPartitionMode ?? "",
    labels: Object.keys(labels ?? {})
      .filter((key) => key !== PLACEHOLDER)
      .sort(),
  };
}

export function summarize(live: ClusterState, config: ClusterConfig, pools: Record<string, PoolState>): AppliedCluster {
  const isSet = (value: object | string | undefined): boolean => Object.keys(value ?? {}).length > 0;
  const { tags, controlPlaneFirewall, clusterAutoscalerConfigurations } = live;
  const hardToEmpty = {
    tags,
    controlPlaneFirewall,
    clusterAutoscalerConfigurations,
    "nodePool.labels": live.nodePool?.labels,
  };
  return {
    id: live.id ?? "",
    name: live.name ?? "",
    version: live.version ?? "",
    region: live.region ?? "",
    vpcUuid: live.vpcUuid ?? "",
    workerSubnetUuid: live.workerSubnetUuid ?? "",
    clusterSubnet: live.clusterSubnet ?? "",
    serviceSubnet: live.serviceSubnet ?? "",
    isolatedWorkers: live.isolatedWorkers ?? false,
    ha: live.ha ?? false,
    existing: config.existing ?? "",
    nodePool: summarizePool(live.nodePool),
    nodePools: Object.fromEntries(Object.entries(pools).map(([name, pool]) => [name, summarizePool(pool)])),
    given: STICKY.filter((key) => isSet(config[key])),
    empty: Object.entries(hardToEmpty).flatMap(([key, value]) => (isSet(value) ? [] : [key])),
  };
}

/** What `ignoreChanges` and the provider would otherwise pass over in silence. */
export function* unfollowed(live: ClusterState, config: ClusterConfig, upgrading: boolean): Iterable<Finding> {
  if (live.ha && !config.ha) {
    yield warning(
      "cluster.ha",
      "DigitalOcean cannot switch this off, so it stays on and billed. false applies only to a new cluster.",
    );
  }
  if (live.surgeUpgrade && !config.surgeUpgrade) {
    yield warning(
      "cluster.surgeUpgrade",
      "the provider cannot switch this off, so it stays on. false applies only to a new cluster.",
    );
  }
  // DigitalOcean switches some add-ons on by itself.
  const hasGpus = poolsOf(config).some(({ size }) => size.startsWith("gpu"));
  const isAutomatic = (key: string): boolean => key === "corednsAutoscaler" || (hasGpus && /Gpu|rdma/.test(key));
  for (const key of [...SWITCHES, "controlPlaneFirewall", "ssos"] as const) {
    const [actual, wanted] = [[live[key]].flat()[0], [config[key]].flat()[0]];
    if (actual?.enabled && !wanted && !isAutomatic(key)) {
      yield warning(
        `cluster.${key}`,
        `${DRIFT}: it is on, and leaving the key out does not undo that. Set its \`enabled\` to false, or to true to keep it.`,
      );
    }
  }
  if (live.version && !upgrading && compareWanted(config.version, live.version) > 0) {
    yield warning(
      "cluster.version",
      `the cluster runs ${live.version}. Run \`pulumi up\` again to upgrade it to ${config.version}.`,
    );
  }
}
