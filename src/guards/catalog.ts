// What DigitalOcean has on offer.
import { listSizes, readOptions, type Size } from "../clients/digitalocean/look-ups";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { lookUp } from "../clients/pulumi/look-up";
import { cloudOf } from "../cluster/account";
import { warning } from "../common/findings";
import { messageOf } from "../common/values";
import type { Config } from "../config";

export interface Catalog {
  readonly versions: readonly string[];
  /** Undefined if they could not be read. */
  readonly sizes?: readonly Size[];
}

export async function readCatalog(config: Config): Promise<Catalog> {
  if (config.cluster.existing) return { versions: [], sizes: [] };
  const cloud = await cloudOf(config);
  const [{ versions }, sizes] = await Promise.all([
    lookUp("cluster.version", "the Kubernetes versions", readOptions(cloud)),
    listSizes(cloud).catch(warnOfNoSizes),
  ]);
  return { versions, sizes };
}

function warnOfNoSizes(failure: unknown): undefined {
  const text = `left out, and sizes are not checked, since they could not be read. ${messageOf(failure)}`;
  warnOrThrow([warning("no-estimate", "monthlyCostUsd", text)]);
}
