// What the cluster's builder is handed: the settings to send, and what Pulumi must not compare.
import { get } from "lodash";
import isBelow from "semver/functions/lt";
import { refusal } from "../../clients/pulumi/diagnostics";
import type { ClusterArgs } from "../../cluster";
import { error, type Finding } from "../../common/findings";
import type { Config } from "../../config";
import type { ClusterConfig } from "../../config/schema";
import type { Deployed, DeployedCluster } from "../../deployed";
import { readForImport } from "../../deployed/cloud";
import type { TargetCluster } from "../../deployed/target-cluster";
import type { Catalog } from "../catalog";
import { checkImport } from "../import";
import { forceHarmlessDiff } from "../provider-quirks/harmless-diff";
import { withLiveCounts } from "../provider-quirks/node-counts";
import { withExplicitRemovals } from "../provider-quirks/removals";
import { CLUSTER_ROWS } from "../rows/cluster";
import { blockOf } from "../rows/row";
import { chooseVersion, compareWanted, type VersionChoice } from "./version";

interface ClusterPlan {
  readonly args: ClusterArgs;
  readonly findings: readonly Finding[];
}

export async function planCluster(
  config: Config,
  deployed: Deployed,
  catalog: Catalog,
  target: TargetCluster | undefined,
): Promise<ClusterPlan> {
  const { existing, importId } = config.cluster;
  if (importId && !target) {
    const text = "a cluster cannot be rebuilt while this names it. The import is done: remove the key.";
    throw refusal(error("cluster-managed", "cluster.importId", text));
  }
  if (existing && target) return { args: { existingId: target.id }, findings: [] };
  if (importId && !target?.isOwn) return planImport(config, deployed, catalog, importId);

  const version = await planVersion(config.cluster.version, catalog, deployed.cluster, target);
  const removals = withExplicitRemovals(config.cluster, deployed);
  const cluster = target ? await withLiveCounts(removals.cluster, deployed, target) : removals.cluster;
  const kubeconfigExpireSeconds = forceHarmlessDiff(cluster.kubeconfigExpireSeconds, deployed.cluster);
  const ignoreChanges = ignoredKeys(cluster, version.upgrade ? "upgrade" : "update");
  // Only the guards may decide on a rebuild. A refresh that finds a resized pool would otherwise replace the cluster.
  if (target) ignoreChanges.push("nodePool.size");
  return {
    args: {
      settings: { ...cluster, name: config.clusterName, version: version.slug, kubeconfigExpireSeconds },
      options: { protect: config.protect, ignoreChanges },
      upgrades: version.upgrade,
    },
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
  return { args: { settings, options, upgrades: false }, findings: [...checkImport(settings, live)] };
}

async function planVersion(
  wanted: string,
  { versions }: Catalog,
  cluster: DeployedCluster | undefined,
  target: TargetCluster | undefined,
): Promise<VersionChoice> {
  if (!cluster || !target) return chooseVersion(wanted, versions, undefined);
  const recorded = cluster.settings.version;
  // DigitalOcean may have upgraded by itself, or rejected an upgrade that the state has on record.
  const isInDoubt = compareWanted(wanted, recorded) > 0 || cluster.lastUpdateFailed;
  const running = isInDoubt ? (await target.readLive()).version : recorded;
  const choice = chooseVersion(wanted, versions, running);
  if (!choice.upgrade || !isBelow(choice.slug, recorded)) return choice;

  // The provider compares with the state, and would answer this step by replacing the cluster.
  const text = `the state says ${recorded}, but the cluster runs ${running}. Run \`pulumi refresh\`, and then \`pulumi up\`.`;
  return { slug: recorded, upgrade: false, findings: [error("state-ahead", "cluster.version", text)] };
}

function ignoredKeys(cluster: ClusterConfig, run: "update" | "upgrade" | "import"): string[] {
  const ignored = new Set<string>();
  for (const [key, { change, onImport }] of Object.entries(CLUSTER_ROWS)) {
    // Once DigitalOcean has upgraded the cluster, our lower version would replace it.
    if (change.does === "upgrade" && run !== "upgrade") ignored.add(key);
    // Switching it off would fail the update, or repeat it for ever.
    if (change.does === "switch on only" && !get(cluster, key)) ignored.add(key);
    // Older CLIs fail an import on any difference, even in what is never read back, or in 9:00 against 09:00.
    if (run === "import" && onImport && onImport !== "not a setting of the cluster") ignored.add(blockOf(key));
  }
  return [...ignored];
}
