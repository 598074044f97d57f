import type { Finding } from "../../common/findings";
import type { Settings } from "../schema";

/** A check across keys. */
export interface Rule {
  /** Every key that it looks at. It runs whenever these are valid, so that no other mistake hides what it finds. */
  readonly reads: readonly string[];
  readonly check: (settings: Settings) => Iterable<Finding>;
}

/** These keys of the default pool, and of every other. */
export function inEveryPool(...keys: string[]): string[] {
  return keys.flatMap((key) => [`cluster.nodePool.${key}`, `cluster.nodePools.<name>.${key}`]);
}

export const NODE_COUNTS = inEveryPool("autoScale", "nodeCount", "minNodes", "maxNodes");
