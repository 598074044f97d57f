// After a failed update, the engine updates the cluster again. If nothing differs, it does so without `ignoreChanges`,
// and the provider sees the old, lower version that those hide. So such a run is given a difference that does no harm.
import type { DeployedCluster } from "../deployed";

/** What the provider takes 0 for. */
const WEEK_SECONDS = 7 * 24 * 3600;

/** The wanted life of a token that nothing uses, or one that is a second off. It flips between the two with each retry. */
export function tokenSecondsToSend(wanted: number, cluster: DeployedCluster | undefined): number {
  const other = wanted === 1 ? 2 : (wanted || WEEK_SECONDS) - 1;
  const hasOther = cluster?.settings.kubeconfigExpireSeconds === other;
  if (cluster?.lastUpdateFailed) return hasOther ? wanted : other;
  return hasOther ? other : wanted;
}
