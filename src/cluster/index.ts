import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import { POOL_DELETE_SECONDS } from "../common/names";
import { unlessEmpty } from "../common/values";
import type { Config } from "../config";
import { withCounts, type ClusterConfig } from "../config/schema";
import type { StackOutputs } from "../outputs";
import { cloudOf } from "./account";
import { waitForUpgrade } from "./upgrade";

export interface ManagedClusterArgs {
  /** All that the provider is to be sent. The version is a full slug. */
  readonly settings: ClusterConfig & { readonly name: string };
  readonly options: Pick<pulumi.CustomResourceOptions, "protect" | "import" | "ignoreChanges">;
  /** Whether this run takes a running cluster to that version. */
  readonly upgrades: boolean;
}

export type ClusterArgs = ManagedClusterArgs | { readonly existingId: string };

export interface Cluster {
  readonly outputs: Pick<
    StackOutputs,
    "clusterId" | "clusterName" | "clusterUrn" | "endpoint" | "region" | "kubernetesVersion" | "vpcUuid"
  >;
  readonly resource: digitalocean.KubernetesCluster;
  /** The extra pools. */
  readonly pools: digitalocean.KubernetesNodePool[];
  readonly resources: pulumi.CustomResource[];
}

export function createCluster(args: ClusterArgs, config: Config): Cluster {
  if ("existingId" in args) {
    // Given some state, the provider only reads. Given none, it imports, which writes a tag to the cluster's pool.
    const existing = digitalocean.KubernetesCluster.get("existing", args.existingId, { kubeconfigExpireSeconds: 600 });
    return describe(existing, existing.id, []);
  }

  const { nodePool, nodePools, ssos, clusterAutoscalerConfigurations, credentials, importId, existing, ...settings } =
    args.settings;
  const cluster = new digitalocean.KubernetesCluster(
    "cluster",
    {
      ...settings,
      nodePool: withCounts(nodePool),
      ssos: unlessEmpty(ssos),
      clusterAutoscalerConfigurations: unlessEmpty(clusterAutoscalerConfigurations),
    },
    args.options,
  );

  // All that takes this id waits until an upgrade is over.
  const clusterId = cluster.id.apply(async (id) => {
    // With --target, the run may have left the cluster out.
    const isUpgrading =
      args.upgrades && !pulumi.runtime.isDryRun() && (await awaitOutput(cluster.version)) === settings.version;
    if (isUpgrading) await waitForUpgrade(await cloudOf(config), id, settings.version);
    return id;
  });

  const pools = Object.entries(nodePools).map(
    ([name, pool]) =>
      new digitalocean.KubernetesNodePool(
        name,
        { ...withCounts(pool), name, clusterId },
        { customTimeouts: { delete: `${POOL_DELETE_SECONDS}s` } },
      ),
  );
  return describe(cluster, clusterId, pools);
}

function describe(resource: Cluster["resource"], clusterId: pulumi.Output<string>, pools: Cluster["pools"]): Cluster {
  const { name: clusterName, clusterUrn, endpoint, region, version: kubernetesVersion, vpcUuid } = resource;
  return {
    outputs: { clusterId, clusterName, clusterUrn, endpoint, region, kubernetesVersion, vpcUuid },
    resource,
    pools,
    resources: [resource, ...pools],
  };
}
