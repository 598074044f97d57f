// This import comes first, because it starts reading the stack's state while the other modules load.
import "./src/clients/pulumi/own-stack";
import { createCluster } from "./src/core/cluster";
import { createProvider } from "./src/core/provider";
import { createNamespace, createWeb } from "./src/core/web";
import { FEATURES } from "./src/features";
import type { ProgramOutputs } from "./src/outputs";
import { callExtend } from "./src/stack/additions";
import type * as extension from "./src/stack/additions/types";
import { readConfig } from "./src/stack/config";
import { reportDrift } from "./src/stack/guards/drift";
import { createLock } from "./src/stack/guards/lock";
import { planUpdate } from "./src/stack/plan";
import { createFeatures, finishUpdate, preparePods } from "./src/stack/update";

/** Declares the whole stack from the `doks-nginx:` config keys, and returns its outputs. */
async function doksNginx({ extend }: doksNginx.Options = {}): Promise<ProgramOutputs> {
  // These two calls can refuse the stack file, so they come before the first resource.
  const config = await readConfig(FEATURES, { isExtended: extend !== undefined });
  const plan = await planUpdate(FEATURES, config);

  const cluster = createCluster(plan.cluster.args, plan.cluster.options);
  const { provider, kubeconfig, sharedKubeconfig } = createProvider(cluster, config.credentials);
  const options = { provider, protect: config.protect };
  const namespace = createNamespace(config.web.namespace, cluster, options);

  // The stack file, the features and the project's `extend` function add to the pods through patches.
  const additions = await callExtend(extend, { cluster: cluster.resource, provider, namespace }, plan);
  const pods = await preparePods(plan, { cluster, provider, kubeconfig, namespace }, additions);
  const web = createWeb({ ...config.web, claims: pods.claims, patches: pods.patches }, namespace, options);
  const features = createFeatures(plan, pods, web);

  const ofFeatures = features.flatMap((feature) => feature.resources);
  const resources = [cluster.resource, ...cluster.extraPools, provider, ...web.resources, ...ofFeatures];
  createLock(plan, cluster, resources);
  reportDrift(plan, cluster, resources);
  await finishUpdate(plan, cluster, pods, web, features);

  const { monthlyCostUsd } = plan;
  const outputs = {
    ...cluster.outputs,
    kubeconfig: sharedKubeconfig,
    ...web.outputs,
    ...(monthlyCostUsd && { monthlyCostUsd }),
  };
  return features.reduce<ProgramOutputs>((all, feature) => ({ ...all, ...feature.outputs }), outputs);
}

declare namespace doksNginx {
  export type Options = extension.Options;
  export type Handles = extension.Handles;
  export type Additions = extension.Additions;
}
export = doksNginx;
