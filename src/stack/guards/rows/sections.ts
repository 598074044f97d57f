// Finds the config keys whose values differ from the deployed ones, for the cluster, each pool, `web` and each volume.
import { defaults, get } from "lodash";
import { volumesOf } from "../../../core/args";
import { type ClusterConfig, keyOfVolume, type WebConfig } from "../../config/schema";
import type { Deployed, DeployedWeb } from "../../state/deployed";
import { areEquivalent } from "../../state/provider-outputs";
import { CLUSTER_ROWS } from "./cluster";
import { DEFAULT_POOL_ROWS, EXTRA_POOL_ROWS } from "./pools";
import { type Edit, pathOf, type Row } from "./row";
import { VOLUME_ROWS, WEB_ROWS } from "./web";

export interface ConfigSection {
  /** The section's config key, such as "cluster.nodePool". */
  readonly at: string;
  readonly rows: Readonly<Record<string, Row>>;
  readonly wanted: object;
  /** The deployed values, or undefined if the resource does not exist yet. */
  readonly deployed?: object;
}

export function clusterSections(cluster: ClusterConfig, deployed: Deployed): ConfigSection[] {
  const settings = deployed.cluster?.settings;
  return [
    { at: "cluster", rows: CLUSTER_ROWS, wanted: cluster, deployed: settings },
    { at: "cluster.nodePool", rows: DEFAULT_POOL_ROWS, wanted: cluster.nodePool, deployed: settings?.nodePool },
    ...Object.entries(cluster.nodePools).map(([name, pool]) => ({
      at: `cluster.nodePools.${name}`,
      rows: EXTRA_POOL_ROWS,
      wanted: pool,
      deployed: deployed.pools.get(name)?.settings,
    })),
  ];
}

/** Pairs `web` and each of web.volumes with its deployed values. A key with no deployed value counts as unchanged. */
export function webSections(web: WebConfig, deployed: DeployedWeb | undefined): ConfigSection[] {
  const section = (at: string, rows: ConfigSection["rows"], wanted: object, known?: object): ConfigSection => {
    return { at, rows, wanted, deployed: known && defaults({}, known, wanted) };
  };
  const [, ...volumes] = volumesOf(web);
  return [
    section("web", WEB_ROWS, web, deployed?.settings),
    ...volumes.map((one) => section(keyOfVolume(one.name), VOLUME_ROWS, one, deployed?.settings.volumes?.[one.name])),
  ];
}

export type Difference = Pick<Edit, "key" | "row" | "from" | "to">;

export function* differencesIn({ at, rows, wanted, deployed }: ConfigSection): Iterable<Difference> {
  if (!deployed) return;
  for (const [key, row] of Object.entries(rows)) {
    const from: unknown = get(deployed, pathOf(key));
    const to: unknown = get(wanted, pathOf(key));
    const isKept = to === undefined && row.removal.does === "nothing";
    if (!isKept && !areEquivalent(from, to)) yield { key: `${at}.${key}`, row, from, to };
  }
}
