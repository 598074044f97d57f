// Checks a new size against the account, the stack file and the running pods, before anything changes.
import { cloneDeep, differenceBy, set, sumBy } from "lodash";
import type { DigitalOceanApi } from "../../clients/digitalocean/client";
import { listSizes, type LivePool, readCluster, readOptions, type Size } from "../../clients/digitalocean/look-ups";
import { type Finding, format } from "../../common/findings";
import { count } from "../../common/wording";
import { FEATURES } from "../../features";
import { unfinishedRestore } from "../../features/backups/restore/journal";
import type { Settings } from "../../stack/config/schema";
import { estimateCost } from "../../stack/cost";
import { checkDropletSizes } from "../../stack/guards/droplet-sizes";
import { readHealth } from "../../stack/health/read";
import { settingsFor, type Stack } from "../../stack/open";
import { defaultPoolsOf } from "../../stack/state/live-cluster";
import { dollars } from "../report/markdown";
import { blockersOf, checkDropletLimit } from "./blockers";
import { nodesNeeded } from "./fit";
import { namespacedName, observe, podsOn, type ResizeContext } from "./observe";
import { stackFileWith } from "./stack-file";

export interface Resize {
  readonly cloud: DigitalOceanApi;
  readonly clusterId: string;
  readonly size: string;
  /** The pool with the new size, if an earlier run has already created it. */
  readonly newPool?: LivePool;
  readonly oldPools: readonly LivePool[];
  /** The number of nodes that the new pool starts with. */
  readonly nodes: number;
  /** The number of Droplets that the account must allow while both pools exist. It is unset if `newPool` is set. */
  readonly droplets?: number;
  /** The stack file's settings, with the new size. */
  readonly after: Settings;
  readonly sizes: readonly Size[];
  /** The names of the pods that no controller would recreate after an eviction. */
  readonly barePods: readonly string[];
}

const KEY = "cluster.nodePool.size";

export async function planResize(stack: ResizeContext, size: string): Promise<Resize> {
  const { cloud, clusterId, statefulSet } = stack;
  const cluster = await readCluster(cloud, clusterId);
  const pools = defaultPoolsOf(cluster);
  if (pools.length === 0) throw new Error("The cluster has no pool with the tag terraform:default-node-pool.");
  const raw = withSize(stack, size);
  const after = settingsFor({ ...stack, raw }, "cluster", "web");
  const isLeaving = ({ nodes }: LivePool): boolean =>
    nodes.length > 0 && nodes.every(({ status }) => ["draining", "deleting"].includes(status.state));
  const newPool = pools.find((pool) => pool.size === size && !isLeaving(pool));
  const oldPools = pools.filter((pool) => pool !== newPool);

  const sizes = await listSizes(cloud);
  const seen = await observe(stack);
  const pods = podsOn(seen, pools);
  const { count: running, auto_scale, max_nodes } = oldPools.at(0) ?? pools[0];
  const health = statefulSet && (await readHealth(statefulSet));
  let nodes = running;
  let droplets: number | undefined;
  if (!newPool) {
    // Only an error that the new size causes can refuse the resize. The stack file's other errors are ignored.
    refuse(differenceBy(stack.parse(raw).findings, stack.parse(withSize(stack, oldPools[0].size)).findings, "key"));
    const needed = nodesNeeded(pods, await findSize(stack, after, sizes));
    const most = auto_scale ? (max_nodes ?? 0) : running;
    if (needed > most) {
      const fix = `Choose a larger size, or first raise cluster.nodePool.${auto_scale ? "maxNodes" : "nodeCount"} and run \`pulumi up\`.`;
      throw new Error(
        `The pods and their volumes need ${needed} nodes of ${size}, but the pool allows ${most}. ${fix}`,
      );
    }
    nodes = Math.max(running, needed);
    // An unscheduled pod does not count as broken, because the new nodes may have the room that it is waiting for.
    const hasNode = (name: string): boolean =>
      seen.pods.some((pod) => statefulSet?.owns(pod) && pod.metadata.name === name && pod.spec.nodeName);
    const broken = health?.pods.find(({ name, down }) => down && hasNode(name));
    if (broken) {
      const why = `${broken.name} is not ready (${broken.down?.cause})`;
      throw new Error(`${why}. A resize could not finish, so wait for that pod or repair the site first.`);
    }
    const blockers = [...blockersOf(seen, oldPools, size)];
    if (blockers.length > 0) throw new Error(blockers.slice(0, 10).join("\n"));
    // DigitalOcean counts a new autoscaled pool against the Droplet limit at its maximum size.
    droplets = sumBy(cluster.node_pools, "count") + Math.max(nodes, most);
    await checkDropletLimit(cloud, droplets);
  }
  if (statefulSet) refuse(await unfinishedRestore(statefulSet, stack.name));
  stackFileWith(stack, size);

  const barePods = pods.filter((pod) => pod.metadata.ownerReferences.length === 0).map(namespacedName);
  return { cloud, clusterId, size, newPool, oldPools, nodes, droplets, after, sizes, barePods };
}

