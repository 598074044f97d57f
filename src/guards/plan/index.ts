// Compares the stack file with what is deployed, refuses what must not happen, and says what to build.
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import type { ClusterArgs } from "../../cluster";
import { cloudOf } from "../../cluster/account";
import type { Config } from "../../config";
import type { Deployed } from "../../deployed";
import { findTargetCluster, type TargetCluster } from "../../deployed/target-cluster";
import type { EdgeArgs } from "../../edge";
import type { FolderPlan } from "../../releases";
import type { FolderRelease } from "../../releases/folder-release";
import type { WebArgs } from "../../web";
import { checkBackups } from "../backups";
import { checkDropletLimit, checkRoomForPods } from "../capacity";
import type { Catalog } from "../catalog";
import { checkEdits } from "../check-edits";
import { checkNamespace, checkStorageClass, withLiveClaimSize, withLiveReplicas } from "../cluster-objects";
import { checkDropletSizes } from "../droplet-sizes";
import { checkLeftOut, checkRemovedAccessRules } from "../left-out";
import { withLivePoolSize } from "../live-pool-size";
import { checkOtherWorkloads } from "../other-workloads";
import { checkPendingDeletes } from "../pending-deletes";
import { checkRollout } from "../rollout";
import { planCluster } from "./cluster";
import { planContent } from "./content";
import { checkReplacedCertificates, planEdge } from "./edge";
import { planFolder } from "./folder";

export interface Plan {
  readonly cluster: ClusterArgs;
  readonly edge?: EdgeArgs;
  readonly web: Pick<WebArgs, "claims" | "content">;
  /** Undefined unless web.content is a folder. */
  readonly folder?: FolderPlan;
  /** Whether the content was a folder, and is none any more. */
  readonly leavesFolder: boolean;
  /** Whether the stack is protected before or after this run. */
  readonly isProtected: boolean;
  /** What is deployed, less what this run makes anew. */
  readonly surviving: Deployed;
  /** The running cluster, unless this run makes one. */
  readonly target?: TargetCluster;
}

export async function planEdit(
  config: Config,
  recorded: Deployed,
  catalog: Catalog,
  release?: FolderRelease,
): Promise<Plan> {
  // Pulumi's own protection lets a replacement through when the same edit adds or drops it.
  const isProtected = config.protect || recorded.isProtected;
  const target = await findTargetCluster(config, recorded);
  const resized = await withLivePoolSize(config, recorded);
  const grown = await withLiveClaimSize(config.web, resized, target);
  const deployed = isProtected ? await withLiveReplicas(config.web, grown, target) : grown;

  const { surviving, findings } = checkEdits(config, deployed, target?.id, isProtected);
  if (isProtected) findings.push(...checkLeftOut(config, deployed), ...checkRemovedAccessRules(config, deployed));
  warnOrThrow([
    ...findings,
    ...checkPendingDeletes(config, deployed, target?.id),
    ...checkDropletSizes(config, surviving, catalog.sizes),
    ...checkRoomForPods(config, surviving),
  ]);

  // The edit is allowed. What is left to ask needs the cloud, and a cluster that is rebuilt has nothing to tell.
  const isRebuilt = Boolean(deployed.cluster?.isManaged && !surviving.cluster);
  const running = isRebuilt ? undefined : target;
  const claims = {
    areNew: deployed.web !== undefined && surviving.web === undefined,
    idleSize: config.web.replicas === 0 ? surviving.web?.settings.storage : undefined,
  };
  warnOrThrow(release?.findings ?? []);
  const web = { claims, content: planContent(config.web, release, deployed.published) };
  const mayDeleteCluster = target?.isOwn && (isRebuilt || (recorded.isProtected && !config.protect));

  const cloud = await cloudOf(config);
  const [cluster, edge, folder, ...more] = await Promise.all([
    planCluster(config, surviving, catalog, running),
    planEdge(cloud, config.web, surviving),
    release && planFolder(config.web, release, surviving, running),
    checkDropletLimit(cloud, config, surviving),
    checkNamespace(config.web, surviving, running),
    checkStorageClass(config.web, surviving, running),
    checkRollout(config.web, { surviving, target: running, web }, config.isExtended ? undefined : {}),
    mayDeleteCluster
      ? checkOtherWorkloads(target, isRebuilt ? "cluster" : "protect", deployed.web?.settings.namespace)
      : [],
  ]);
  more.push(folder?.findings ?? [], await checkReplacedCertificates(cloud, surviving, edge.args));
  warnOrThrow([...cluster.findings, ...edge.findings, ...more.flat(), ...checkBackups(config, deployed, isRebuilt)]);
  const leavesFolder = !release && surviving.published?.folder !== undefined;
  const args = { cluster: cluster.args, edge: edge.args, folder: folder?.args, web };
  return { ...args, leavesFolder, isProtected, surviving, target: running };
}
