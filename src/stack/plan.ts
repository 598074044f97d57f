// Compares the stack file with what is deployed, refuses dangerous edits, and returns what to build.
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { startProviderEarly } from "../clients/pulumi/sdk-internals";
import type { PodPatch } from "../core/args";
import type { Outputs } from "../outputs";
import { additionsInStackFile } from "./additions";
import { cloudOf, type Config } from "./config";
import { estimateCost } from "./cost";
import type { Feature, FeaturePlan, PlanContext } from "./feature";
import { checkDropletLimit, checkRoomForPods } from "./guards/capacity";
import { checkEdits, checkPendingDeletes } from "./guards/check-edits";
import {
  checkNamespace,
  checkOtherWorkloads,
  checkStorageClasses,
  withLiveClaimSize,
  withLivePoolSize,
  withLiveReplicas,
  withLiveVolumes,
} from "./guards/cluster-objects";
import { checkDropletSizes } from "./guards/droplet-sizes";
import { checkLeftOut } from "./guards/left-out";
import { type ClusterPlan, planCluster } from "./guards/plan-cluster";
import { checkRollout } from "./guards/rollout";
import { readCatalog, readDeployed } from "./state/read";
import { findTargetCluster } from "./state/target-cluster";

export interface Plan extends PlanContext {
  readonly cluster: ClusterPlan;
  /** The patch that web.podTemplate and web.volumes make to the pods. */
  readonly additions: PodPatch;
  readonly features: readonly FeaturePlan[];
  readonly monthlyCostUsd: Outputs["monthlyCostUsd"];
}

export async function planUpdate(allFeatures: readonly Feature[], config: Config): Promise<Plan> {
  startProviderEarly();
  const state = readDeployed(config);
  const found = state.then((deployed) => findTargetCluster(config, deployed));
  // If both look-ups fail, the catalog's error is reported, because it names a wrong token as the cause.
  found.catch(() => undefined);
  const [recorded, catalog] = await Promise.all([state, readCatalog(config)]);
  const running = await found;
  // Pulumi allows a replacement in the same edit that adds or drops `protect`, so either value counts as protected.
  const isProtected = config.protect || recorded.isProtected;

  // The state can be out of date for a few values. Each value is looked up only if the edit depends on it.
  let deployed = await withLivePoolSize(config, recorded);
  if (config.web.storage !== deployed.web?.settings.storage) deployed = await withLiveClaimSize(deployed, running);
  deployed = await withLiveVolumes(config, deployed, running);
  if (isProtected && !config.web.keepVolumes) deployed = await withLiveReplicas(deployed, running);

  const { surviving, findings } = checkEdits(config, deployed, running?.id, isProtected);
  if (isProtected) {
    for (const feature of allFeatures) findings.push(...(feature.protect?.(config, deployed.resources) ?? []));
    findings.push(...checkLeftOut(config, deployed));
  }
  warnOrThrow([
    ...findings,
    ...checkPendingDeletes(config, deployed, running?.id),
    ...checkDropletSizes(config, surviving, catalog.sizes),
    ...checkRoomForPods(config, surviving),
  ]);

  // The remaining checks call the cloud. They do not query a cluster that is about to be rebuilt.
  const isRebuilt = Boolean(deployed.cluster?.isManaged && !surviving.cluster);
  const target = isRebuilt ? undefined : running;
  const context = { config, deployed, surviving, isProtected, target, cloud: await cloudOf(config) };
  const features = await Promise.all(allFeatures.map(async (feature) => feature.plan?.(context) ?? {}));
  const additions = additionsInStackFile(config, features);
  const mayDeleteCluster = running?.isOwn && (isRebuilt || (recorded.isProtected && !config.protect));
  const [cluster, ...more] = await Promise.all([
    planCluster(context, catalog),
    checkDropletLimit(context),
    checkNamespace(context),
    checkStorageClasses(context),
    checkRollout(context, features, config.isExtended ? undefined : additions),
    mayDeleteCluster ? checkOtherWorkloads(running, isRebuilt ? "cluster" : "protect", deployed) : [],
  ]);
  warnOrThrow([...cluster.findings, ...more.flat(), ...features.flatMap((feature) => feature.findings ?? [])]);

  const monthlyCostUsd = estimateCost(allFeatures, config, surviving, catalog.sizes);
  return { ...context, cluster, additions, features, monthlyCostUsd };
}