const withSize = ({ raw }: Stack, size: string): Stack["raw"] => set(cloneDeep(raw), KEY, size);

function refuse(findings: Finding[]): void {
  const errors = findings.filter(({ level }) => level === "error");
  if (errors.length > 0) throw new Error(errors.map(format).join("\n"));
}

async function findSize({ deployed, cloud }: Stack, after: Settings, sizes: Size[]): Promise<Size> {
  const { size } = after.cluster.nodePool;
  // The deployed cluster is left out, so that `checkDropletSizes` validates the size as it would for a new cluster.
  const region = deployed.cluster?.settings.region ?? "";
  const cluster = { ...after.cluster, region, importId: undefined, nodePools: {} };
  refuse([...checkDropletSizes({ ...after, cluster }, { ...deployed, cluster: undefined }, sizes)]);

  const forNodes = (await readOptions(cloud)).sizes;
  const found = sizes.find(({ slug }) => slug === size && forNodes.includes(slug));
  if (!found) throw new Error(`DigitalOcean sells ${size}, but not as a node. See \`doctl kubernetes options sizes\`.`);
  return found;
}

export function* describePlan({ name, deployed }: Stack, plan: Resize): Iterable<string> {
  const { size, newPool, oldPools, after, sizes, barePods } = plan;
  if (oldPools.length === 0) {
    yield `The default pool of ${name} has the size ${size} already. This only updates the stack file and Pulumi's state.`;
    return;
  }
  const [old] = oldPools;
  const before = set(cloneDeep(after), KEY, old.size);
  const costOf = (settings: Settings): string => dollars(estimateCost(FEATURES, settings, deployed, sizes));
  const nodes = count(plan.nodes, "node");

  yield `The default pool of ${name} goes from ${old.size} to ${size}, on the same cluster.`;
  if (newPool) yield `  1. The pool of ${size} already exists, from an interrupted resize.`;
  else yield `  1. It makes ${nodes} of ${size}, with the pool's name, labels, tags, taints and autoscaling.`;
  yield "  2. Once they are ready, it moves the pods over, as fast as their disruption budgets allow.";
  yield `  3. It deletes the ${count(old.count, "node")} of ${old.size}. Until then both are billed.`;
  yield "  4. It writes the new size to the stack file, and brings Pulumi's state and outputs up to date.";
  yield `Monthly cost in US dollars: ${costOf(before)} before, ${costOf(after)} after.`;
  if (plan.droplets) yield `Meanwhile the cluster counts as ${plan.droplets} Droplets against your account's limit.`;
  if (deployed.web?.settings.replicas === 1) yield "The site is down while its only pod moves.";
  if (barePods.length > 0) yield `No controller will bring these pods back: ${barePods.join(", ")}.`;
}
