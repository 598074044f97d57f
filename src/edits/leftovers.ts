// A rebuild that stops halfway leaves the old objects marked for deletion, and the next run deletes them by name.
import type { Settings } from "../config/schema";
import type { Deployed } from "../deployed";
import { error, type Finding } from "../runtime/findings";

const FINISH = "Finish it first: put back the stack file of that run, fix what made it fail, and run `pulumi up`.";

export function* checkLeftovers({ protect, web }: Settings, deployed: Deployed, targetId?: string): Iterable<Finding> {
  const wantedAgain = deployed.leftovers.find(
    ({ clusterId, namespace, key, name }) => clusterId === targetId && namespace === web.namespace && name === web[key],
  );
  if (wantedAgain) {
    const text = `an unfinished rebuild has still to delete ${wantedAgain.name}, and would delete what this run makes under that name.`;
    yield error("rebuild-unfinished", `web.${wantedAgain.key}`, `${text} ${FINISH}`);
  } else if (protect && deployed.leftovers.length > 0) {
    const text = "an unfinished rebuild has still to delete the old site, and `protect` would not stop that.";
    yield error("rebuild-unfinished", "protect", `${text} ${FINISH}`);
  }
}
