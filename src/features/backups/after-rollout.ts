// Tags the pods' volumes at the end of `pulumi up`, and warns of an unfinished restore or an overdue backup.
import * as pulumi from "@pulumi/pulumi";
import { clients } from "../../clients";
import type { Connection } from "../../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import { asWarning, warning } from "../../common/findings";
import { messageOf } from "../../common/values";
import { awaitOutput } from "../../core/sdk-internals";
import type { Web } from "../../core/web";
import { cloudOf, type Config } from "../../stack/config";
import type { BackupsSettings } from "./keys";
import { overdueBackups } from "./overdue";
import { unfinishedRestore } from "./restore/journal";
import { ownerOf } from "./volume-tags";
import { notTagged, tagVolumes } from "./volumes";

export async function afterRollout(config: Config<BackupsSettings>, connection: Connection, web: Web): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet) return;
  const cloud = await cloudOf(config);

  // A restore needs the volumes' DigitalOcean tags only if a snapshot or a retained volume can outlive the cluster.
  if (config.web.backups || config.web.storageClass.endsWith("-retain")) {
    await Promise.all(web.resources.map(({ id }) => awaitOutput(id)));
    try {
      await tagVolumes(statefulSet, cloud, ownerOf(await clients().identifyOwnStack()));
    } catch (failure) {
      warnOrThrow([warning("volumes-not-noted", "web.backups", notTagged(messageOf(failure)))]);
    }
  }

  if (!(await web.rollout)) return;
  // Failures are ignored here, because the health check of the site reports an unreachable cluster.
  const restore = await unfinishedRestore(statefulSet, pulumi.getStack()).catch(() => []);
  const overdue = config.web.backups
    ? await overdueBackups({ statefulSet, cloud, clock: clients().clock }).catch(() => [])
    : [];
  warnOrThrow([...restore, ...overdue].map(asWarning));
}
