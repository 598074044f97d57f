// When DigitalOcean rejects an update, its provider still saves the new values in the state, so the next `pulumi up`
// sends nothing. That run does read the real values back, and this module reports the keys that were never applied.
import * as pulumi from "@pulumi/pulumi";
import { differenceBy } from "lodash";
import { refusal, warnOrThrow } from "../../../clients/pulumi/diagnostics";
import { awaitOutputs } from "../../../clients/pulumi/sdk-internals";
import { error } from "../../../common/findings";
import { messageOf } from "../../../common/values";
import type { Cluster } from "../../../core/cluster";
import { cloudOf, type Config } from "../../config";
import type { Plan } from "../../plan";
import type { Deployed, DeployedCluster } from "../../state/deployed";
import { clusterSettings, poolSettings } from "../../state/provider-outputs";
import { clusterSections, differencesIn, type Difference } from "../rows/sections";

export async function reconcileRejectedUpdate(plan: Plan, cluster: Cluster): Promise<void> {
  const { config, surviving: recorded } = plan;
  const { settings } = plan.cluster;
  const hasFailed = [recorded.cluster, ...recorded.pools.values()].some((one) => one?.lastUpdateFailed);
  if (!settings || !hasFailed || pulumi.runtime.isDryRun()) return;

  const live = await afterRetry(recorded, cluster);
  const differences = (deployed: Deployed): Difference[] =>
    clusterSections(settings, deployed).flatMap((section) => [...differencesIn(section)]);
  const unapplied = differenceBy(differences(live), differences(recorded), "key").filter(
    ({ row, to }) => row.change.does !== "upgrade" && to !== undefined,
  );
  if (recorded.cluster?.lastUpdateFailed) await resendRegistryIntegration(config, recorded.cluster);
  const text =
    "DigitalOcean rejected this in an earlier run, and it is still not applied. The state knows that now, so run `pulumi up` again.";
  warnOrThrow(unapplied.map(({ key }) => error("state-ahead", key, text)));
}

/** Returns the cluster and pools as this run has read them back. One whose update failed again keeps its old state. */
async function afterRetry(recorded: Deployed, { resource, extraPools }: Cluster): Promise<Deployed> {
  const settings = clusterSettings.safeParse(await awaitOutputs(resource)).data;
  const livePools = new Map(recorded.pools);
  for (const pool of extraPools) {
    const settings = poolSettings.safeParse(await awaitOutputs(pool)).data;
    if (settings) livePools.set(String(settings.name), { settings, lastUpdateFailed: false });
  }
  const cluster = recorded.cluster && { ...recorded.cluster, settings: settings ?? recorded.cluster.settings };
  return { ...recorded, cluster, pools: livePools };
}

/** Sends registryIntegration directly. The API never reports the setting, so no retry or refresh would send it. */
async function resendRegistryIntegration(config: Config, { id, inputs }: DeployedCluster): Promise<void> {
  const isWanted = config.cluster.registryIntegration;
  if (!isWanted && !inputs.registryIntegration) return;
  const cloud = await cloudOf(config);
  try {
    await cloud.call(isWanted ? "POST" : "DELETE", "kubernetes/registry", { cluster_uuids: [id] });
  } catch (failure) {
    const text = `the setting could not be applied (${messageOf(failure)}). Change it, run \`pulumi up\`, and change it back.`;
    throw refusal(error("state-ahead", "cluster.registryIntegration", text));
  }
}
