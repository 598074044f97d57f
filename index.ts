import { readApplied, recordApplied } from "./src/applied";
import { checkChange } from "./src/change";
import { createCluster } from "./src/cluster";
import { planCluster } from "./src/cluster/plan";
import { createProvider } from "./src/cluster/provider";
import { checkAndPriceSizes } from "./src/cluster/sizes";
import { readConfig } from "./src/config";
import { estimateCost } from "./src/cost";
import { createEdge } from "./src/edge";
import { planEdge } from "./src/edge/plan";
import type { ProgramOutputs } from "./src/outputs";
import { createWeb } from "./src/web";

/** Declares the whole stack from the `doks-nginx:` config keys, and returns its outputs. */
async function doksNginx(): Promise<ProgramOutputs> {
  // Whatever can be refused is refused here, before the first resource.
  const config = readConfig();
  const kept = checkChange(config, await readApplied());
  const [clusterPlan, edgePlan, prices] = await Promise.all([
    planCluster(config, kept.cluster),
    planEdge(config.web.loadBalancer),
    checkAndPriceSizes(config.cluster, kept.cluster),
  ]);

  const cluster = createCluster(config, clusterPlan);
  const { provider, kubeconfig } = createProvider(cluster, config);
  const web = createWeb(config, kept.web, { provider, cluster: cluster.resource, pools: cluster.pools });
  const url = edgePlan && createEdge(edgePlan, web, provider);

  const monthlyCostUsd = prices && estimateCost(config, kept.cluster, prices);
  const applied = recordApplied(config.protect, cluster.applied, web.applied);
  const optional = { ...(url && { url }), ...(monthlyCostUsd && { monthlyCostUsd }) };
  return { ...cluster.outputs, kubeconfig, ...web.outputs, ...optional, applied };
}

export = doksNginx;
