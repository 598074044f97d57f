// After a failed update, Pulumi skips ignoreChanges unless an input differs. The provider would then see the lower
// `version` that ignoreChanges hides, and replace the cluster.
import type { DeployedCluster } from "../../deployed";

/** The provider's default, when `kubeconfigExpireSeconds` is 0. */
const WEEK_SECONDS = 7 * 24 * 3600;

/** Gives `kubeconfigExpireSeconds`, which each retry moves by one second, back and forth. */
export function forceHarmlessDiff(wanted: number, cluster: DeployedCluster | undefined): number {
  const other = wanted === 1 ? 2 : (wanted || WEEK_SECONDS) - 1;
  const hasOther = cluster?.settings.kubeconfigExpireSeconds === other;
  if (cluster?.lastUpdateFailed) return hasOther ? wanted : other;
  return hasOther ? other : wanted;
}
