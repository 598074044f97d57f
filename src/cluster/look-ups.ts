// The provider's two ways to a cluster that is already running.
import * as digitalocean from "@pulumi/digitalocean";
import { messageOf } from "../common/values";

/** Each of them mints a cluster token, which by default would live for a week. */
const SHORT_TOKEN = { kubeconfigExpireSeconds: 600 };

/** Undefined for a cluster that is not among the account's first 20, since the provider looks no further. */
export async function findByName(name: string): Promise<digitalocean.GetKubernetesClusterResult | undefined> {
  try {
    return await digitalocean.getKubernetesCluster({ name, ...SHORT_TOKEN });
  } catch (failure) {
    if (messageOf(failure).includes("Unable to find cluster")) return undefined;
    throw failure;
  }
}

/** Given some state, the provider only reads. Given none, it imports, which writes a tag to the cluster's pool. */
export const readById = (name: string, id: string): digitalocean.KubernetesCluster =>
  digitalocean.KubernetesCluster.get(name, id, SHORT_TOKEN);
