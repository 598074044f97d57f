// What DigitalOcean's limits on snapshots mean for web.backups.
import { error, show, warning, type Finding } from "../../common/findings";
import { shortestGapInMinutes } from "../schedule";
import type { Settings } from "../schema";
import type { Rule } from "./rule";

const LEAST_MINUTES_BETWEEN = 10;

function* rate({ web: { backups } }: Settings): Iterable<Finding> {
  const gap = backups ? shortestGapInMinutes(backups.schedule) : Infinity;
  if (gap >= LEAST_MINUTES_BETWEEN) return;
  const limit = `DigitalOcean takes one snapshot of a volume every ${LEAST_MINUTES_BETWEEN} minutes`;
  const text = `${show(backups?.schedule)} has runs only ${gap} min apart, and ${limit}. Run it less often, as in "0 * * * *".`;
  yield error("invalid-value", "web.backups.schedule", text);
}

function* survival({ protect, cluster, web }: Settings): Iterable<Finding> {
  if (!protect || !web.backups || !cluster.destroyAllAssociatedResources) return;
  const text = "deleting the cluster would delete the backups too. Set this to false, so that they outlive it.";
  yield warning("backups-deleted", "cluster.destroyAllAssociatedResources", text);
}

export const backupRules: readonly Rule[] = [
  { check: rate, reads: ["web.backups.schedule"] },
  { check: survival, reads: ["protect", "web.backups", "cluster.destroyAllAssociatedResources"] },
];
