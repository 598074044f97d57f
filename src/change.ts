// Compares the config with what is deployed, and stops the edits that would cost data or could not take effect.
import type { Applied, AppliedCluster, AppliedPool } from "./applied";
import { LARGEST_DOCUMENTED_VOLUME, mebibytes } from "./config/quantities";
import { NETWORK, type ClusterConfig, type PoolConfig, type Settings } from "./config/schema";
import { error, report, warning, type Finding } from "./findings";

interface Rebuild {
  readonly key: string;
  readonly from: unknown;
  readonly to: unknown;
  readonly deletes: "the cluster" | "the pool's nodes" | "the namespace" | "the StatefulSet";
  readonly instead: string;
}

const NEW_POOL = "Add a pool under cluster.nodePools and point web.nodeSelector at it.";
const NEW_STACK = "Put the old value back, and make a second stack with the new one.";

/** Returns the parts of the deployed stack that outlive the edit. */
export function checkChange(config: Settings, applied: Applied | undefined): Partial<Pick<Applied, "cluster" | "web">> {
  if (!applied) return {};
  const rebuilds = [...possibleRebuilds(config, applied)].filter(({ from, to }) => from !== to);
  const newCluster = rebuilds.some(({ deletes }) => deletes === "the cluster");
  const newClaims =
    newCluster || config.web.name !== applied.web.name || config.web.namespace !== applied.web.namespace;
  // Pulumi's own protection lets a replacement through when the same edit adds or drops it.
  const guarded = config.protect || applied.protect;
  report([
    ...rebuilds.map((rebuild) => describe(rebuild, guarded)),
    ...ownership(config.cluster, applied.cluster, newCluster),
    ...(newClaims ? [] : volumes(config, applied, guarded)),
    ...(newCluster || config.cluster.existing ? [] : settings(config.cluster, applied.cluster)),
  ]);
  return { cluster: newCluster ? undefined : applied.cluster, web: newClaims ? undefined : applied.web };
}

function* possibleRebuilds({ cluster, web }: Settings, { cluster: was, web: wasWeb }: Applied): Iterable<Rebuild> {
  const rebuild = (
    key: string,
    from: unknown,
    to: unknown,
    deletes: Rebuild["deletes"],
    instead = NEW_STACK,
  ): Rebuild => ({ key, from, to, deletes, instead });
  const ofPool = (key: string, from: AppliedPool, to: PoolConfig, deletes: Rebuild["deletes"]): Rebuild[] =>
    (["size", "gpuPartitionMode"] as const).map((field) =>
      rebuild(`${key}.${field}`, from[field], to[field] ?? "", deletes, NEW_POOL),
    );

  yield rebuild("web.namespace", wasWeb.namespace, web.namespace, "the namespace");
  yield rebuild("web.name", wasWeb.name, web.name, "the StatefulSet");
  yield rebuild("web.serviceName", wasWeb.serviceName, web.serviceName, "the StatefulSet");
  if (was.existing) {
    const sameCluster = [was.id, was.name, was.existing].some(
      (name) => name === (cluster.existing ?? cluster.importId),
    );
    if (!sameCluster) yield rebuild("cluster.existing", was.existing, cluster.existing, "the cluster");
  } else if (!cluster.existing) {
    for (const key of ["region", "isolatedWorkers", ...NETWORK] as const) {
      yield rebuild(`cluster.${key}`, was[key], cluster[key] ?? was[key], "the cluster");
    }
    yield* ofPool("cluster.nodePool", was.nodePool, cluster.nodePool, "the cluster");
    for (const [name, pool] of Object.entries(was.nodePools)) {
      if (name in cluster.nodePools) {
        yield* ofPool(`cluster.nodePools.${name}`, pool, cluster.nodePools[name], "the pool's nodes");
      }
    }
  }
}

