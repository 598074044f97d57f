// The one thing that an `up` does for a restore, outside Pulumi's resources. A preview does not do it.
import { clients } from "../clients";
import { cloudOf } from "../cluster/account";
import type { Config } from "../config";
import { report } from "../runtime/diagnostics";
import { warning } from "../runtime/findings";
import { settle } from "../runtime/sdk-internals";
import { messageOf } from "../runtime/values";
import type { Web } from "../web";
import { ownerOf } from "./ledger";
import { noteVolumes, notNoted } from "./volumes";

/** Once the claims are there, and only if a snapshot or a volume of this stack can outlive its cluster. */
export async function keepLedger(config: Config, web: Web): Promise<void> {
  const workload = await web.connection;
  if (!workload || !(config.web.backups || config.web.storageClass.endsWith("-retain"))) return;
  // If one of them has failed, Pulumi says so.
  await Promise.allSettled(web.resources.map(({ id }) => settle(id)));
  try {
    await noteVolumes(workload, await cloudOf(config), ownerOf(await clients().identifyOwnStack()));
  } catch (failure) {
    report([warning("volumes-not-noted", "web.backups", notNoted(messageOf(failure)))]);
  }
}
