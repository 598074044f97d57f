import type { Finding } from "../../../common/findings";
import type { Settings } from "../schema";

/** A validation that involves several config keys. */
export interface Rule<Own extends Settings = Settings> {
  /** The keys that the check reads. The check runs whenever these keys are valid, despite mistakes in other keys. */
  readonly reads: readonly string[];
  /** `hasAdditions` is true if `extend`, web.podTemplate or web.volumes may add mounts or containers to the pods. */
  check(settings: Own, hasAdditions: boolean): Iterable<Finding>;
}

export function inEveryPool(...keys: string[]): string[] {
  return keys.flatMap((key) => [`cluster.nodePool.${key}`, `cluster.nodePools.<name>.${key}`]);
}

export const NODE_COUNTS = inEveryPool("autoScale", "nodeCount", "minNodes", "maxNodes");
