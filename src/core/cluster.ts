// The DigitalOcean Kubernetes (DOKS) cluster, with its default node pool and any extra pools.
import * as digitalocean from "@pulumi/digitalocean";
import type * as pulumi from "@pulumi/pulumi";
import { POOL_DELETE_SECONDS } from "./names";

export interface NewClusterArgs extends digitalocean.KubernetesClusterArgs {
  /** Node pools besides the default one, by name. */
  readonly nodePools?: Record<string, Omit<digitalocean.KubernetesNodePoolArgs, "clusterId" | "name">>;
  /** The extra pools and the Kubernetes provider wait for this function, for example until an upgrade is over. */
  readonly untilReady?: (cluster: digitalocean.KubernetesCluster, id: string) => Promise<void>;
}

/** With `existingId`, the program reads a cluster that something else manages. */
export type ClusterArgs = NewClusterArgs | { readonly existingId: string };

export interface Cluster {
  readonly resource: digitalocean.KubernetesCluster;
  readonly extraPools: digitalocean.KubernetesNodePool[];
  readonly outputs: Record<
    "clusterId" | "clusterName" | "clusterUrn" | "endpoint" | "region" | "kubernetesVersion" | "vpcUuid",
    pulumi.Output<string>
  >;
}

export function createCluster(args: ClusterArgs, options?: pulumi.CustomResourceOptions): Cluster {
  if ("existingId" in args) {
    // Passing any property to `get` makes the provider only read the cluster. With none, the provider runs its import
    // code, which adds a tag to the default node pool.
    const resource = digitalocean.KubernetesCluster.get("existing", args.existingId, { kubeconfigExpireSeconds: 600 });
    return { resource, extraPools: [], outputs: outputsOf(resource, resource.id) };
  }

  const { nodePools = {}, untilReady, ...settings } = args;
  const resource = new digitalocean.KubernetesCluster("cluster", settings, options);
  const clusterId = resource.id.apply(async (id) => {
    await untilReady?.(resource, id);
    return id;
  });

  const poolOptions = { customTimeouts: { delete: `${POOL_DELETE_SECONDS}s` } };
  const extraPools = Object.entries(nodePools).map(
    ([name, pool]) => new digitalocean.KubernetesNodePool(name, { ...pool, name, clusterId }, poolOptions),
  );
  return { resource, extraPools, outputs: outputsOf(resource, clusterId) };
}

function outputsOf(resource: Cluster["resource"], clusterId: pulumi.Output<string>): Cluster["outputs"] {
  const { name: clusterName, clusterUrn, endpoint, region, version: kubernetesVersion, vpcUuid } = resource;
  return { clusterId, clusterName, clusterUrn, endpoint, region, kubernetesVersion, vpcUuid };
}
