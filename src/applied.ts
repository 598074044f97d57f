// The stack's note to itself of what it deployed. This is stored state: add optional fields, and change none.
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";

const pool = z.object({ size: z.string(), gpuPartitionMode: z.string(), labels: z.array(z.string()) });

const appliedSchema = z.object({
  protect: z.boolean(),
  cluster: z.object({
    id: z.string(),
    name: z.string(),
    /** The value of `cluster.existing`; empty for a cluster that the stack manages. */
    existing: z.string(),
    version: z.string(),
    region: z.string(),
    vpcUuid: z.string(),
    workerSubnetUuid: z.string(),
    clusterSubnet: z.string(),
    serviceSubnet: z.string(),
    isolatedWorkers: z.boolean(),
    ha: z.boolean(),
    nodePool: pool,
    nodePools: z.record(z.string(), pool),
    /** Keys that the stack file set, of those that DigitalOcean keeps when they are left out. */
    given: z.array(z.string()),
    /** Settings that the cluster has none of, of those that the provider cannot empty again. */
    empty: z.array(z.string()),
  }),
  web: z.object({
    name: z.string(),
    serviceName: z.string(),
    namespace: z.string(),
    replicas: z.number(),
    storage: z.string(),
    storageClass: z.string(),
  }),
});

export type Applied = z.infer<typeof appliedSchema>;
export type AppliedCluster = Applied["cluster"];
export type AppliedPool = AppliedCluster["nodePool"];

/** Missing until an `up` has succeeded, and behind the cloud after one that failed. */
export async function readApplied(): Promise<Applied | undefined> {
  const name = [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
  const value: unknown = (await new pulumi.StackReference("self", { name }).getOutputDetails("applied")).value;
  if (value === undefined || value === null) return undefined;
  const parsed = appliedSchema.safeParse(value);
  if (parsed.success) return parsed.data;
  void pulumi.log.warn(
    "The output `applied` is unreadable, so this run cannot compare the config with what is deployed.",
  );
  return undefined;
}

/** One output that waits for all its parts, so that a failed `up` records none of them. */
export function recordApplied(
  protect: boolean,
  cluster: pulumi.Output<AppliedCluster>,
  web: pulumi.Output<Applied["web"]>,
): pulumi.Output<Applied> {
  return pulumi.all([cluster, web]).apply(([cluster, web]) => ({ protect, cluster, web }));
}