function describe({ key, from, to, deletes, instead }: Rebuild, guarded: boolean): Finding {
  const going = `going from ${plain(from)} to ${plain(to)}`;
  const what = key === "cluster.existing" ? "the namespace on that cluster" : deletes;
  if (guarded) {
    return error(
      key,
      `${going} would delete ${what}. ${instead} To go ahead anyway, first deploy \`protect: false\` on its own.`,
    );
  }
  const data =
    deletes === "the pool's nodes"
      ? "Its pods are down meanwhile."
      : "The site is down meanwhile, and may come back on empty volumes.";
  return warning(key, `${going} deletes ${what}, to build it anew. ${data}`);
}

const plain = (value: unknown): string =>
  value === undefined || value === "" ? "none" : JSON.stringify(value).replaceAll('"', "");

function* ownership(
  { existing, importId }: ClusterConfig,
  was: AppliedCluster,
  newCluster: boolean,
): Iterable<Finding> {
  if (was.existing) return;
  const manages = `this stack manages the cluster ${was.name} (${was.id}), and would delete it.`;
  if (existing) yield error("cluster.existing", `${manages} Remove the key, and use a new stack for ${existing}.`);
  if (importId && importId !== was.id) {
    yield error("cluster.importId", `${manages} Remove the key, and use a new stack for ${importId}.`);
  } else if (importId && newCluster) {
    yield error(
      "cluster.importId",
      "a cluster cannot be rebuilt while this names it. The import is done: remove the key.",
    );
  }
}

function* volumes({ web }: Settings, { web: was }: Applied, guarded: boolean): Iterable<Finding> {
  const startOver = "For new, empty volumes, change web.name in the same edit.";
  if (mebibytes(web.storage) < mebibytes(was.storage)) {
    // A size that DigitalOcean may have refused must be open to a revert. Kubernetes stops a real shrink.
    const level = mebibytes(was.storage) > mebibytes(LARGEST_DOCUMENTED_VOLUME) ? warning : error;
    yield level(
      "web.storage",
      `volumes cannot shrink from ${was.storage} to ${web.storage}. Keep ${was.storage} or more. ${startOver}`,
    );
  }
  if (web.storageClass !== was.storageClass) {
    yield error(
      "web.storageClass",
      `volumes cannot move from ${was.storageClass} to ${web.storageClass}. Keep ${was.storageClass}. ${startOver}`,
    );
  }
  if (web.replicas < was.replicas && !web.keepVolumes) {
    const going = `going from ${was.replicas} to ${web.replicas} with web.keepVolumes off`;
    yield guarded
      ? error(
          "web.replicas",
          `${going} would delete claims. Set web.keepVolumes to true, or first deploy \`protect: false\` on its own.`,
        )
      : warning("web.replicas", `${going} deletes the claims of the pods that go.`);
  }
}

function* settings(cluster: ClusterConfig, was: AppliedCluster): Iterable<Finding> {
  if (cluster.ha && !was.ha) {
    yield warning("cluster.ha", "DigitalOcean cannot switch this off again, and bills it for the life of the cluster.");
  }
  for (const vendor of ["amd", "nvidia"] as const) {
    const drivers = [`${vendor}GpuDevicePlugin`, `${vendor}GpuDraDriver`] as const;
    const [from, to] = [drivers.find((key) => was.given.includes(key)), drivers.find((key) => cluster[key])];
    if (from && to && from !== to) {
      yield error(`cluster.${to}`, `cannot replace cluster.${from} in one step. First deploy with neither.`);
    }
  }
  for (const key of NETWORK) {
    if (was.given.includes(key) && !cluster[key]) {
      yield warning(
        `cluster.${key}`,
        `the cluster keeps ${was[key]}. Leaving the key out applies only to a new cluster.`,
      );
    }
  }
  const pools: [string, AppliedPool, PoolConfig | undefined][] = [["cluster.nodePool", was.nodePool, cluster.nodePool]];
  for (const [name, pool] of Object.entries(was.nodePools)) {
    pools.push([`cluster.nodePools.${name}`, pool, cluster.nodePools[name]]);
  }
  for (const [key, { labels }, pool] of pools) {
    const removed = labels.filter((label) => pool && !(label in pool.labels));
    if (removed.length > 0) {
      yield warning(
        `${key}.labels`,
        `DigitalOcean leaves ${removed.join(", ")} on today's nodes. Only new nodes come without.`,
      );
    }
  }
}
