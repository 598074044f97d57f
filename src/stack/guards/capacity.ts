// Checks the account's Droplet limit, and that the pods fit on the nodes beside DOKS's system pods. Neither check
// refuses the nodes and pods that are already deployed.
import { sumBy } from "lodash";
import { DROPLET_LIMIT_SCOPE } from "../../clients/digitalocean/client";
import { readDropletLimit } from "../../clients/digitalocean/look-ups";
import { ApiError, NOT_FOUND } from "../../clients/errors";
import { error, type Finding, warning } from "../../common/findings";
import { formatMillicores } from "../../common/quantities";
import { messageOf } from "../../common/values";
import { orAddedRequests, requestsOf } from "../config/pod-requests";
import { roomBesideSystemPods, SYSTEM_MILLICORES } from "../config/rules/placement";
import { mostNodes, type Settings } from "../config/schema";
import type { PlanContext } from "../feature";
import type { Deployed } from "../state/deployed";
import type { PoolSettings } from "../state/provider-outputs";

function deployedNodes({ cluster, pools }: Deployed): number {
  const nodesOf = (pool?: PoolSettings): number =>
    pool?.autoScale ? Number(pool.maxNodes) : pool?.nodeCount || pool?.actualNodeCount || 0;
  return nodesOf(cluster?.settings.nodePool) + sumBy([...pools.values()], ({ settings }) => nodesOf(settings));
}

/** Checks the Droplet limit if the run adds nodes. DigitalOcean counts an autoscaled pool at its maximum size. */
export async function checkDropletLimit({ cloud, config: { cluster }, surviving }: PlanContext): Promise<Finding[]> {
  const nodes = mostNodes(cluster);
  if (cluster.existing || cluster.importId || nodes <= deployedNodes(surviving)) return [];
  const key = "cluster.nodePool";
  const unknown = (why: string): Finding[] => [
    warning("droplet-limit", key, `cannot tell whether the account may have ${nodes} Droplets. ${why}`),
  ];
  try {
    const limit = await readDropletLimit(cloud);
    if (limit === undefined) return unknown(`The token needs ${DROPLET_LIMIT_SCOPE} to see the limit.`);
    if (nodes <= limit) return [];
    const fix = "Lower maxNodes or nodeCount, or ask DigitalOcean for a higher limit in your team's settings.";
    const text = `the pools may reach ${nodes} nodes, and the account may have ${limit} Droplets. ${fix}`;
    return [error("droplet-limit", key, text)];
  } catch (failure) {
    // Pulumi's runtime mocks have no account, and answer 404.
    return failure instanceof ApiError && failure.status === NOT_FOUND ? [] : unknown(messageOf(failure));
  }
}

export function* checkRoomForPods(settings: Settings, deployed: Deployed): Iterable<Finding> {
  const { replicas } = settings.web;
  const { millicores } = requestsOf(settings.web);
  const room = settings.cluster.existing ? undefined : roomBesideSystemPods(settings);
  if (room === undefined || replicas <= room) return;

  const { reserved, daemonSets, dns } = SYSTEM_MILLICORES;
  const share = `DOKS takes about ${reserved + daemonSets}m of each node's CPU, and ${dns}m for DNS`;
  const text = `${replicas} pods of ${formatMillicores(millicores)} CPU may stay Pending: ${share}, so the pools hold ${room}. Add nodes or a bigger pool, or lower web.resources.requests.cpu${orAddedRequests(settings.web)}.`;
  const runsAlready =
    replicas <= (deployed.web?.settings.replicas ?? 0) &&
    millicores <= (deployed.pods?.requests.millicores ?? 0) &&
    mostNodes(settings.cluster) >= deployedNodes(deployed);
  yield (runsAlready ? warning : error)("pods-cannot-run", "web.replicas", text);
}
