// Asks DigitalOcean about a cluster that is already running.
import { setTimeout as sleep } from "node:timers/promises";
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import type { AppliedCluster } from "../applied";
import { error, refusal, report, warning } from "../findings";
import { lookUp } from "../look-up";
import { settle } from "./settle";
import { compareWanted } from "./version";

type Cluster = digitalocean.KubernetesCluster;
export type ClusterState = {
  readonly [Key in keyof Cluster]?: Cluster[Key] extends pulumi.Output<infer Value> ? Value : never;
};

/** Every look-up mints a cluster token that nothing uses. By default it would live for a week. */
const SHORT_TOKEN = { kubeconfigExpireSeconds: 600 };
const UPGRADE = { startSeconds: 20, endSeconds: 3600 };

/** A cluster's outputs as plain values. In a preview, one that the provider left out counts as unknown. */
export async function stateOf(cluster: Cluster): Promise<ClusterState> {
  const state: Record<string, unknown> = {};
  for (const [name, output] of Object.entries(cluster)) {
    if (name !== "kubeConfigs" && pulumi.Output.isInstance(output)) state[name] = (await settle(output)) ?? undefined;
  }
  return state;
}

/** Undefined for a cluster that is not among the account's first 20, since the provider looks no further. */
async function findByName(name: string): Promise<digitalocean.GetKubernetesClusterResult | undefined> {
  const orUnseen = (failure: Error): undefined => {
    if (!failure.message.includes("Unable to find cluster")) throw failure;
  };
  return lookUp(`the cluster ${name}`, digitalocean.getKubernetesCluster({ name, ...SHORT_TOKEN }).catch(orUnseen));
}

/** Given some state, the provider only reads. Given none, it imports, which writes a tag to the cluster's pool. */
export const readById = (name: string, id: string): Cluster =>
  digitalocean.KubernetesCluster.get(name, id, SHORT_TOKEN);

export async function idOf(nameOrId: string): Promise<string> {
  const id = /^[0-9a-f-]{36}$/i.test(nameOrId) ? nameOrId.toLowerCase() : (await findByName(nameOrId))?.id;
  if (id) return id;
  throw refusal([
    error(
      "cluster.existing",
      `none of the account's first 20 clusters is called ${nameOrId}. Check the name, or give the id.`,
    ),
  ]);
}

export async function liveVersion({ id, name, version }: AppliedCluster): Promise<string> {
  const found = await findByName(name);
  // By id only if need be, since that leaves an entry in the state until the next run.
  return found?.id === id
    ? found.version
    : ((await lookUp(`the cluster ${id}`, stateOf(readById("running", id)))).version ?? version);
}

/** The provider does not wait for an upgrade, during which the API server is away for minutes. */
export async function waitForUpgrade(name: string, slug: string): Promise<void> {
  void pulumi.log.info(`Waiting for DigitalOcean to upgrade ${name} to ${slug}.`);
  for (let waited = 0, pause = 2; waited < UPGRADE.endSeconds; waited += pause, pause = Math.min(pause + 2, 60)) {
    await sleep(pause * 1000);
    const live = await findByName(name);
    if (!live) {
      return report([
        warning(
          "cluster.version",
          "cannot follow the upgrade. If a later step fails, run `pulumi up` again once it is over.",
        ),
      ]);
    }
    if (live.status !== "running") continue;
    if (compareWanted(slug, live.version) <= 0) return;
    if (waited >= UPGRADE.startSeconds) {
      throw refusal([
        error(
          "cluster.version",
          `the state says ${slug}, but the cluster runs ${live.version}. Run \`pulumi up --refresh\`.`,
        ),
      ]);
    }
  }
  throw refusal([
    error(
      "cluster.version",
      `the upgrade to ${slug} is still running after an hour. Run \`pulumi up --refresh\` once it is over.`,
    ),
  ]);
}
