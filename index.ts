import { createBackups } from "./src/backups";
import { tagVolumesAfterRollout } from "./src/backups/after-rollout";
import { awaitSteps } from "./src/clients/pulumi/diagnostics";
import { createCluster } from "./src/cluster";
import { createProvider } from "./src/cluster/provider";
import { readConfig } from "./src/config";
import { estimateCost } from "./src/cost";
import { readDeployed } from "./src/deployed/read";
import { createEdge } from "./src/edge";
import { createAlerts } from "./src/edge/alerts";
import { reloadAliases } from "./src/edge/reload-aliases";
import { checkAdditions, createLock, planEdit, readCatalog, reconcileRejectedUpdate, reportDrift } from "./src/guards";
import { checkSiteAfterRollout } from "./src/health/after-rollout";
import { watchRollout } from "./src/health/during-rollout";
import type { ProgramOutputs } from "./src/outputs";
import { forgetReleases, publishToRunningPods, publishToStartingPods, readRelease } from "./src/releases";
import { createWeb } from "./src/web";
import type * as extension from "./src/web/additions";
import { connect } from "./src/web/connect";
import { createDesired } from "./src/web/desired";
import { growClaims } from "./src/web/grow-claims";
import { createNamespace } from "./src/web/namespace";

/** Declares the whole stack from the `doks-nginx:` config keys, and returns its outputs. */
async function doksNginx({ extend }: doksNginx.Options = {}): Promise<ProgramOutputs> {
  // Whatever the stack file can be refused for is refused here, before the first resource.
  const config = readConfig({ isExtended: extend !== undefined });
  const reading = Promise.all([readDeployed(config), readCatalog(config), readRelease(config.folder, config.web)]);
  const [deployed, catalog, release] = await reading;
  const plan = await planEdit(config, deployed, catalog, release);

  const cluster = createCluster(plan.cluster, config);
  const { provider, kubeconfig, sharedKubeconfig } = createProvider(cluster, config);
  const namespace = createNamespace(config, cluster, provider);
  const handles = { cluster: cluster.resource, provider, namespace };
  const additions = extend ? await checkAdditions(config, plan, await extend(handles)) : {};
  const connection = connect(config.web, kubeconfig);
  const desired = createDesired(config.web, handles, additions, plan);
  const beforeRollout = publishToRunningPods(connection, config.web, desired, plan.folder);
  const web = createWeb(config, { cluster, provider, namespace, additions, desired, beforeRollout, ...plan.web });
  const edge = plan.edge && createEdge(plan.edge, web, provider);
  const alerts = edge ? createAlerts(config, edge, deployed.alerts) : [];
  const backups = createBackups(config.web, web, provider, connection);

  const resources = [cluster.resources, provider, web.resources, edge?.resources ?? [], alerts, backups].flat();
  createLock(config, plan, cluster, resources);
  reportDrift(config, plan, cluster, resources);

  // What `up` does outside Pulumi's resources: before the rollout, during it and after it. A preview does none of it.
  const checkSite = (): Promise<void> => checkSiteAfterRollout(connection, config, plan.surviving, web);
  await awaitSteps([
    reconcileRejectedUpdate(config, plan, cluster),
    publishToStartingPods(beforeRollout, web.rollout, checkSite),
    watchRollout(connection, web),
    growClaims(connection, config.web, desired, web),
    reloadAliases(connection, config.web, web),
    tagVolumesAfterRollout(connection, config, web),
    forgetReleases(connection, plan.leavesFolder, web.rollout),
  ]);

  const monthlyCostUsd = estimateCost(config, plan.surviving, catalog.sizes);
  const optional = { ...desired.outputs, ...edge?.outputs, ...(monthlyCostUsd && { monthlyCostUsd }) };
  return { ...cluster.outputs, kubeconfig: sharedKubeconfig, ...web.outputs, ...optional };
}

declare namespace doksNginx {
  export type Options = extension.Options;
  export type Handles = extension.Handles;
  export type Additions = extension.Additions;
}
export = doksNginx;
