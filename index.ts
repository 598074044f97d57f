import { recordApplied } from "./src/applied";
import { createBackups } from "./src/backups";
import { keepLedger } from "./src/backups/live-steps";
import { createCluster } from "./src/cluster";
import { createProvider } from "./src/cluster/provider";
import { readConfig } from "./src/config";
import { estimateCost } from "./src/cost";
import { createEdge } from "./src/edge";
import { createLock, planEdit, readCatalog, readDeployed, reportDrift } from "./src/edits";
import type { ProgramOutputs } from "./src/outputs";
import { releaseOf } from "./src/site/release";
import { createWeb } from "./src/web";

/** Declares the whole stack from the `doks-nginx:` config keys, and returns its outputs. */
async function doksNginx(): Promise<ProgramOutputs> {
  // Whatever can be refused is refused here, before the first resource.
  const config = readConfig();
  const [deployed, catalog, release] = await Promise.all([
    readDeployed(config),
    readCatalog(config),
    releaseOf(config.site),
  ]);
  const plan = await planEdit(config, deployed, catalog);

  const cluster = createCluster(plan.cluster);
  const { provider, kubeconfig, sharedKubeconfig } = createProvider(cluster, config);
  const web = createWeb(config, { cluster, provider, kubeconfig, release, claimSize: plan.claimSize });
  const edge = plan.edge && createEdge(plan.edge, web, provider);
  const backups = createBackups(config.web, web, provider);
  void keepLedger(config, web);

  const resources = [...cluster.resources, provider, ...web.resources, ...(edge?.resources ?? []), ...backups];
  createLock(config, plan, cluster, resources);
  reportDrift(config, plan, cluster, resources);

  const monthlyCostUsd = estimateCost(config, plan, catalog);
  const applied = recordApplied(config, plan, cluster, web);
  const optional = { ...(edge && { url: edge.url }), ...(monthlyCostUsd && { monthlyCostUsd }) };
  return { ...cluster.outputs, kubeconfig: sharedKubeconfig, ...web.outputs, ...optional, applied };
}

export = doksNginx;
