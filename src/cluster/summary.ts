// What a cluster's own outputs say: for the `applied` note, and for settings that the cluster does not follow.
import type { AppliedCluster, AppliedPool } from "../applied";
import type { ClusterConfig } from "../config/schema";
import { warning, type Finding } from "../findings";
import { PLACEHOLDER, STICKY } from "./args";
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
  const { id = "", name = "", version = "", region = "", ha = false, isolatedWorkers = false } = live;
  const { vpcUuid = "", workerSubnetUuid = "", clusterSubnet = "", serviceSubnet = "" } = live;
  return {
    ...{ id, name, version, region, ha, isolatedWorkers, vpcUuid, workerSubnetUuid, clusterSubnet, serviceSubnet },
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
  if (live.controlPlaneFirewall?.enabled && !config.controlPlaneFirewall) {
    yield warning(
      "cluster.controlPlaneFirewall",
      "is on, although the stack file does not have it. Set it to { enabled: false } to lift it.",
    );
  }
  if (live.version && !upgrading && compareWanted(config.version, live.version) > 0) {
    yield warning(
      "cluster.version",
      `the cluster runs ${live.version}. Run \`pulumi up\` again to upgrade it to ${config.version}.`,
    );
  }
}
