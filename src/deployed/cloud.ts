// Questions to the cloud, for where it can be ahead of the state.
import * as digitalocean from "@pulumi/digitalocean";
import { ifFound } from "../clients/errors";
import { refusal } from "../clients/pulumi/diagnostics";
import { lookUp } from "../clients/pulumi/look-up";
import { awaitOutputs } from "../clients/pulumi/sdk-internals";
import { cloudOf } from "../cluster/account";
import { listDefaultPools, listFormerSizes } from "../cluster/default-pools";
import { error } from "../common/findings";
import type { Config } from "../config";
import { clusterSettings, type ClusterSettings } from "./provider-outputs";

/** Reads the cluster as an import would, which tags its default pool. */
export async function readForImport(id: string): Promise<ClusterSettings> {
  const cluster = digitalocean.KubernetesCluster.get("imported", id);
  const settings = clusterSettings.safeParse(await awaitOutputs(cluster)).data;
  if (!settings) throw refusal(error("look-up-failed", "cluster.importId", `could not read the cluster ${id}.`));
  return settings;
}

export interface PoolSizes {
  /** Of the default pool. During a resize, there are two. A cluster that is gone has none. */
  readonly running: readonly string[];
  /** Those that a resize has left behind. */
  readonly former: readonly string[];
}

export async function readPoolSizes(config: Config, clusterId: string): Promise<PoolSizes> {
  const cloud = await cloudOf(config);
  const answers = Promise.all([ifFound(listDefaultPools(cloud, clusterId)), listFormerSizes(cloud, clusterId)]);
  const [pools = [], former] = await lookUp("cluster.nodePool.size", "the cluster's pools", answers);
  return { running: pools.map(({ size }) => size), former };
}
