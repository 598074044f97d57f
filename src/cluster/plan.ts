// Decides, before any resource is declared, which cluster the stack runs on and at which version.
import * as digitalocean from "@pulumi/digitalocean";
import type { AppliedCluster } from "../applied";
import type { Config } from "../config";
import { report } from "../findings";
import { lookUp } from "../look-up";
import { checkImport } from "./import";
import { idOf, liveVersion, stateOf } from "./live";
import { summarize } from "./summary";
import { chooseVersion, compareWanted, type VersionChoice } from "./version";

export interface ManagedPlan {
  readonly version: VersionChoice;
  /** The cluster as it runs now; absent for a new one. */
  readonly before?: AppliedCluster;
  /** Set only in the run that takes the cluster over. */
  readonly importId?: string;
}

export type ClusterPlan = ManagedPlan | { readonly existingId: string };

export async function planCluster(
  { cluster: config, clusterName }: Config,
  kept: AppliedCluster | undefined,
): Promise<ClusterPlan> {
  if (config.existing) {
    return { existingId: config.existing === kept?.existing ? kept.id : await idOf(config.existing) };
  }
  const { validVersions } = await lookUp("the Kubernetes versions", digitalocean.getKubernetesVersions());

  const { importId } = config;
  if (importId && (!kept || kept.existing)) {
    const live = await lookUp(
      `the cluster ${importId}`,
      stateOf(digitalocean.KubernetesCluster.get("imported", importId)),
    );
    const before = summarize(live, config, {});
    report(checkImport(config, clusterName, live));
    // An import must change nothing, so a higher version waits for the next run.
    return { version: chooseVersion("latest", validVersions, before.version), before, importId };
  }

  // DigitalOcean may have upgraded by itself since the last run.
  const running = kept && compareWanted(config.version, kept.version) > 0 ? await liveVersion(kept) : kept?.version;
  const version = chooseVersion(config.version, validVersions, running);
  report(version.findings);
  return { version, before: kept };
}
