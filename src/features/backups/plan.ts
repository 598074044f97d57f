// Plans the backups' part of an update, and warns of what an edit does to the existing backups.
import * as pulumi from "@pulumi/pulumi";
import { warning, type Finding } from "../../common/findings";
import type { FeaturePlan, PlanContext } from "../../stack/feature";
import { readBackups } from "./deployed";
import type { BackupsSettings } from "./keys";

/** Each module is loaded on first use, so a run that does not need it starts faster. */
const load = {
  resources: () => require("./resources") as typeof import("./resources"),
  afterRollout: () => require("./after-rollout") as typeof import("./after-rollout"),
};

export function planBackups(context: PlanContext<BackupsSettings>): FeaturePlan {
  const { config } = context;
  const { backups } = config.web;
  return {
    findings: [...checkBackups(context)],
    create: (created) => ({
      resources: backups ? load.resources().createBackups(config.web, backups, created) : [],
      steps: (web) =>
        pulumi.runtime.isDryRun() ? [] : [load.afterRollout().afterRollout(config, created.connection, web)],
    }),
  };
}

function* checkBackups({ config, deployed, surviving }: PlanContext<BackupsSettings>): Iterable<Finding> {
  const { protect, cluster, web } = config;
  const hasBackups = readBackups(deployed.resources) !== undefined;
  const isRebuilt = deployed.cluster?.isManaged && !surviving.cluster;
  if (hasBackups && isRebuilt && deployed.cluster?.settings.destroyAllAssociatedResources) {
    const text =
      "deleting the old cluster deletes its backups too. To keep them, first deploy this key as false on its own.";
    yield warning("backups-deleted", "cluster.destroyAllAssociatedResources", text);
  } else if (hasBackups && isRebuilt && deployed.cluster?.settings.region !== cluster.region) {
    const text = `the backups stay in the old region, and stay billed. They cannot be restored in ${cluster.region}.`;
    yield warning("backups-left-behind", "cluster.region", text);
  } else if (hasBackups && !web.backups) {
    const text =
      "no more backups are taken. Existing backups can still be restored, and are billed until you delete them.";
    yield warning("backups-off", "web.backups", text);
  } else if (protect && !web.backups && pulumi.runtime.isDryRun()) {
    // `pulumi up` runs the program for its preview and again for the update. Only the preview warns, to avoid a repeat.
    yield warning("no-backups", "web.backups", "nothing backs up this protected stack's volumes. Set it to true.");
  }
}
