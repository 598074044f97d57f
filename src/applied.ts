// The output `applied` sums up the last `up`, for whoever reads it. Nothing here does. Its shape is released: keep it.
import * as pulumi from "@pulumi/pulumi";
import get from "lodash/get";
import type { Cluster } from "./cluster";
import type { ClusterConfig, Settings } from "./config/schema";
import type { Plan } from "./edits";
import { CLUSTER_ROWS } from "./edits/rows/cluster";
import { blockOf, PLACEHOLDER } from "./edits/rows/row";
import { settleAll } from "./runtime/sdk-internals";
import { isSet } from "./runtime/values";
import type { Web } from "./web";

const TEXTS = ["id", "name", "version", "region", "vpcUuid", "workerSubnetUuid", "clusterSubnet", "serviceSubnet"];
const HARD_TO_EMPTY = ["tags", "controlPlaneFirewall", "clusterAutoscalerConfigurations", "nodePool.labels"];
/** DigitalOcean keeps these when they are left out. */
const STICKY = Object.entries(CLUSTER_ROWS)
  .filter(([, { removal }]) => removal.does === "switch off" || removal.does === "nothing")
  .map(([key]) => blockOf(key))
  .filter((key) => key !== "version" && !HARD_TO_EMPTY.includes(key));

/** One output that waits for all its parts, so that a failed `up` records none of them. */
export function recordApplied(config: Settings, plan: Plan, cluster: Cluster, web: Web): pulumi.Output<object> {
  const { name, serviceName, namespace, replicas, storage, storageClass } = config.web;
  const ids = [...cluster.resources, ...web.resources].map(({ id }) => id);
  return pulumi
    .all(ids)
    .apply(async () => ({
      protect: config.protect,
      cluster: sumUpCluster(config.cluster, await settleAll(cluster.resource)),
      web: { name, serviceName, namespace, replicas, storage: plan.claims.idleSize ?? storage, storageClass },
    }));
}

function sumUpCluster(config: ClusterConfig, live: Record<string, unknown>): object {
  const pools = Object.entries(config.existing ? {} : config.nodePools);
  return {
    ...Object.fromEntries(TEXTS.map((key) => [key, live[key] ?? ""])),
    isolatedWorkers: live.isolatedWorkers ?? false,
    ha: live.ha ?? false,
    existing: config.existing ?? "",
    nodePool: sumUpPool(live.nodePool),
    nodePools: Object.fromEntries(pools.map(([name, pool]) => [name, sumUpPool(pool)])),
    given: STICKY.filter((key) => isSet(get(config, key))),
    empty: HARD_TO_EMPTY.filter((key) => !isSet(get(live, key))),
  };
}

function sumUpPool(pool: unknown): object {
  const labels = Object.keys(get(pool, "labels") ?? {}).filter((label) => label !== PLACEHOLDER);
  return {
    size: get(pool, "size") ?? "",
    gpuPartitionMode: get(pool, "gpuPartitionMode") ?? "",
    labels: labels.sort(),
  };
}
