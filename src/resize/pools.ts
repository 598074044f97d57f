// DigitalOcean's side of a resize: the new pool is made, and the old ones are deleted.
import { pick, pickBy } from "lodash";
import type { LivePool } from "../clients/digitalocean/look-ups";
import type { Action, Step } from "../clients/steps";
import { resizedFrom } from "../cluster/default-pools";
import type { Resize } from "./plan";

const pathOf = ({ clusterId }: Resize, pool?: LivePool): string =>
  `kubernetes/clusters/${clusterId}/node_pools${pool ? `/${pool.id}` : ""}`;

function call(reason: string, method: string, path: string, body?: object): Step {
  return { reason, actions: [{ verb: "call", method, path, body }] };
}

/** A field that a request leaves out may be cleared. */
function settingsOf({ labels, taints, auto_scale, min_nodes, max_nodes, ...pool }: LivePool): object {
  // DigitalOcean sets those that start with k8s, and refuses them from anyone else.
  const tags = pool.tags.filter((tag) => !tag.startsWith("k8s"));
  return pickBy({ labels, taints, auto_scale, min_nodes, max_nodes, tags });
}

function rename(plan: Resize, pool: LivePool, name: string): Step {
  const body = { ...settingsOf(pool), name, count: pool.count };
  return call(`the pool ${pool.name} is not renamed`, "PUT", pathOf(plan, pool), body);
}

const isOld = ({ oldPools }: Resize, { id }: LivePool): boolean => oldPools.some((pool) => pool.id === id);
export const newPoolIn = (plan: Resize, pools: readonly LivePool[]): LivePool | undefined =>
  pools.find((pool) => pool.size === plan.size && !isOld(plan, pool));

/** The running name, since the stack file may have an edit of it that is not deployed yet. */
const finalName = ({ oldPools, newPool }: Resize): string =>
  (oldPools.at(0) ?? newPool)?.name.replace(/-old-[0-9a-f]{4}$/, "") ?? "";

/** The new pool gets the old one's name, so that a nodeSelector on that name keeps working. */
export function makeNewPool(
  plan: Resize,
  pools: readonly LivePool[],
  formerSizes: readonly string[],
): Step | undefined {
  const untagged = plan.oldPools.find(({ size }) => !formerSizes.includes(size));
  if (untagged) {
    return call("the old size has no tag yet", "POST", "tags", { name: resizedFrom(plan.clusterId) + untagged.size });
  }
  const name = finalName(plan);
  const nameHolder = pools.find((pool) => isOld(plan, pool) && pool.name === name);
  if (nameHolder) return rename(plan, nameHolder, `${name}-old-${nameHolder.id.slice(0, 4)}`);
  const newPool = newPoolIn(plan, pools);
  // On the way back from a resize that was cut short, this is the pool that had given up its name.
  if (newPool) return newPool.name === name ? undefined : rename(plan, newPool, name);

  const model = pools.find((pool) => isOld(plan, pool)) ?? plan.oldPools[0];
  const settings = { ...settingsOf(model), ...pickBy(pick(model, "gpu_partition_mode")) };
  const body = { ...settings, name, size: plan.size, count: plan.nodes };
  return call("the new pool is not there", "POST", pathOf(plan), body);
}

/** For when DigitalOcean has refused the new pool, as for an account at its Droplet limit. */
export function giveNameBack(plan: Resize, pools: readonly LivePool[]): Step | undefined {
  const name = finalName(plan);
  const former = pools.find(({ id }) => id === plan.oldPools.find((pool) => pool.name === name)?.id);
  return former && !pools.some((pool) => pool.name === name) ? rename(plan, former, name) : undefined;
}

export function deleteOldPools(plan: Resize, pools: readonly LivePool[]): Step | undefined {
  if (!pools.some((pool) => isOld(plan, pool))) return undefined;
  const actions = plan.oldPools.map((pool): Action => ({ verb: "call", method: "DELETE", path: pathOf(plan, pool) }));
  return { reason: "DigitalOcean is still deleting the old pool", actions };
}
