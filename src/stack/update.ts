// Connects the planned features to the core's resources, and runs the steps of `pulumi up` that no resource can do.
import type { Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import { once } from "lodash";
import { clients } from "../clients";
import { credentialsIn } from "../clients/kubernetes/credentials";
import { type Connection, StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { awaitSteps } from "../clients/pulumi/diagnostics";
import { hasFailed } from "../clients/pulumi/sdk-internals";
import type { ExistingClaims, PodPatch } from "../core/args";
import type { Cluster } from "../core/cluster";
import { awaitOutput } from "../core/sdk-internals";
import { metadataOf, type Web } from "../core/web";
import { existingClaims, restartPodsThatLackVolumes, volumesPatch } from "./claim-templates";
import type { WebConfig } from "./config/schema";
import type { CreateContext, Created, Extension } from "./feature";
import { reconcileRejectedUpdate } from "./guards/provider-quirks/rejected-update";
import { checkSiteAfterRollout, watchRollout } from "./health/rollout";
import type { Plan } from "./plan";
import { templateHashes } from "./template-hashes";

interface PodSetup {
  readonly context: CreateContext;
  readonly created: readonly Created[];
  readonly patches: readonly PodPatch[];
  readonly claims: ExistingClaims;
  readonly hashes: Record<string, string>;
}

interface CoreResources {
  readonly cluster: Cluster;
  readonly provider: Provider;
  readonly kubeconfig: pulumi.Output<string>;
  readonly namespace: Namespace;
}

/** Declares what the features' pods need, and collects every patch for the pod template. */
export async function preparePods(plan: Plan, core: CoreResources, extension: Extension): Promise<PodSetup> {
  // Declaring resources is synchronous, so no registration reaches the engine until the program awaits something. This
  // wait speeds up a preview: the provider connects to the cluster while the remaining resources are declared.
  // `pulumi up` does not wait, because its provider may be registered only minutes later, once the cluster exists.
  if (pulumi.runtime.isDryRun()) await awaitOutput(core.provider.urn);

  const { additions } = extension;
  const { web } = plan.config;
  const metadata = metadataOf(web, core.namespace);
  const context = { provider: core.provider, metadata, connection: connect(web, core.kubeconfig), ...extension };
  const created = plan.features.flatMap(({ pod }) => pod?.create(context) ?? []);
  const hashes = templateHashes(web, plan.features, additions);
  const dependsOn = withoutUntargeted(core.cluster.extraPools);
  const own = { template: { metadata: { annotations: hashes } }, dependsOn };
  const patches = [...created.map(({ patch }) => patch), additions, volumesPatch(web), own];
  return { context, created, hashes, patches, claims: existingClaims(plan, context.connection) };
}

/** Declares each feature's remaining resources, in list order, and returns everything that the features created. */
export function createFeatures(plan: Plan, pods: PodSetup, web: Web): Created[] {
  const created = [...pods.created];
  for (const feature of plan.features) {
    const address = created.find((earlier) => earlier.address)?.address;
    if (feature.create) created.push(feature.create({ ...pods.context, web, address }));
  }
  return created;
}

/** Runs the steps that no Pulumi resource performs, and then checks the live site. A preview skips the steps. */
export async function finishUpdate(
  plan: Plan,
  cluster: Cluster,
  pods: PodSetup,
  web: Web,
  features: Created[],
): Promise<void> {
  const rollout = { connection: pods.context.connection, hashes: pods.hashes, end: web.rollout };
  const checkSite = once(() => checkSiteAfterRollout(rollout, plan));
  await awaitSteps([
    reconcileRejectedUpdate(plan, cluster),
    watchRollout(rollout),
    restartPodsThatLackVolumes(plan.config.web, rollout.connection, web),
    ...features.flatMap((feature) => feature.steps?.(web, checkSite) ?? []),
  ]);
  await checkSite();
}

async function connect({ namespace, name }: WebConfig, kubeconfig: pulumi.Output<string>): Connection {
  if (pulumi.runtime.isDryRun()) return undefined;
  const text = await awaitOutput(kubeconfig);
  return text ? new StatefulSetClient(clients().kubernetes(credentialsIn(text)), namespace, name) : undefined;
}

/** Returns the pools, except new ones that --target skips. Older CLIs corrupt the state given a dependency on one. */
async function withoutUntargeted(pools: Cluster["extraPools"]): Promise<pulumi.Resource[]> {
  const remaining: pulumi.Resource[] = [];
  for (const pool of pools) {
    if ((await awaitOutput(pool.id)) || (await hasFailed(pool.nodes))) remaining.push(pool);
  }
  return remaining;
}
