// Finds the running cluster that the config refers to: the stack's own, a cluster to import, or cluster.existing.
// Before a cluster is treated as deleted or is created again, DigitalOcean is asked for it by id.
import { once } from "lodash";
import { z } from "zod";
import { clients } from "../../clients";
import type { DigitalOceanApi } from "../../clients/digitalocean/client";
import { listClusters, readCluster, readClusterAccess, type LiveCluster } from "../../clients/digitalocean/look-ups";
import type { KubernetesApi } from "../../clients/kubernetes/api";
import { lookUp, refusal, warnOrThrow } from "../../clients/pulumi/diagnostics";
import type { Code } from "../../common/codes";
import { error, warning } from "../../common/findings";
import { cloudOf, type Config } from "../config";
import type { ClusterConfig } from "../config/schema";
import type { Deployed, DeployedCluster } from "./deployed";
import { presenceOf, type Presence } from "./live-cluster";

export interface TargetCluster {
  readonly id: string;
  /** A cluster is the stack's own if an earlier run created or imported it. */
  readonly isOwn: boolean;
  /** Reads the cluster from DigitalOcean on the first call, and caches the answer. */
  readonly readLive: () => Promise<LiveCluster>;
  readonly kubernetes: KubernetesApi;
}

type LastCluster = { readonly id: string; readonly presence: Presence };

export const REFRESH_WITHOUT_CLUSTER = "run `PULUMI_K8S_DELETE_UNREACHABLE=true pulumi refresh`, and then `pulumi up`.";
/** Set to a cluster's id, this environment variable lets one run abandon a cluster that the state has lost. */
const GIVEN_UP = "DOKS_NGINX_GIVE_UP_CLUSTER";

const upWithout = (id: string): string => `\`${GIVEN_UP}=${id} pulumi up\`.`;
const refuse = (code: Code, text: string): Error => refusal(error(code, "cluster", text));
const ID = /^[0-9a-f-]{36}$/i;

/** Returns the cluster that the config refers to, or undefined if this run has to create the cluster. */
export async function findTargetCluster(config: Config, deployed: Deployed): Promise<TargetCluster | undefined> {
  const own = deployed.cluster?.isManaged ? deployed.cluster : undefined;
  if (own) refuseAnother(config.cluster, own);
  const last = await findLastCluster(config, deployed);
  const cloud = await cloudOf(config);
  const { existing, importId } = config.cluster;
  const id = existing ? await idOfExisting(cloud, existing, deployed.cluster) : (importId ?? own?.id);
  checkLastCluster(last, deployed, id);
  if (!id) return undefined;
  return {
    id,
    isOwn: own !== undefined,
    readLive: once(() => lookUp("cluster", `the cluster ${id}`, readCluster(cloud, id))),
    kubernetes: clients().kubernetes(once(() => readClusterAccess(cloud, id))),
  };
}

function refuseAnother({ existing, importId }: ClusterConfig, own: DeployedCluster): void {
  const [key, other] = existing ? ["cluster.existing", existing] : ["cluster.importId", importId];
  if (!other || importId === own.id) return;
  const manages = `this stack manages the cluster ${own.settings.name} (${own.id}), and would delete it.`;
  throw refusal(error("cluster-managed", key, `${manages} Remove the key, and use a new stack for ${other}.`));
}

async function idOfExisting(cloud: DigitalOceanApi, nameOrId: string, inUse?: DeployedCluster): Promise<string> {
  const key = "cluster.existing";
  if (ID.test(nameOrId)) return nameOrId.toLowerCase();

  const clusters = await lookUp(key, `the cluster ${nameOrId}`, listClusters(cloud));
  const found = clusters.find(({ name }) => name === nameOrId);
  if (!found) {
    const text = `none of the account's clusters is called ${nameOrId}. Check the name, or give the id.`;
    if (!inUse) throw refusal(error("cluster-not-found", key, text));
    warnOrThrow([warning("cluster-not-found", key, `${text} The site stays on ${inUse.settings.name} (${inUse.id}).`)]);
    return inUse.id;
  }
  if (inUse?.settings.name === nameOrId && inUse.id !== found.id) {
    const text = `${nameOrId} is now another cluster (${found.id}) than the one that the site was deployed on (${inUse.id}). If that one still runs, set this key to its id. If it is gone, ${REFRESH_WITHOUT_CLUSTER}`;
    throw refusal(error("cluster-gone", key, text));
  }
  return found.id;
}

/** Looks up the stack's previous cluster, if it had one. Throws if the token seems to belong to another team. */
async function findLastCluster(config: Config, deployed: Deployed): Promise<LastCluster | undefined> {
  const { cluster, web, lastCluster } = deployed;
  const id = cluster?.id ?? web?.clusterId ?? lastCluster?.id;
  if (!id) return undefined;
  if (!cluster && !web && process.env[GIVEN_UP] === id) return undefined;
  const vpcUuid = z.string().safeParse(cluster?.settings.vpcUuid).data ?? lastCluster?.vpcUuid;
  const presence = await presenceOf(await cloudOf(config), id, vpcUuid);
  if (presence !== "gone with its VPC") return { id, presence };

  const doubt = `the token may be another team's: it sees neither the cluster ${id} nor its VPC.`;
  const anew = `Only if both were deleted, run ${(cluster ?? web) ? "`PULUMI_K8S_DELETE_UNREACHABLE=true pulumi refresh`, and then " : ""}${upWithout(id)}`;
  throw refuse("other-team", `${doubt} Check the token, and run no refresh with it. ${anew}`);
}

function checkLastCluster(last: LastCluster | undefined, { cluster, web }: Deployed, targetId?: string): void {
  // The guards in check-edits.ts decide whether the site may move to another cluster.
  if (!last || (cluster && last.id !== targetId)) return;
  const { id, presence } = last;
  if (presence === "gone" && (cluster ?? web)) {
    throw refuse("cluster-gone", `${id} is gone. To deploy a new cluster, ${REFRESH_WITHOUT_CLUSTER}`);
  }
  if (presence === "gone" || id === targetId) return;

  // The state has lost a cluster that may still run, because a refresh drops any cluster that it cannot see.
  if (presence === "unknown") {
    const text = `the state has lost the cluster ${id}, and DigitalOcean did not say whether it runs.`;
    throw refuse("look-up-failed", text);
  }
  const lost = `${id} runs, but the state has lost it, as after a refresh with another team's token.`;
  const back =
    'Import the state from before that, as "Recover from a refresh with the wrong token" in docs/troubleshooting.md says.';
  const abandon = web ? "" : ` To leave that cluster behind instead, run ${upWithout(id)}`;
  throw refuse("cluster-forgotten", `${lost} ${back}${abandon}`);
}
