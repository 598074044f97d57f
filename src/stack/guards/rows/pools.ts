import { warning, type Finding } from "../../../common/findings";
import { isMap } from "../../../common/values";
import type { ClusterConfig, PoolConfig } from "../../config/schema";
import { IN_PLACE, PLACEHOLDER, rebuilds, TAGS, type Edit, type Rows } from "./row";

const NEW_POOL = "Add a pool under cluster.nodePools and point web.nodeSelector at it.";
const RESIZE = "To keep the cluster, run `npm run resize -- STACK SIZE` instead (or `npx doks-nginx resize`).";

function* labelsThatStay({ key, from, to }: Edit): Iterable<Finding> {
  if (!isMap(from) || !isMap(to)) return;
  const removed = Object.keys(from).filter((label) => label !== PLACEHOLDER && !Object.hasOwn(to, label));
  const text = `DigitalOcean leaves ${removed.join(", ")} on the existing nodes. Only new nodes lack these labels.`;
  if (removed.length > 0) yield warning("labels-stay", key, text);
}

export const EXTRA_POOL_ROWS: Rows<PoolConfig> = {
  size: rebuilds("the pool's nodes", NEW_POOL),
  gpuPartitionMode: rebuilds("the pool's nodes", NEW_POOL),
  nodeCount: IN_PLACE,
  autoScale: IN_PLACE,
  minNodes: IN_PLACE,
  maxNodes: IN_PLACE,
  labels: {
    ...IN_PLACE,
    removal: { does: "leave a placeholder", value: { [PLACEHOLDER]: "true" } },
    check: labelsThatStay,
    note: "Today's nodes keep removed ones.",
  },
  tags: TAGS,
  "taints[].key": IN_PLACE,
  "taints[].value": IN_PLACE,
  "taints[].effect": IN_PLACE,
};

export const DEFAULT_POOL_ROWS: Rows<ClusterConfig["nodePool"]> = {
  ...EXTRA_POOL_ROWS,
  name: IN_PLACE,
  size: { ...rebuilds("the cluster", RESIZE), note: "Use `resize` instead." },
  gpuPartitionMode: rebuilds("the cluster", NEW_POOL),
  // The provider tags the default pool itself, so its tag list is never empty, and needs no placeholder to clear it.
  tags: IN_PLACE,
};
