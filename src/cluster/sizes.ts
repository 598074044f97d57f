import * as digitalocean from "@pulumi/digitalocean";
import type { AppliedCluster } from "../applied";
import { poolsOf, type ClusterConfig } from "../config/schema";
import { error, report, warning, type Finding } from "../findings";
import { lookUp } from "../look-up";

type Size = digitalocean.types.output.GetSizesSize;

/** Monthly prices by size, after checking that the region has each pool's. Undefined when a price is not to be had. */
export async function checkAndPriceSizes(
  cluster: ClusterConfig,
  kept: AppliedCluster | undefined,
): Promise<Map<string, number> | undefined> {
  if (cluster.existing) return new Map();
  const answer = await lookUp("the Droplet sizes", digitalocean.getSizes()).catch((failure: Error) => {
    report([
      warning(
        "monthlyCostUsd",
        `left out, and sizes are not checked. It takes the scope sizes:read. ${failure.message}`,
      ),
    ]);
  });
  if (!answer) return undefined;
  report(checkSizes(cluster, kept, answer.sizes));
  const prices = new Map(answer.sizes.map(({ slug, priceMonthly }) => [slug, priceMonthly]));
  if (poolsOf(cluster).every(({ size }) => prices.has(size))) return prices;
  report([warning("monthlyCostUsd", "left out, since DigitalOcean no longer lists a price for every pool's size.")]);
  return undefined;
}

function* checkSizes(cluster: ClusterConfig, kept: AppliedCluster | undefined, sizes: Size[]): Iterable<Finding> {
  const { region } = cluster;
  const here = sizes.filter(({ available, regions }) => available && regions.includes(region));
  if (here.length === 0 && !kept) {
    const regions = [...new Set(sizes.flatMap((size) => size.regions))].sort();
    yield error("cluster.region", `DigitalOcean has no Droplets in ${region}. Use one of ${regions.join(", ")}.`);
    return;
  }
  for (const { key, name, size } of poolsOf(cluster)) {
    if (here.some(({ slug }) => slug === size)) continue;
    const price = sizes.find(({ slug }) => slug === size)?.priceMonthly ?? 0;
    const similar = here
      .filter(({ memory }) => memory >= 2048)
      .sort((a, b) => Math.abs(a.priceMonthly - price) - Math.abs(b.priceMonthly - price))
      .slice(0, 5);
    const text = `${region} does not have ${size}. Some that it has: ${similar.map(({ slug }) => slug).join(", ")}.`;
    // A size that is withdrawn later must not block a pool that already runs on it.
    const running = key === "cluster.nodePool" ? kept?.nodePool : kept?.nodePools[name];
    yield (running?.size === size ? warning : error)(`${key}.size`, text);
  }
}
