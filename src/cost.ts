import type { Size } from "./clients/digitalocean/look-ups";
import { mebibytes } from "./common/quantities";
import { nodeRange, poolsOf, type Settings } from "./config/schema";
import type { Deployed } from "./deployed";
import type { Outputs } from "./outputs";

/** US dollars a month, for what the API gives no price. From DigitalOcean's pricing pages, as known on 2026-12-25. */
const PRICES = {
  highAvailability: 40,
  volumePerGiB: 0.1,
  snapshotPerGiB: 0.06,
  loadBalancerPerNode: 12,
  uptimeCheck: 1,
};

/** The bill with every pool at its smallest and at its largest. Undefined when a price is not to be had. */
export function estimateCost(
  { cluster, web }: Settings,
  deployed: Deployed,
  sizes: readonly Size[] | undefined,
): Outputs["monthlyCostUsd"] {
  if (!sizes) return undefined;
  // A cluster that the stack only uses is on its owner's bill.
  const pools = cluster.existing ? [] : poolsOf(cluster);
  const isHighlyAvailable = !cluster.existing && (cluster.ha || deployed.cluster?.settings.ha === true);

  const gibibytes = (web.replicas * mebibytes(web.storage)) / 1024;
  let fixed = gibibytes * PRICES.volumePerGiB;
  // At their most, since a snapshot is billed by what it holds.
  if (web.backups) fixed += gibibytes * web.backups.keep * PRICES.snapshotPerGiB;
  if (isHighlyAvailable) fixed += PRICES.highAvailability;
  if (web.loadBalancer) fixed += web.loadBalancer.sizeUnit * PRICES.loadBalancerPerNode;
  if (web.alerts) fixed += PRICES.uptimeCheck;

  const total = { min: fixed, max: fixed };
  for (const pool of pools) {
    const size = sizes.find(({ slug }) => slug === pool.size);
    if (!size) return undefined;
    total.min += nodeRange(pool).min * size.priceMonthly;
    total.max += nodeRange(pool).max * size.priceMonthly;
  }
  return { min: toCents(total.min), max: toCents(total.max) };
}

const toCents = (dollars: number): number => Math.round(dollars * 100) / 100;
