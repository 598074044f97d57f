// What DigitalOcean has on offer.
import * as digitalocean from "@pulumi/digitalocean";
import { causeOf, lookUp, statusIn, withTimeout } from "../clients/digitalocean/look-up";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { warning } from "../common/findings";
import type { Settings } from "../config/schema";
import type { Size } from "../cost";

export interface Catalog {
  readonly versions: readonly string[];
  /** Undefined if they could not be read. */
  readonly sizes?: readonly Size[];
}

export async function readCatalog({ cluster }: Settings): Promise<Catalog> {
  if (cluster.existing) return { versions: [], sizes: [] };
  const [{ validVersions }, sizes] = await Promise.all([
    lookUp("cluster.version", "the Kubernetes versions", digitalocean.getKubernetesVersions()),
    readSizes(),
  ]);
  return { versions: validVersions, sizes };
}

async function readSizes(): Promise<Size[] | undefined> {
  try {
    return (await withTimeout("monthlyCostUsd", "the Droplet sizes", digitalocean.getSizes())).sizes;
  } catch (failure) {
    const scope = statusIn(failure) === "403" ? " It takes sizes:read." : "";
    const text = `left out, and sizes are not checked, since they could not be read ${causeOf(failure)}${scope}`;
    warnOrThrow([warning("no-estimate", "monthlyCostUsd", text)]);
    return undefined;
  }
}
