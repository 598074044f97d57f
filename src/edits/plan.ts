// Compares the stack file with what is deployed, refuses what must not happen, and says what to build.
import type { ClusterArgs } from "../cluster";
import type { Config } from "../config";
import type { Deployed } from "../deployed";
import type { EdgeArgs } from "../edge";
import { report } from "../runtime/diagnostics";
import type { Release } from "../site/release";
import type { ContentArgs } from "../web/pod";
import type { ClaimArgs } from "../web/stateful-set";
import { checkBackups } from "./backups";
import type { Catalog } from "./catalog";
import { planCluster } from "./cluster-plan";
import { checkEdits } from "./guards";
import { planEdge } from "./hostname";
import { checkLeftOut, checkRemovedGuards } from "./left-out";
import { checkLeftovers } from "./leftovers";
import { planContent } from "./lingering";
import { checkNamespace, checkStorageClass, withLiveReplicas } from "./live-site";
import { withLiveSize } from "./resized";
import { checkSizes } from "./sizes";
import { findTarget } from "./target";

export interface Plan {
  readonly cluster: ClusterArgs;
  readonly edge?: EdgeArgs;
  readonly claims: ClaimArgs;
  /** Undefined for the starter page. */
  readonly content?: ContentArgs;
  /** Whether the stack is protected before or after this run. */
  readonly isProtected: boolean;
  /** What is deployed, less what this run makes anew. */
  readonly surviving: Deployed;
}

export async function planEdit(config: Config, recorded: Deployed, catalog: Catalog, release?: Release): Promise<Plan> {
  // Pulumi's own protection lets a replacement through when the same edit adds or drops it.
  const isProtected = config.protect || recorded.isProtected;
  const target = await findTarget(config, recorded);
  const resized = await withLiveSize(config, recorded);
  const deployed = isProtected ? await withLiveReplicas(config.web, resized, target) : resized;

  const { surviving, findings } = checkEdits(config, deployed, target?.id, isProtected);
  if (isProtected) findings.push(...checkLeftOut(config, deployed), ...checkRemovedGuards(config, deployed));
  report([
    ...findings,
    ...checkLeftovers(config, deployed, target?.id),
    ...checkSizes(config, surviving, catalog.sizes),
  ]);

  // The edit is allowed. What is left to ask needs the cloud, and a cluster that is rebuilt has nothing to tell.
  const isRebuilt = Boolean(deployed.cluster?.isManaged && !surviving.cluster);
  const running = isRebuilt ? undefined : target;
  const [cluster, edge, ...more] = await Promise.all([
    planCluster(config, surviving, catalog, running),
    planEdge(config.web, surviving),
    checkNamespace(config.web, surviving, running),
    checkStorageClass(config.web, surviving, running),
  ]);
  report([...cluster.findings, ...edge.findings, ...more.flat(), ...checkBackups(config, deployed, isRebuilt)]);

  const claims = {
    areNew: deployed.site !== undefined && surviving.site === undefined,
    idleSize: config.web.replicas === 0 ? surviving.site?.settings.storage : undefined,
  };
  return {
    cluster: cluster.args,
    edge: edge.args,
    claims,
    content: planContent(config.web, release, deployed.published),
    isProtected,
    surviving,
  };
}
