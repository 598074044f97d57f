// Questions to the cloud, for where it can be ahead of the state.
import * as digitalocean from "@pulumi/digitalocean";
import { z } from "zod";
import { lookUp } from "../clients/digitalocean/look-up";
import { ifFound } from "../clients/errors";
import type { ClusterAccess } from "../clients/kubernetes/credentials";
import { awaitOutputs } from "../clients/pulumi/sdk-internals";
import { cloudOf } from "../cluster/account";
import { listDefaultPools, listFormerSizes } from "../cluster/default-pools";
import { findByName, readById } from "../cluster/look-ups";
import type { Config } from "../config";
import { clusterSettings, poolSettings, type ClusterSettings } from "./provider-outputs";

export interface LiveCluster {
  readonly version: string;
  readonly nodesInDefaultPool: number;
  readonly access: ClusterAccess;
}

const clusterAnswer = z.object({
  version: z.string(),
  nodePool: z.object({ actualNodeCount: z.number().nullish() }).nullish(),
  kubeConfigs: z.array(z.object({ host: z.string(), clusterCaCertificate: z.string(), token: z.string() })).min(1),
});

export async function readLiveCluster(id: string, name: string | undefined): Promise<LiveCluster> {
  const what = `the cluster ${name ?? id}`;
  const found = name && name !== id ? await lookUp("cluster", what, findByName(name)) : undefined;
  // By id only if need be, since that leaves an entry in the state until the next run.
  const answer =
    found?.id === id
      ? { ...found, nodePool: found.nodePools?.[0] }
      : await lookUp("cluster", what, awaitOutputs(readById("running", id)));
  const { version, nodePool, kubeConfigs } = clusterAnswer.parse(answer);
  const [{ host: server, clusterCaCertificate: certificateAuthority, token }] = kubeConfigs;
  return {
    version,
    nodesInDefaultPool: nodePool?.actualNodeCount ?? 0,
    access: { server, certificateAuthority, token },
  };
}

/** Reads the cluster as an import would, which tags its default pool. */
export async function readForImport(id: string): Promise<ClusterSettings> {
  const cluster = digitalocean.KubernetesCluster.get("imported", id);
  return clusterSettings.parse(await lookUp("cluster.importId", `the cluster ${id}`, awaitOutputs(cluster)));
}

export async function countNodes(clusterId: string, name: string, poolId: string): Promise<number> {
  const pool = digitalocean.KubernetesNodePool.get(`running ${name}`, poolId, { clusterId });
  const answer = await lookUp(`cluster.nodePools.${name}`, "the pool's nodes", awaitOutputs(pool));
  return poolSettings.parse(answer).actualNodeCount;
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
