// What DigitalOcean has on offer, and whether it has what the pools ask for.
import * as digitalocean from "@pulumi/digitalocean";
import { distance as levenshtein } from "fastest-levenshtein";
import { poolsOf, type Settings } from "../config/schema";
import { error, report, warning, type Finding } from "../runtime/findings";
import { causeOf, inTime, lookUp, statusIn } from "../runtime/look-up";
import type { Deployed } from "./deployed";

export type Size = Pick<
  digitalocean.types.output.GetSizesSize,
  "slug" | "vcpus" | "memory" | "priceMonthly" | "available" | "regions"
>;

export interface Catalog {
  readonly versions: readonly string[];
  /** Undefined if they could not be read. */
  readonly sizes?: readonly Size[];
}

const LEAST_MEGABYTES = 2048;
/** For a token that may not read the sizes. */
const SLUG_OF_LESS = /-(512mb|1gb)(-|$)/;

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
    return (await inTime("monthlyCostUsd", "the Droplet sizes", digitalocean.getSizes())).sizes;
  } catch (failure) {
    const scope = statusIn(failure) === "403" ? " It takes sizes:read." : "";
    const text = `left out, and sizes are not checked, since they could not be read ${causeOf(failure)}${scope}`;
    report([warning("no-estimate", "monthlyCostUsd", text)]);
    return undefined;
  }
}

export function* checkSizes({ cluster }: Settings, deployed: Deployed, { sizes }: Catalog): Iterable<Finding> {
  if (cluster.existing) return;
  const { region } = cluster;
  const inRegion = sizes?.filter(({ available, regions }) => available && regions.includes(region));
  if (sizes && inRegion?.length === 0 && !deployed.cluster) {
    const regions = [...new Set(sizes.flatMap((size) => size.regions))].sort();
    const text = `DigitalOcean has no Droplets in ${region}. Use one of ${regions.join(", ")}.`;
    yield error("region-unknown", "cluster.region", text);
    return;
  }

  for (const { key, name, size } of poolsOf(cluster)) {
    const pool = key === "cluster.nodePool" ? deployed.cluster?.settings.nodePool : deployed.pools.get(name)?.settings;
    // A pool that runs on a size already, or is to be imported with it, must not be blocked by that.
    const isRunning = pool !== undefined || (key === "cluster.nodePool" && cluster.importId !== undefined);
    const listed = sizes?.find(({ slug }) => slug === size);
    const isTooSmall = listed ? listed.memory < LEAST_MEGABYTES : SLUG_OF_LESS.test(size);

    if (isTooSmall && !isRunning) {
      const text = `${size} is too small: a node needs 2 GB of memory. Use s-1vcpu-2gb or larger.`;
      yield error("size-too-small", `${key}.size`, text);
    } else if (inRegion && !inRegion.some(({ slug }) => slug === size)) {
      const text = `${region} does not have ${size}. Some that it has: ${nearestTo(size, listed, inRegion).join(", ")}.`;
      yield { level: isRunning ? "warning" : "error", code: "size-unavailable", key: `${key}.size`, text };
    }
    if (sizes && !listed && isRunning) {
      yield warning(
        "no-estimate",
        "monthlyCostUsd",
        `left out, since DigitalOcean no longer lists a price for ${size}.`,
      );
    }
  }
}

/** In price, or in spelling for a size that no region has. */
function nearestTo(slug: string, wanted: Size | undefined, sizes: readonly Size[]): string[] {
  const distance = (size: Size): number =>
    wanted ? Math.abs(size.priceMonthly - wanted.priceMonthly) : levenshtein(slug, size.slug);
  const usable = sizes.filter(({ memory }) => memory >= LEAST_MEGABYTES);
  const nearest = usable.sort((a, b) => distance(a) - distance(b)).slice(0, 5);
  return nearest.map(({ slug }) => slug);
}
