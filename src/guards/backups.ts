// What an edit does to the backups, and what a stack risks without them.
import * as pulumi from "@pulumi/pulumi";
import { warning, type Finding } from "../common/findings";
import type { Settings } from "../config/schema";
import type { Deployed } from "../deployed";

export function* checkBackups(
  { protect, cluster, web }: Settings,
  deployed: Deployed,
  isRebuilt: boolean,
): Iterable<Finding> {
  const key = "web.backups";
  const hasBackups = deployed.backups !== undefined;
  if (hasBackups && isRebuilt && deployed.cluster?.settings.destroyAllAssociatedResources) {
    const text =
      "deleting the old cluster deletes its backups too. To keep them, first deploy this key as false on its own.";
    yield warning("backups-deleted", "cluster.destroyAllAssociatedResources", text);
  } else if (hasBackups && isRebuilt && deployed.cluster?.settings.region !== cluster.region) {
    const text = `the backups stay in the old region, and stay billed. They cannot be restored in ${cluster.region}.`;
    yield warning("backups-left-behind", "cluster.region", text);
  } else if (hasBackups && !web.backups) {
    const stay =
      "Those that exist stay, and can be restored. They are no longer pruned, and are billed until you delete them.";
    yield warning("backups-off", key, `no more backups are taken. ${stay}`);
  } else if (protect && !web.backups && pulumi.runtime.isDryRun()) {
    // An `up` runs the program twice, and once is enough.
    yield warning("no-backups", key, "nothing backs up this protected stack's volumes. Set it to true.");
  }
}
