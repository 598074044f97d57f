// Parses the provider's outputs for a cluster and a node pool. Their field names are the same as the config keys.
import { z } from "zod";

const count = z
  .number()
  .nullish()
  .transform((value) => value ?? 0);

export const poolSettings = z.looseObject({
  id: z.string().optional(),
  size: z.string(),
  autoScale: z.boolean().nullish(),
  /** The provider sends this count with every update of the pool. It is 0 if the pool never had a fixed count. */
  nodeCount: count,
  actualNodeCount: count,
});

export const clusterSettings = z.looseObject({
  name: z.string(),
  region: z.string(),
  version: z.string(),
  /** A cluster that was created outside Pulumi has no pool with the provider's default-pool tag. */
  nodePool: poolSettings.nullish().transform((pool) => pool ?? undefined),
  maintenancePolicy: z
    .looseObject({ startTime: z.string().transform((time) => time.padStart(5, "0")) })
    .optional()
    .catch(undefined),
});

export type PoolSettings = z.infer<typeof poolSettings>;
export type ClusterSettings = z.infer<typeof clusterSettings>;

const enabledBlock = z.object({ enabled: z.literal(true) });

/** Tells whether a cluster option such as `routingAgent` has `enabled: true`. `ssos` wraps that block in a list. */
export function isEnabled(toggle: unknown): boolean {
  const block: unknown = Array.isArray(toggle) ? toggle[0] : toggle;
  return enabledBlock.safeParse(block).success;
}

/** Compares two values as the provider does: an empty value equals an absent value, and list order is ignored. */
export function areEquivalent(a: unknown, b: unknown): boolean {
  return JSON.stringify(normalize(a)) === JSON.stringify(normalize(b));
}

function normalize(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value || undefined;
  const parts = Array.isArray(value)
    ? value.map(normalize)
    : Object.entries(value)
        .map(([name, inner]) => [name, normalize(inner)])
        .filter(([, inner]) => inner !== undefined);
  return parts.length > 0 ? parts.map((part) => JSON.stringify(part)).sort() : undefined;
}
