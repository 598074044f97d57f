// Compares the config with the deployed stack, key by key, to find which resources an edit deletes and creates again,
// and which edits must be refused. The tables in rows/ give each key's effect.
import * as pulumi from "@pulumi/pulumi";
import { error, type Finding, warning } from "../../common/findings";
import type { Settings } from "../config/schema";
import type { Deployed } from "../state/deployed";
import { REFRESH_WITHOUT_CLUSTER } from "../state/target-cluster";
import { CLUSTER_ROWS } from "./rows/cluster";
import type { Loss } from "./rows/row";
import { clusterSections, type Difference, differencesIn, webSections } from "./rows/sections";

interface Rebuild extends Difference {
  readonly deletes: Loss;
  readonly instead?: string;
}

/** `targetId` is the id of the cluster that the config refers to, or undefined if that cluster does not exist yet. */
export function checkEdits(
  config: Settings,
  deployed: Deployed,
  targetId: string | undefined,
  isProtected: boolean,
): { surviving: Deployed; findings: Finding[] } {
  const rebuilds = [...clusterChange(config, deployed, targetId), ...differences(config, deployed)].flatMap(asRebuild);
  const surviving = withoutRebuilt(deployed, rebuilds, targetId);
  const checks = differences(config, surviving).flatMap((difference) => [
    ...(difference.row.check?.({ ...difference, config, isProtected }) ?? []),
  ]);
  return { surviving, findings: [...rebuilds.map((rebuild) => describeRebuild(rebuild, isProtected)), ...checks] };
}

function differences({ cluster, web }: Settings, deployed: Deployed): Difference[] {
  const sections = deployed.cluster?.isManaged ? clusterSections(cluster, deployed) : [];
  return [...webSections(web, deployed.web), ...sections].flatMap((section) => [...differencesIn(section)]);
}

/** Detects a move to another cluster by comparing ids, because cluster.existing may hold either a name or an id. */
function* clusterChange(config: Settings, { web, cluster }: Deployed, targetId?: string): Iterable<Difference> {
  if (!web || web.clusterId === targetId) return;
  const from = cluster?.id === web.clusterId ? cluster.settings.name : web.clusterId;
  yield { key: "cluster.existing", row: CLUSTER_ROWS.existing, from, to: config.cluster.existing };
}

function asRebuild(difference: Difference): Rebuild[] {
  const { change } = difference.row;
  return change.does === "rebuild" ? [{ ...difference, ...change }] : [];
}

function withoutRebuilt(deployed: Deployed, rebuilds: Rebuild[], targetId: string | undefined): Deployed {
  const deletes = (loss: Loss): boolean => rebuilds.some((rebuild) => rebuild.deletes === loss);
  const changes = (prefix: string): boolean => rebuilds.some(({ key }) => `${key}.`.startsWith(`${prefix}.`));

  if (deletes("the cluster")) return { ...deployed, cluster: undefined, pools: new Map(), web: undefined };
  // PersistentVolumeClaims are named after the StatefulSet, so they survive a rebuild that keeps its name.
  const hasNewClaims = deletes("the namespace") || changes("web.name");
  return {
    ...deployed,
    cluster: deployed.cluster?.id === targetId ? deployed.cluster : undefined,
    pools: new Map([...deployed.pools].filter(([name]) => !changes(`cluster.nodePools.${name}`))),
    web: hasNewClaims ? undefined : deployed.web,
  };
}

function describeRebuild({ key, from, to, deletes, ...rebuild }: Rebuild, isProtected: boolean): Finding {
  const instead = rebuild.instead?.replace("STACK SIZE", `${pulumi.getStack()} ${plain(to)}`);
  const going = `going from ${plain(from)} to ${plain(to)}`;
  const isMove = key === "cluster.existing";
  const what = isMove ? "the namespace on that cluster" : deletes;
  const ifGone = isMove ? ` If that cluster is gone, ${REFRESH_WITHOUT_CLUSTER}` : "";
  if (isProtected) {
    const anyway = "To go ahead anyway, first deploy `protect: false` on its own.";
    const secondStack = "Put the old value back, and make a second stack with the new one.";
    return error("rebuild", key, `${going} would delete ${what}. ${instead ?? secondStack} ${anyway}${ifGone}`);
  }
  const meanwhile =
    deletes === "the pool's nodes"
      ? "Its pods are down meanwhile."
      : "The site is down meanwhile, and may come back on empty volumes.";
  const text = `${going} deletes ${what}, to build it again. ${meanwhile}${instead ? ` ${instead}` : ""}${ifGone}`;
  return warning("rebuild", key, text);
}

function plain(value: unknown): string {
  if (value === undefined || value === null || value === "") return "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}

const FINISH = "Finish it first: put back the stack file of that run, fix what made it fail, and run `pulumi up`.";

/**
 * Refuses to reuse the name of an object that a failed replacement left marked for deletion, because Pulumi would then
 * delete the new object. It also refuses `protect` until those deletions are done.
 */
export function* checkPendingDeletes(config: Settings, deployed: Deployed, targetId?: string): Iterable<Finding> {
  const { protect, web } = config;
  const wantedAgain = deployed.pendingDeletes.find(
    ({ clusterId, namespace, key, name }) => clusterId === targetId && namespace === web.namespace && name === web[key],
  );
  if (wantedAgain) {
    const text = `an unfinished rebuild has still to delete ${wantedAgain.name}, and would delete what this run makes under that name.`;
    yield error("rebuild-unfinished", `web.${wantedAgain.key}`, `${text} ${FINISH}`);
  } else if (protect && deployed.pendingDeletes.length > 0) {
    const text = "an unfinished rebuild has still to delete the old site, and `protect` would not stop that.";
    yield error("rebuild-unfinished", "protect", `${text} ${FINISH}`);
  }
}
