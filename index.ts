import { recordApplied } from "./src/applied";
import { createBackups, keepLedger } from "./src/backups";
import { createCluster } from "./src/cluster";
import { createProvider } from "./src/cluster/provider";
import { readConfig } from "./src/config";
import { estimateCost } from "./src/cost";
import { createEdge } from "./src/edge";
import { checkAdditions, checkRetry, createLock, planEdit, readCatalog, readDeployed, reportDrift } from "./src/edits";
import type { ProgramOutputs } from "./src/outputs";
import { releaseOf } from "./src/site/release";
import { createNamespace, createWeb } from "./src/web";
import type * as extension from "./src/web/additions";

/** Declares the whole stack from the `doks-nginx:` config keys, and returns its outputs. */
async function doksNginx({ extend }: doksNginx.Options = {}): Promise<ProgramOutputs> {
  // Whatever the stack file can be refused for is refused here, before the first resource.
  const config = readConfig({ isExtended: extend !== undefined });
  const reading = Promise.all([readDeployed(config), readCatalog(config), releaseOf(config.site)]);
  const [deployed, catalog, release] = await reading;
  const plan = await planEdit(config, deployed, catalog, release);

  const cluster = createCluster(plan.cluster);
  const { provider, kubeconfig, sharedKubeconfig } = createProvider(cluster, config);
  const namespace = createNamespace(config, cluster, provider);
  const handles = { cluster: cluster.resource, provider, namespace };
  const additions = extend ? checkAdditions(config, await extend(handles)) : {};
  const { claims, content } = plan;
  const web = createWeb(config, { cluster, provider, kubeconfig, namespace, release, additions, claims, content });
  const edge = plan.edge && createEdge(plan.edge, web, provider);
  const backups = createBackups(config.web, web, provider);
  void keepLedger(config, web);

  const resources = [...cluster.resources, provider, ...web.resources, ...(edge?.resources ?? []), ...backups];
  createLock(config, plan, cluster, resources);
  reportDrift(config, plan, cluster, resources);
  await checkRetry(config, plan, cluster);

  const monthlyCostUsd = estimateCost(config, plan.surviving, catalog.sizes);
  const applied = recordApplied(config, plan, cluster, web);
  const optional = { ...(edge && { url: edge.url }), ...(monthlyCostUsd && { monthlyCostUsd }) };
  return { ...cluster.outputs, kubeconfig: sharedKubeconfig, ...web.outputs, ...optional, applied };
}

declare namespace doksNginx {
  export type Options = extension.Options;
  export type Handles = extension.Handles;
  export type Additions = extension.Additions;
}
export = doksNginx;
