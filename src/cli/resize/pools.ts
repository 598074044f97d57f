// The calls to DigitalOcean that make the new pool and delete the old one.
import pickBy from "lodash/pickBy";
import { z } from "zod";
import { listDefaultPools, noteFormerSize, type LivePool } from "../../cluster/default-pools";
import type { DigitalOceanApi } from "../../runtime/digitalocean-api";
import { waitUntil } from "../terminal";
import { POOL_SECONDS } from "./nodes";
import type { Resize } from "./plan";

const pathOf = ({ cluster }: Resize, pool?: LivePool): string =>
  `kubernetes/clusters/${cluster.id}/node_pools${pool ? `/${pool.id}` : ""}`;

/** The new pool gets the old one's name, so that a nodeSelector on that name keeps working. Gives its id. */
export async function ensureNewPool(cloud: DigitalOceanApi, plan: Resize): Promise<string> {
  const { cluster, newPool, oldPools, size, nodes } = plan;
  const [model] = oldPools;
  // The running name, since the stack file may have an edit of it that is not deployed yet.
  const name = model.name.replace(/-old-[0-9a-f]{4}$/, "");
  const update = (pool: LivePool, changes: object): Promise<unknown> =>
    cloud.call("PUT", pathOf(plan, pool), { name: pool.name, count: pool.count, ...changes });

  for (const pool of oldPools) await noteFormerSize(cloud, cluster.id, pool.size);
  const namesake = oldPools.find((pool) => pool.name === name);
  if (namesake) await update(namesake, { name: `${name}-old-${namesake.id.slice(0, 4)}` });
  if (newPool) {
    // On the way back from a resize that was cut short, this is the pool that had given up its name.
    if (newPool.name !== name) await update(newPool, { name });
    return newPool.id;
  }

  // DigitalOcean sets those that start with k8s, and refuses them from anyone else.
  const tags = model.tags.filter((tag) => !tag.startsWith("k8s"));
  const { labels, taints, auto_scale, min_nodes, max_nodes, gpu_partition_mode } = model;
  const settings = pickBy({ labels, taints, auto_scale, min_nodes, max_nodes, gpu_partition_mode });
  try {
    const { node_pool } = await cloud.call("POST", pathOf(plan), { ...settings, name, size, count: nodes, tags });
    return z.object({ id: z.string() }).parse(node_pool).id;
  } catch (failure) {
    // As for an account at its Droplet limit. If the pool was made after all, it has the name, and this fails too.
    if (namesake) await update(namesake, {}).catch(() => undefined);
    throw failure;
  }
}

export async function deletePools(cloud: DigitalOceanApi, plan: Resize): Promise<void> {
  for (const pool of plan.oldPools) await cloud.call("DELETE", pathOf(plan, pool));
  await waitUntil(POOL_SECONDS, async () => {
    const pools = await listDefaultPools(cloud, plan.cluster.id);
    return pools.length > 1 ? "DigitalOcean is still deleting the old pool" : undefined;
  });
}
