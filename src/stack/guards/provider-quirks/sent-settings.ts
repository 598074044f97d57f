// Adjusts the cluster's settings before they are sent, to work around two faults of DigitalOcean's provider.
import { clamp, cloneDeep, get, set } from "lodash";
import { error, warning, type Finding } from "../../../common/findings";
import { isSet } from "../../../common/values";
import { nodeRange, withCounts, type ClusterConfig, type PoolConfig } from "../../config/schema";
import type { Deployed, DeployedPool } from "../../state/deployed";
import { defaultPoolsOf } from "../../state/live-cluster";
import { areEquivalent, isEnabled } from "../../state/provider-outputs";
import type { TargetCluster } from "../../state/target-cluster";
import { CLUSTER_ROWS, TOGGLES } from "../rows/cluster";
import { DEFAULT_POOL_ROWS, EXTRA_POOL_ROWS } from "../rows/pools";
import { blockOf, type SwitchOff } from "../rows/row";
import { clusterSections, differencesIn, type ConfigSection } from "../rows/sections";

/** Returns the cluster config with explicit values for removed keys, whose removal the provider would ignore. */
export function withExplicitRemovals(
  config: ClusterConfig,
  deployed: Deployed,
): { cluster: ClusterConfig; findings: Finding[] } {
  const cluster = cloneDeep(config);
  clusterSections(cluster, deployed).forEach(fillEmptied);

  const findings = [...keptValues(config, deployed)];
  for (const [name, removal] of TOGGLES) {
    const value = isSet(get(config, name)) ? undefined : switchOffValue(name, removal, deployed);
    if (value === undefined) continue;
    set(cluster, name, value);

    const { exposes, conflictsWith } = removal;
    if (exposes && isEnabled(deployed.cluster?.settings[name])) {
      const text = `leaving the key out switches it off, so ${exposes}.`;
      findings.push(warning("switched-off", `cluster.${name}`, text));
    }
    if (conflictsWith && isSet(get(config, conflictsWith))) {
      const text = `this key cannot replace cluster.${name} in one step. First deploy with neither.`;
      findings.push(error("two-steps", `cluster.${conflictsWith}`, text));
    }
  }
  return { cluster, findings };
}

/** Sets a default or a placeholder in `wanted` for each emptied key, unless the deployed value is already empty. */
function fillEmptied({ rows, wanted, deployed }: ConfigSection): void {
  for (const [key, { removal }] of Object.entries(rows)) {
    const block = blockOf(key);
    if (isSet(get(wanted, block))) continue;
    const isDeployed = isSet(get(deployed, block));
    if (removal.does === "reset" && isDeployed) set(wanted, block, removal.value);
    if (removal.does === "leave a placeholder" && (isDeployed || !deployed)) set(wanted, block, removal.value);
  }
}

/** Returns the value that resets a removed option, such as routingAgent, or undefined if nothing needs to be sent. */
function switchOffValue(name: string, removal: SwitchOff, { cluster, togglesSwitchedOff }: Deployed): unknown {
  // Skip an option that an earlier run disabled. If its input is on again, a refresh has copied in a manual change.
  if (!cluster || !isSet(cluster.inputs[name]) || togglesSwitchedOff.includes(name)) return undefined;
  const value = removal.value(cluster.settings.version);
  return areEquivalent(cluster.inputs[name], value) ? undefined : value;
}

function* keptValues(config: ClusterConfig, deployed: Deployed): Iterable<Finding> {
  for (const [key, { removal }] of Object.entries(CLUSTER_ROWS)) {
    const sent: unknown = get(deployed.cluster?.inputs, key);
    if (removal.does === "nothing" && isSet(sent) && !isSet(get(config, key))) {
      const text = `the cluster keeps ${String(sent)}. Leaving the key out applies only to a new cluster.`;
      yield warning("new-cluster-only", `cluster.${key}`, text);
    }
  }
}

/**
 * Sets `nodeCount` to the live node count in each autoscaled pool that this run updates. Otherwise the provider would
 * send the count from the state with the update, and undo what the autoscaler has done since.
 */
export async function withLiveCounts(
  config: ClusterConfig,
  deployed: Deployed,
  target: TargetCluster,
): Promise<ClusterConfig> {
  const cluster = cloneDeep(config);

  const settings = deployed.cluster?.settings.nodePool;
  const lastUpdateFailed = deployed.cluster?.lastUpdateFailed ?? false;
  if (settings && wouldSendStaleCount(DEFAULT_POOL_ROWS, cluster.nodePool, { settings, lastUpdateFailed })) {
    keepCount(cluster.nodePool, defaultPoolsOf(await target.readLive()).at(-1)?.count);
  }
  for (const [name, wanted] of Object.entries(cluster.nodePools)) {
    const pool = deployed.pools.get(name);
    if (pool && wouldSendStaleCount(EXTRA_POOL_ROWS, wanted, pool)) {
      keepCount(wanted, (await target.readLive()).node_pools.find(({ id }) => id === pool.settings.id)?.count);
    }
  }
  return cluster;
}

function wouldSendStaleCount(rows: ConfigSection["rows"], wanted: PoolConfig, pool: DeployedPool): boolean {
  const { nodeCount } = pool.settings;
  if (!wanted.autoScale || nodeCount === 0) return false;
  const section = { at: "pool", rows, wanted: { ...withCounts(wanted), nodeCount }, deployed: pool.settings };
  return pool.lastUpdateFailed || [...differencesIn(section)].length > 0;
}

function keepCount(pool: PoolConfig, liveCount = 0): void {
  const { min, max } = nodeRange(pool);
  pool.nodeCount = clamp(liveCount, min, max);
}
