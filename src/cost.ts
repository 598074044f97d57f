import type { AppliedCluster } from "./applied";
import { mebibytes } from "./config/quantities";
import { nodeRange, poolsOf, type Settings } from "./config/schema";
import type { Outputs } from "./outputs";

/** US dollars a month, for what the API gives no price. From DigitalOcean's pricing pages, as known on 2026-12-25. */
const PRICES = { highAvailability: 40, volumePerGiB: 0.1, loadBalancerPerNode: 12 };

/** The bill with every pool at its smallest and at its largest. A cluster that the stack only uses is not counted. */
export function estimateCost(
  { cluster, web }: Settings,
  kept: AppliedCluster | undefined,
  prices: ReadonlyMap<string, number>,
): Outputs["monthlyCostUsd"] {
  const pools = cluster.existing ? [] : poolsOf(cluster);
  const fixed =
    (!cluster.existing && (cluster.ha || kept?.ha) ? PRICES.highAvailability : 0) +
    web.replicas * (mebibytes(web.storage) / 1024) * PRICES.volumePerGiB +
    (web.loadBalancer?.sizeUnit ?? 0) * PRICES.loadBalancerPerNode;
  const total = (bound: "min" | "max"): number => {
    const dollars = pools.reduce((sum, pool) => sum + nodeRange(pool)[bound] * (prices.get(pool.size) ?? 0), fixed);
    return Math.round(dollars * 100) / 100;
  };
  return { min: total("min"), max: total("max") };
}
