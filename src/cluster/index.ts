import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import type { AppliedCluster } from "../applied";
import type { Config } from "../config";
import { report, warning } from "../findings";
import type { StackOutputs } from "../outputs";
import { clusterArgs, extraPoolArgs, NOT_READ_BACK } from "./args";
import { readById, stateOf, waitForUpgrade } from "./live";
import type { ClusterPlan, ManagedPlan } from "./plan";
import { settle } from "./settle";
import { summarize, unfollowed } from "./summary";

export interface Cluster {
  readonly outputs: Pick<
    StackOutputs,
    "clusterId" | "clusterName" | "clusterUrn" | "endpoint" | "region" | "kubernetesVersion" | "vpcUuid"
  >;
  readonly resource: digitalocean.KubernetesCluster;
  readonly pools: pulumi.Resource[];
  readonly applied: pulumi.Output<AppliedCluster>;
}

export function createCluster(config: Config, plan: ClusterPlan): Cluster {
  const isManaged = "version" in plan;
  const cluster = isManaged ? declareCluster(config, plan) : readById("existing", plan.existingId);
  const upgradeTo = isManaged && plan.version.upgrade ? plan.version.slug : undefined;
  // All that takes this id waits until an upgrade is over.
  const clusterId = cluster.id.apply(async (id) => {
    if (upgradeTo && !pulumi.runtime.isDryRun()) await waitForUpgrade(config.clusterName, upgradeTo);
    return id;
  });

  if (isManaged && plan.before && !plan.importId) void warnIfMadeAnew(cluster);

  const poolConfigs = isManaged ? config.cluster.nodePools : {};
  const pools = Object.entries(poolConfigs).map(
    ([name, pool]) => new digitalocean.KubernetesNodePool(name, { ...extraPoolArgs(name, pool), clusterId }),
  );
  const applied = pulumi.all([clusterId, ...pools.map(({ id }) => id)]).apply(async () => {
    const live = await stateOf(cluster);
    if (isManaged) report(unfollowed(live, config.cluster, upgradeTo !== undefined));
    return summarize(live, config.cluster, poolConfigs);
  });

  const { name: clusterName, clusterUrn, endpoint, region, version: kubernetesVersion, vpcUuid } = cluster;
  return {
    outputs: { clusterId, clusterName, clusterUrn, endpoint, region, kubernetesVersion, vpcUuid },
    resource: cluster,
    pools,
    applied,
  };
}

function declareCluster(config: Config, plan: ManagedPlan): digitalocean.KubernetesCluster {
  return new digitalocean.KubernetesCluster("cluster", clusterArgs(config, plan), {
    protect: config.protect,
    import: plan.importId,
    ignoreChanges: [
      // Once DigitalOcean has upgraded the cluster, our lower version would replace it.
      ...(plan.version.upgrade ? [] : ["version"]),
      // Neither can be switched off: the first would fail the update, and the second would repeat it for ever.
      ...(["ha", "surgeUpgrade"] as const).filter((key) => !config.cluster[key]),
      // Older CLIs fail an import on any difference, even in what is never read back, or in 9:00 against 09:00.
      ...(plan.importId ? [...NOT_READ_BACK, "maintenancePolicy"] : []),
    ],
  });
}

/** After a failed `up`, `applied` can be behind the state, and the guard misses a rebuild. A preview still shows it. */
async function warnIfMadeAnew(cluster: digitalocean.KubernetesCluster): Promise<void> {
  if (!pulumi.runtime.isDryRun() || (await settle(cluster.id))) return;
  report([
    warning(
      "cluster",
      "this run makes a new cluster, and deletes the old one if that still runs. Read the plan before you go on.",
    ),
  ]);
}
