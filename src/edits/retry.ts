// After a failed update, the engine updates the cluster again. If nothing differs, it does so without `ignoreChanges`,
// and the provider sees the old, lower version that those hide. So such a run is given a difference that does no harm.
import type { DeployedCluster } from "../deployed";

/** The provider's own default. */
const WEEK_SECONDS = 7 * 24 * 3600;

/** The wanted life of a token that nothing uses, or one second more. It flips between the two with each retry. */
export function tokenSecondsToSend(
  wanted: number | undefined,
  cluster: DeployedCluster | undefined,
): number | undefined {
  const oneMore = (wanted || WEEK_SECONDS) + 1;
  const hasOneMore = cluster?.settings.kubeconfigExpireSeconds === oneMore;
  if (cluster?.lastUpdateFailed) return hasOneMore ? wanted : oneMore;
  return hasOneMore ? oneMore : wanted;
}
