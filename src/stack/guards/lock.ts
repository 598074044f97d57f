// The lock is a component that depends on every resource, so `pulumi destroy` reaches it first and stops if it is
// protected. Protecting each resource, such as the load balancer, would also block the config edit that removes it.
import * as pulumi from "@pulumi/pulumi";
import { get } from "lodash";
import { awaitOutputs } from "../../clients/pulumi/sdk-internals";
import { isSet } from "../../common/values";
import type { Cluster } from "../../core/cluster";
import type { Plan } from "../plan";
import { isEnabled } from "../state/provider-outputs";
import { TYPES } from "../state/resources";
import { TOGGLES } from "./rows/cluster";

class Lock extends pulumi.ComponentResource {
  constructor(outputs: pulumi.Inputs, options: pulumi.ComponentResourceOptions) {
    super(TYPES.lock, "lock", {}, options);
    this.registerOutputs(outputs);
  }
}

export function createLock(plan: Plan, cluster: Cluster, resources: pulumi.Resource[]): void {
  const { config } = plan;
  const togglesSwitchedOff = cluster.resource.id.apply(async () => {
    const live = await awaitOutputs(cluster.resource);
    const leftOut = [...TOGGLES.keys()].filter((name) => !isSet(get(config.cluster, name)));
    return leftOut.filter((name) => isSwitchedOff(name, plan, live));
  });
  // `marksPools` tells later runs that all our extra node pools have the delete timeout that identifies them, so any
  // other pool is the user's own. It is computed from the state, because a run with --target may skip the pools.
  const poolNames = Object.keys(config.cluster.nodePools);
  const marksPools = poolNames.every((name) => plan.surviving.pools.get(name)?.isMarked ?? true);
  // Later runs read these outputs: `protect` if the state export fails, and the ids if a refresh dropped the cluster.
  const { clusterId, vpcUuid } = cluster.outputs;
  const outputs = { protect: plan.isProtected, togglesSwitchedOff, clusterId, vpcUuid, marksPools };
  new Lock(outputs, { protect: config.protect, dependsOn: resources });
}

/**
 * Tells whether the program has disabled a cluster option, such as routingAgent, because its config key was removed:
 * either in this run, or in an earlier run if the cluster's inputs still have the option.
 */
function isSwitchedOff(name: string, { cluster, surviving }: Plan, live: Record<string, unknown>): boolean {
  if (surviving.togglesSwitchedOff.includes(name)) return isSet(surviving.cluster?.inputs[name]);
  const sent: unknown = get(cluster.settings, name);
  return isSet(sent) && isEnabled(sent) === isEnabled(live[name]);
}
