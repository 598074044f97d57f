// The order in which the engine makes and deletes things, where Pulumi's own tracking would get it wrong.
//
// To replace a cluster, the engine first deletes all that has an input from it. If the Kubernetes provider had one,
// it would be shut down too early, and its objects could not be deleted. So the provider's inputs have no dependencies, and
// the namespace's name depends on the cluster instead: first the site goes, then the namespace, then the cluster.
import type * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import { awaitOutput, hasFailed } from "../clients/pulumi/sdk-internals";

/** The same value, with no dependency on the resource that it came from. */
export function withoutDependencies(output: pulumi.Output<string>): pulumi.Output<string> {
  // A value that this run does not know yet stays as it is.
  return pulumi.output(awaitOutput(output)).apply((value) => pulumi.output(value ?? output));
}

/** The same value, with a dependency on the resource. */
export function dependingOn(resource: pulumi.Resource, value: string): pulumi.Output<string> {
  return resource.urn.apply(() => value);
}

/** Less the new pools that `up --target` leaves out. Older CLIs break the state by recording a dependency on one. */
export async function withoutUntargeted(pools: digitalocean.KubernetesNodePool[]): Promise<pulumi.Resource[]> {
  const remaining: pulumi.Resource[] = [];
  for (const pool of pools) {
    if ((await awaitOutput(pool.id)) || (await hasFailed(pool.nodes))) remaining.push(pool);
  }
  return remaining;
}
