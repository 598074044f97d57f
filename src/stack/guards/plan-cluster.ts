// Plans the arguments of `createCluster`: the settings to send to the provider, and the keys that Pulumi must ignore.
import type * as pulumi from "@pulumi/pulumi";
import { get, mapValues } from "lodash";
import isBelow from "semver/functions/lt";
import { refusal } from "../../clients/pulumi/diagnostics";
import { error, type Finding } from "../../common/findings";
import type { ClusterArgs, NewClusterArgs } from "../../core/cluster";
import { unlessEmpty } from "../../core/merge";
import type { Config } from "../config";
import { withCounts, type ClusterConfig } from "../config/schema";
import type { PlanContext } from "../feature";
import type { Deployed, DeployedCluster } from "../state/deployed";
import type { Catalog } from "../state/read";
import { untilUpgraded } from "../upgrade";
import { checkImport, readForImport } from "./import";
import { withExplicitRemovals, withLiveCounts } from "./provider-quirks/sent-settings";
import { CLUSTER_ROWS } from "./rows/cluster";
import { blockOf } from "./rows/row";
import { chooseVersion, compareWanted, type VersionChoice } from "./version";

export interface ClusterPlan {
  readonly args: ClusterArgs;
  readonly options?: Pick<pulumi.CustomResourceOptions, "protect" | "import" | "ignoreChanges">;
  /** The settings for the provider, with a full version slug, or undefined if the stack uses cluster.existing. */
  readonly settings?: ClusterConfig & { readonly name: string };
  readonly upgrades?: boolean;
  readonly findings: readonly Finding[];
}

function argsOf(settings: NonNullable<ClusterPlan["settings"]>): NewClusterArgs {
  const { credentials, importId, existing, ...sent } = settings;
  return {
    ...sent,
    nodePool: withCounts(sent.nodePool),
    nodePools: mapValues(sent.nodePools, withCounts),
    ssos: unlessEmpty(sent.ssos),
    clusterAutoscalerConfigurations: unlessEmpty(sent.clusterAutoscalerConfigurations),
  };
}

export async function planCluster(context: PlanContext, catalog: Catalog): Promise<ClusterPlan> {
  const { config, surviving: deployed, target } = context;
  const { existing, importId } = config.cluster;
  if (importId && !target) {
    const text = "a cluster cannot be rebuilt while this key names it. The import is done: remove the key.";
    throw refusal(error("cluster-managed", "cluster.importId", text));
  }
  if (existing && target) return { args: { existingId: target.id }, findings: [] };
  if (importId && !target?.isOwn) return planImport(config, deployed, catalog, importId);

  const version = await planVersion(context, catalog);
  const removals = withExplicitRemovals(config.cluster, deployed);
  const cluster = target ? await withLiveCounts(removals.cluster, deployed, target) : removals.cluster;
  const kubeconfigExpireSeconds = forceHarmlessDiff(cluster.kubeconfigExpireSeconds, deployed.cluster);
  const ignoreChanges = ignoredKeys(cluster, version.upgrade ? "upgrade" : "update");
  // After a refresh that finds a resized default pool, Pulumi would replace the cluster, unless it ignores the size.
  if (target) ignoreChanges.push("nodePool.size");
  const settings = { ...cluster, name: config.clusterName, version: version.slug, kubeconfigExpireSeconds };
  return {
    args: { ...argsOf(settings), untilReady: version.upgrade ? untilUpgraded(config, version.slug) : undefined },
    options: { protect: config.protect, ignoreChanges },
    settings,
    upgrades: version.upgrade,
    findings: [...version.findings, ...removals.findings],
  };
}

async function planImport(config: Config, deployed: Deployed, catalog: Catalog, id: string): Promise<ClusterPlan> {
  const live = await readForImport(id);
  const found = { id, isManaged: true, settings: live, inputs: {}, lastUpdateFailed: false };
  const { cluster } = withExplicitRemovals(config.cluster, { ...deployed, cluster: found });
  // An import must change nothing, so a higher version waits for the next run.
  const { slug } = chooseVersion("latest", catalog.versions, live.version);
  const settings = { ...cluster, name: config.clusterName, version: slug };
  const options = { protect: config.protect, import: id, ignoreChanges: ignoredKeys(cluster, "import") };
  return { args: argsOf(settings), options, settings, findings: [...checkImport(settings, live)] };
}

async function planVersion({ config, surviving, target }: PlanContext, { versions }: Catalog): Promise<VersionChoice> {
  const { cluster } = surviving;
  const wanted = config.cluster.version;
  if (!cluster || !target) return chooseVersion(wanted, versions, undefined);
  const recorded = cluster.settings.version;
  // The state's version may be wrong: DigitalOcean may have upgraded the cluster by itself, or rejected an upgrade.
  const isInDoubt = compareWanted(wanted, recorded) > 0 || cluster.lastUpdateFailed;
  const running = isInDoubt ? (await target.readLive()).version : recorded;
  const choice = chooseVersion(wanted, versions, running);
  if (!choice.upgrade || !isBelow(choice.slug, recorded)) return choice;

  // The next upgrade's version is below the one in the state, so the provider would replace the cluster for it.
  const text = `the state says ${recorded}, but the cluster runs ${running}. Run \`pulumi refresh\`, and then \`pulumi up\`.`;
  return { slug: recorded, upgrade: false, findings: [error("state-ahead", "cluster.version", text)] };
}

function ignoredKeys(cluster: ClusterConfig, run: "update" | "upgrade" | "import"): string[] {
  const ignored = new Set<string>();
  for (const [key, { change, onImport }] of Object.entries(CLUSTER_ROWS)) {
    // If DigitalOcean has upgraded the cluster, sending the config's lower version would replace the cluster.
    if (change.does === "upgrade" && run !== "upgrade") ignored.add(key);
    // `ha` and `surgeUpgrade` cannot be disabled: sending false would fail the update or cause a diff in every run.
    if (change.does === "switch on only" && !get(cluster, key)) ignored.add(key);
    // Older CLIs fail an import on any difference, even a write-only key or "9:00" against "09:00".
    if (run === "import" && onImport && onImport !== "not a setting of the cluster") ignored.add(blockOf(key));
  }
  return [...ignored];
}

/**
 * Returns a `kubeconfigExpireSeconds` that differs from the deployed value by one second, if the last update failed.
 *
 * After a failed update, Pulumi skips ignoreChanges unless some input differs. The provider would then see the lower
 * `version` that ignoreChanges hides, and replace the cluster. This harmless difference prevents that.
 */
function forceHarmlessDiff(wanted: number, cluster: DeployedCluster | undefined): number {
  // The provider reads a kubeconfigExpireSeconds of 0 as its default, which is a week.
  const other = wanted === 1 ? 2 : (wanted || 7 * 24 * 3600) - 1;
  const hasOther = cluster?.settings.kubeconfigExpireSeconds === other;
  if (cluster?.lastUpdateFailed) return hasOther ? wanted : other;
  return hasOther ? other : wanted;
}
