// The provider takes whichever pool has its tag for the default one. During a resize, two pools have it.
import { z } from "zod";
import { listTags, tags, type DigitalOceanApi } from "../clients/digitalocean/api";

const DEFAULT_POOL_TAG = "terraform:default-node-pool";

const pool = z.object({
  id: z.string(),
  name: z.string(),
  size: z.string(),
  count: z.number(),
  tags,
  labels: z.record(z.string(), z.string()).nullish(),
  taints: z.array(z.object({ key: z.string(), value: z.string(), effect: z.string() })).nullish(),
  auto_scale: z.boolean().nullish(),
  min_nodes: z.number().nullish(),
  max_nodes: z.number().nullish(),
  gpu_partition_mode: z.string().nullish(),
  nodes: z
    .array(z.object({ status: z.object({ state: z.string() }) }))
    .nullish()
    .transform((nodes) => nodes ?? []),
});

export type LivePool = z.infer<typeof pool>;

export async function listDefaultPools(cloud: DigitalOceanApi, clusterId: string): Promise<LivePool[]> {
  const { kubernetes_cluster } = await cloud.call("GET", `kubernetes/clusters/${clusterId}`);
  const { node_pools } = z.object({ node_pools: z.array(pool) }).parse(kubernetes_cluster);
  return node_pools.filter(({ tags }) => tags.includes(DEFAULT_POOL_TAG));
}

/** With a size at its end, this is a tag that is attached to nothing, so no edit of the pool takes it away. */
export const resizedFrom = (clusterId: string): string => `doks-nginx:${clusterId}:resized-from:`;

/** Those that a resize has taken the cluster's default pool away from. */
export async function listFormerSizes(cloud: DigitalOceanApi, clusterId: string): Promise<string[]> {
  const start = resizedFrom(clusterId);
  const names = await listTags(cloud);
  return names.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
}
