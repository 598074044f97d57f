// The order in which the engine makes and deletes things, where Pulumi's own tracking would get it wrong.
//
// To replace a cluster, the engine first deletes all that has an input from it. If the Kubernetes provider had one,
// it would be shut down too early, and its objects could not be deleted. So the provider's inputs are `untraced`, and
// the namespace's name is `tracedTo` the cluster instead: first the site goes, then the namespace, then the cluster.
import type * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import { isKnown, settle } from "../runtime/sdk-internals";

/** The same value, less the record of which resource it came from. */
export function untraced(output: pulumi.Output<string>): pulumi.Output<string> {
  // A value that this run does not know yet stays as it is.
  return pulumi.output(settle(output)).apply((value) => pulumi.output(value ?? output));
}

/** The same value, on record as coming from the resource. */
export function tracedTo(resource: pulumi.Resource, value: string): pulumi.Output<string> {
  return resource.urn.apply(() => value);
}

/** Less the new pools that `up --target` leaves out. Older CLIs break the state by recording a dependency on one. */
export async function withoutUntargeted(pools: digitalocean.KubernetesNodePool[]): Promise<pulumi.Resource[]> {
  const remaining: pulumi.Resource[] = [];
  for (const pool of pools) {
    // The nodes of a pool that is only planned, or that has failed, are unknown instead.
    const isLeftOut = (await settle(pool.id)) === undefined && (await isKnown(pool.nodes));
    if (!isLeftOut) remaining.push(pool);
  }
  return remaining;
}
