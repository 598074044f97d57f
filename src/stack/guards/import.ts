// Refuses to import a cluster that differs from the config. Pulumi would fail or, in some versions, change the cluster.
import * as digitalocean from "@pulumi/digitalocean";
import { get, pick, pickBy } from "lodash";
import { refusal } from "../../clients/pulumi/diagnostics";
import { awaitOutputs } from "../../clients/pulumi/sdk-internals";
import { error, warning, type Finding } from "../../common/findings";
import { isSet } from "../../common/values";
import { withCounts, type ClusterConfig } from "../config/schema";
import { areEquivalent, clusterSettings, type ClusterSettings, type PoolSettings } from "../state/provider-outputs";
import { CLUSTER_ROWS, TOGGLES } from "./rows/cluster";
import { DEFAULT_POOL_ROWS } from "./rows/pools";
import { blockOf, pathOf, type Row } from "./rows/row";

export function* checkImport(cluster: ClusterConfig, live: ClusterSettings): Iterable<Finding> {
  const rows = Object.entries(CLUSTER_ROWS);
  const paths = rows.filter(([key, row]) => isCompared(key, row, cluster)).map(([key]) => pathOf(key));
  const wanted = { ...pick(cluster, paths), nodePool: withCounts(cluster.nodePool) };
  const actual = { ...pick(live, paths), nodePool: live.nodePool && asConfig(live.nodePool) };

  const lines = [...new Set(paths.map(blockOf)), "nodePool"]
    .filter((block) => !areEquivalent(get(wanted, block), get(actual, block)))
    .map((block) => `    ${block}: ${JSON.stringify(get(actual, block) ?? null)}`);
  if (lines.length > 0) {
    const text = "the config differs from that cluster. Set these keys, import it, and make your changes afterwards:";
    yield error("import-differs", "cluster.importId", [text, "  doks-nginx:cluster:", ...lines].join("\n"));
  }

  const postponed = rows.filter(([key, row]) => row.onImport === "never read back" && get(cluster, key));
  if (postponed.length > 0) {
    const text = `an import cannot set ${postponed.map(([key]) => key).join(" or ")}. Run \`pulumi up\` again afterwards.`;
    yield warning("import-incomplete", "cluster.importId", text);
  }
}

function isCompared(key: string, { change, removal, onImport }: Row, cluster: ClusterConfig): boolean {
  const isUnreadable = onImport === "never read back" || onImport === "not a setting of the cluster";
  if (isUnreadable || change.does === "upgrade") return false;
  const staysIfLeftOut = removal.does === "nothing" || TOGGLES.has(blockOf(key));
  return !staysIfLeftOut || isSet(get(cluster, blockOf(key)));
}

/** Returns a live pool as the config would state it: with nodeCount if fixed, or with its bounds if autoscaled. */
function asConfig(pool: PoolSettings): object {
  const { nodeCount, minNodes, maxNodes, ...rest } = pick(pool, Object.keys(DEFAULT_POOL_ROWS).map(pathOf));
  const counts = pool.autoScale ? { minNodes, maxNodes } : { nodeCount: pool.actualNodeCount };
  return { ...pickBy(rest, isSet), ...counts };
}

/** Reads the cluster through the provider's import code, which also tags the cluster's default pool. */
export async function readForImport(id: string): Promise<ClusterSettings> {
  const cluster = digitalocean.KubernetesCluster.get("imported", id);
  const settings = clusterSettings.safeParse(await awaitOutputs(cluster)).data;
  if (!settings) throw refusal(error("look-up-failed", "cluster.importId", `could not read the cluster ${id}.`));
  return settings;
}
