import { clients } from "../clients";
import type { Connection } from "../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import { cloudOf } from "../cluster/account";
import { warning } from "../common/findings";
import { messageOf } from "../common/values";
import type { Config } from "../config";
import type { Web } from "../web";
import { ownerOf } from "./volume-tags";
import { notTagged, tagVolumes } from "./volumes";

/** Once the claims are there, and only if a snapshot or a volume of this stack can outlive its cluster. */
export async function tagVolumesAfterRollout(connection: Connection, config: Config, web: Web): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet || !(config.web.backups || config.web.storageClass.endsWith("-retain"))) return;
  // If one of them has failed, Pulumi says so.
  await Promise.allSettled(web.resources.map(({ id }) => awaitOutput(id)));
  try {
    await tagVolumes(statefulSet, await cloudOf(config), ownerOf(await clients().identifyOwnStack()));
  } catch (failure) {
    warnOrThrow([warning("volumes-not-noted", "web.backups", notTagged(messageOf(failure)))]);
  }
}
