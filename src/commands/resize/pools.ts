// The DigitalOcean steps of a resize: create the new node pool, and delete the old pools.
import { pick, pickBy } from "lodash";
import type { LivePool } from "../../clients/digitalocean/look-ups";
import { ignoring, NOT_FOUND } from "../../clients/errors";
import type { Action, ProcedureStep } from "../../clients/steps";
import { resizedFrom } from "../../stack/state/live-cluster";
import type { NextStep } from "./observe";
import type { Resize } from "./plan";

const pathOf = ({ clusterId }: Resize, pool?: LivePool): string =>
  `kubernetes/clusters/${clusterId}/node_pools${pool ? `/${pool.id}` : ""}`;

/** The request is never repeated: DigitalOcean may show its effect late, and a repeat could create two pools. */
function request({ cloud }: Resize, method: string, path: string, body?: object): Action {
  const run = (): Promise<unknown> => ignoring(method === "DELETE" ? [NOT_FOUND] : [], cloud.call(method, path, body));
  return { verb: "run", id: JSON.stringify([method, path, body]), isRepeatable: false, run };
}

/** Returns the settings that every request must repeat, because DigitalOcean may clear a field that is left out. */
function settingsOf({ labels, taints, auto_scale, min_nodes, max_nodes, ...pool }: LivePool): object {
  // DigitalOcean adds the tags that start with "k8s" itself, and refuses a request that contains them.
  const tags = pool.tags.filter((tag) => !tag.startsWith("k8s"));
  return pickBy({ labels, taints, auto_scale, min_nodes, max_nodes, tags });
}

function rename(plan: Resize, pool: LivePool, name: string): ProcedureStep {
  const body = { ...settingsOf(pool), name, count: pool.count };
  return { reason: `the pool ${pool.name} is not renamed`, actions: [request(plan, "PUT", pathOf(plan, pool), body)] };
}

const isOld = ({ oldPools }: Resize, { id }: LivePool): boolean => oldPools.some((pool) => pool.id === id);
export const newPoolIn = (plan: Resize, pools: readonly LivePool[]): LivePool | undefined =>
  pools.find((pool) => pool.size === plan.size && !isOld(plan, pool));

/** Returns the new pool's name. It comes from the live pool, because the stack file may have an undeployed rename. */
const finalName = ({ oldPools, newPool }: Resize): string =>
  (oldPools.at(0) ?? newPool)?.name.replace(/-old-[0-9a-f]{4}$/, "") ?? "";

/** The new pool takes over the old pool's name, so that a nodeSelector on that name keeps working. */
export function makeNewPool(plan: Resize, pools: readonly LivePool[], formerSizes: readonly string[]): NextStep {
  const untagged = plan.oldPools.find(({ size }) => !formerSizes.includes(size));
  if (untagged) {
    const tag = { name: resizedFrom(plan.clusterId) + untagged.size };
    return { reason: "the tag that records the old size is missing", actions: [request(plan, "POST", "tags", tag)] };
  }
  const name = finalName(plan);
  const nameHolder = pools.find((pool) => isOld(plan, pool) && pool.name === name);
  if (nameHolder) return rename(plan, nameHolder, `${name}-old-${nameHolder.id.slice(0, 4)}`);
  const newPool = newPoolIn(plan, pools);
  // If this run reverses an interrupted resize, the wanted pool still has its temporary "-old-" name.
  if (newPool) return newPool.name === name ? undefined : rename(plan, newPool, name);

  const model = pools.find((pool) => isOld(plan, pool)) ?? plan.oldPools[0];
  const settings = { ...settingsOf(model), ...pickBy(pick(model, "gpu_partition_mode")) };
  const body = { ...settings, name, size: plan.size, count: plan.nodes };
  return { reason: "the new pool does not exist yet", actions: [request(plan, "POST", pathOf(plan), body)] };
}

/** Restores the old pool's name after DigitalOcean has refused the new pool, for example at the Droplet limit. */
export function giveNameBack(plan: Resize, pools: readonly LivePool[]): NextStep {
  const name = finalName(plan);
  const former = pools.find(({ id }) => id === plan.oldPools.find((pool) => pool.name === name)?.id);
  return former && !pools.some((pool) => pool.name === name) ? rename(plan, former, name) : undefined;
}

export function deleteOldPools(plan: Resize, pools: readonly LivePool[]): NextStep {
  if (!pools.some((pool) => isOld(plan, pool))) return undefined;
  const actions = plan.oldPools.map((pool) => request(plan, "DELETE", pathOf(plan, pool)));
  return { reason: "DigitalOcean is still deleting the old pool", actions };
}
