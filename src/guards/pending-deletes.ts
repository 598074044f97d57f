// A rebuild that stops halfway leaves the old objects marked for deletion, and the next run deletes them by name.
import { error, type Finding } from "../common/findings";
import type { Settings } from "../config/schema";
import type { Deployed } from "../deployed";

const FINISH = "Finish it first: put back the stack file of that run, fix what made it fail, and run `pulumi up`.";

export function* checkPendingDeletes(
  { protect, web }: Settings,
  deployed: Deployed,
  targetId?: string,
): Iterable<Finding> {
  const wantedAgain = deployed.pendingDeletes.find(
    ({ clusterId, namespace, key, name }) => clusterId === targetId && namespace === web.namespace && name === web[key],
  );
  if (wantedAgain) {
    const text = `an unfinished rebuild has still to delete ${wantedAgain.name}, and would delete what this run makes under that name.`;
    yield error("rebuild-unfinished", `web.${wantedAgain.key}`, `${text} ${FINISH}`);
  } else if (protect && deployed.pendingDeletes.length > 0) {
    const text = "an unfinished rebuild has still to delete the old site, and `protect` would not stop that.";
    yield error("rebuild-unfinished", "protect", `${text} ${FINISH}`);
  }
}
