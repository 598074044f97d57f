// The calls to DigitalOcean that make the new pool and delete the old one.
import pickBy from "lodash/pickBy";
import uniq from "lodash/uniq";
import { z } from "zod";
import { listDefaultPools, RESIZED_FROM, type LivePool } from "../../cluster/default-pools";
import type { DigitalOceanApi } from "../../runtime/digitalocean-api";
import { waitUntil } from "../terminal";
import { POOL_SECONDS } from "./nodes";
import type { Resize } from "./plan";

const pathOf = ({ cluster }: Resize, pool?: LivePool): string =>
  `kubernetes/clusters/${cluster.id}/node_pools${pool ? `/${pool.id}` : ""}`;

/** The new pool gets the old one's name, so that a nodeSelector on that name keeps working. Gives its id. */
export async function ensureNewPool(cloud: DigitalOceanApi, plan: Resize): Promise<string> {
  const { newPool, oldPools, size, nodes, after } = plan;
  const { name } = after.cluster.nodePool;
  const update = (pool: LivePool, changes: object): Promise<unknown> =>
    cloud.call("PUT", pathOf(plan, pool), { name: pool.name, count: pool.count, ...changes });

  const namesake = oldPools.find((pool) => pool.name === name);
  if (namesake) await update(namesake, { name: `${name.slice(0, 50)}-old-${namesake.id.slice(0, 4)}` });

  const [model] = oldPools;
  const tags = uniq([...model.tags, ...oldPools.map((pool) => RESIZED_FROM + pool.size)]).filter(
    // DigitalOcean sets those that start with k8s, and refuses them from anyone else.
    (tag) => !tag.startsWith("k8s") && tag !== RESIZED_FROM + size,
  );
  if (newPool) {
    // On the way back from a resize that was cut short, this is the pool that had given up its name.
    if (newPool.name !== name) await update(newPool, { name, tags });
    return newPool.id;
  }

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
