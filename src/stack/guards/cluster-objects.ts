// The guards that query the running cluster. Each guard makes its request only if the edit depends on the answer.
import { cloneDeep, isMatch, set, uniq, uniqBy } from "lodash";
import { ifFound } from "../../clients/errors";
import { NAMESPACE, POD, SERVICE, STATEFUL_SET, STORAGE_CLASS, VOLUME_CLAIM } from "../../clients/kubernetes/kinds";
import { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { lookUp, refusal, warnOrThrow } from "../../clients/pulumi/diagnostics";
import { error, type Finding, warning } from "../../common/findings";
import { largestSize } from "../../common/quantities";
import { isSet, messageOf } from "../../common/values";
import { volumesOf } from "../../core/args";
import { FORCE_APPLY } from "../../core/names";
import { cloudOf, type Config } from "../config";
import { mistypedClass } from "../config/rules/web";
import { keyOfVolume } from "../config/schema";
import type { PlanContext } from "../feature";
import type { Deployed } from "../state/deployed";
import { listDefaultPools, listFormerSizes } from "../state/live-cluster";
import type { TargetCluster } from "../state/target-cluster";

/**
 * Reads the default node pool's live Droplet size. The `resize` command changes the pool before the stack file and the
 * state, and a colleague's stack file may lag for days. Such a mismatch must not replace the cluster.
 */
export async function withLivePoolSize(config: Config, deployed: Deployed): Promise<Deployed> {
  const { cluster } = deployed;
  const wanted = config.cluster.nodePool.size;
  const recorded = cluster?.settings.nodePool?.size;
  if (!cluster?.isManaged || recorded === undefined || recorded === wanted) return deployed;

  const cloud = await cloudOf(config);
  const answers = Promise.all([ifFound(listDefaultPools(cloud, cluster.id)), listFormerSizes(cloud, cluster.id)]);
  const [pools = [], former] = await lookUp("cluster.nodePool.size", "the cluster's pools", answers);
  const running = pools.map(({ size }) => size);
  if (running.includes(wanted)) {
    return { ...deployed, cluster: set(cloneDeep(cluster), "settings.nodePool.size", wanted) };
  }
  const resized = running.at(-1);
  if (!resized || !former.includes(wanted)) return deployed;
  const fix = `Get the newest stack file, or write ${resized} here. To go back, run \`resize\` again.`;
  const text = `the pool was resized from ${wanted} to ${resized}. ${fix}`;
  throw refusal(error("pool-resized", "cluster.nodePool.size", text));
}

/** Reads the live replica count. A killed run or a manual scale-up may have added claims that the state lacks. */
export async function withLiveReplicas(deployed: Deployed, target?: TargetCluster): Promise<Deployed> {
  const { web } = deployed;
  if (!web?.settings.name || web.clusterId !== target?.id) return deployed;
  try {
    const live = await ifFound(target.kubernetes.objects(STATEFUL_SET, web.settings.namespace).read(web.settings.name));
    if (!live) return deployed;
    const replicas = Math.max(live.spec.replicas, live.status.replicas);
    return { ...deployed, web: { ...web, settings: { ...web.settings, replicas } } };
  } catch (failure) {
    const text = `the value is compared with the state only, since the pods cannot be counted. ${messageOf(failure)}`;
    warnOrThrow([warning("cluster-unreachable", "web.replicas", text)]);
    return deployed;
  }
}

/** Reads the live size of the PersistentVolumeClaims, which a failed run may have grown beyond the recorded size. */
export async function withLiveClaimSize(deployed: Deployed, target?: TargetCluster): Promise<Deployed> {
  const { web } = deployed;
  const { namespace = "", name, storage: recorded } = web?.settings ?? {};
  if (!web || !name || !recorded || web.clusterId !== target?.id) return deployed;
  // A failed request is ignored, because the API server itself still refuses to shrink a claim.
  const claims = await new StatefulSetClient(target.kubernetes, namespace, name).claims().catch(() => []);
  const largest = largestSize([recorded, ...claims.map(({ spec }) => spec.resources.requests.storage)]);
  return { ...deployed, web: { ...web, settings: { ...web.settings, storage: largest } } };
}

/** Reads the size and class of the live claims of web.volumes. The state lacks claims that a removed volume left. */
export async function withLiveVolumes(
  { web: wanted }: Config,
  deployed: Deployed,
  target?: TargetCluster,
): Promise<Deployed> {
  const { web } = deployed;
  if (!isSet(wanted.volumes) || !web?.settings.name || web.clusterId !== target?.id) return deployed;
  const statefulSet = new StatefulSetClient(target.kubernetes, web.settings.namespace, web.settings.name);
  const volumes = { ...web.settings.volumes };
  for (const { volume, spec } of await statefulSet.extraClaims().catch(() => [])) {
    if (!Object.hasOwn(wanted.volumes, volume)) continue;
    const sizes = [spec.resources.requests.storage, volumes[volume]?.storage ?? ""];
    volumes[volume] = { storage: largestSize(sizes), storageClass: spec.storageClassName };
  }
  return { ...deployed, web: { ...web, settings: { ...web.settings, volumes } } };
}

/** Refuses a namespace that already exists, because the provider would adopt it and later delete all its contents. */
export async function checkNamespace({ config: { web }, surviving, target }: PlanContext): Promise<Finding[]> {
  const key = "web.namespace";
  const isOurs = surviving.ownNamespaces.some((own) => own.clusterId === target?.id && own.name === web.namespace);
  if (!target || isOurs) return [];
  try {
    if (await isFree(web.namespace, target)) return [];
    const taken = `the cluster has a namespace ${web.namespace} that this stack did not make, and the stack would take it over.`;
    return [error("namespace-taken", key, `${taken} Set web.namespace to a new name.`)];
  } catch (failure) {
    const text = `cannot tell whether ${web.namespace} is free. ${messageOf(failure)}`;
    // This is only a warning for the stack's own cluster, as this run may remove the firewall that blocks the request.
    return [target.isOwn ? warning("cluster-unreachable", key, text) : error("cluster-unreachable", key, text)];
  }
}

/** A namespace is free if it is absent, or is empty and has our patchForce annotation, as a killed run leaves it. */
async function isFree(namespace: string, { kubernetes }: TargetCluster): Promise<boolean> {
  const found = await ifFound(kubernetes.objects(NAMESPACE).read(namespace));
  if (!found) return true;
  if (!isMatch(found, { metadata: { annotations: FORCE_APPLY } })) return false;
  const lists = [SERVICE, VOLUME_CLAIM].map((kind) => kubernetes.objects<unknown>(kind, namespace).list());
  return (await Promise.all(lists)).every((list) => list.length === 0);
}

/** Refuses a misspelt StorageClass: the claims would stay Pending, and a claim's class cannot be changed. */
export async function checkStorageClasses({ config: { web }, surviving, target }: PlanContext): Promise<Finding[]> {
  const { storageClass: ofSite, volumes = {} } = surviving.web?.settings ?? {};
  const inUse = [ofSite, ...Object.values(volumes).map(({ storageClass }) => storageClass)];
  const checks = uniqBy(volumesOf(web), "storageClass").map(async ({ name, storageClass }) => {
    const meant = mistypedClass(storageClass);
    if (!meant || web.replicas === 0 || inUse.includes(storageClass)) return [];
    const classes = target?.kubernetes.objects(STORAGE_CLASS);
    if (await classes?.read(storageClass).catch(() => undefined)) return [];
    const ifOwn =
      "If it is a class of your own, deploy with `replicas: 0`, make the class, and then raise the replicas.";
    const text = `found no class ${storageClass} on the cluster. Did you mean ${meant}? ${ifOwn}`;
    return [error("storage-class-unknown", `${keyOfVolume(name)}.storageClass`, text)];
  });
  return (await Promise.all(checks)).flat();
}

const MOST_NAMES = 20;

/** Warns that deleting the cluster deletes other workloads. Runs if an edit drops `protect` or rebuilds the cluster. */
export async function checkOtherWorkloads(target: TargetCluster, key: string, { web }: Deployed): Promise<Finding[]> {
  const { kubernetes } = target;
  const isOthers = (namespace = ""): boolean => namespace !== web?.settings.namespace && !namespace.startsWith("kube-");
  try {
    const [pods, services] = await Promise.all([kubernetes.objects(POD).list(), kubernetes.objects(SERVICE).list()]);
    const balancers = services.filter(
      ({ metadata, spec }) => spec.type === "LoadBalancer" && isOthers(metadata.namespace),
    );
    const namespaces = uniq([...pods, ...balancers].map(({ metadata }) => metadata.namespace).filter(isOthers));
    if (namespaces.length === 0) return [];

    const names = balancers.slice(0, MOST_NAMES).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    const billed = names.length > 0 ? ` The load balancers of ${names.join(", ")} may stay billed.` : "";
    const text = `deleting the cluster also deletes the workloads in these namespaces: ${namespaces.slice(0, MOST_NAMES).join(", ")}.`;
    return [warning("other-workloads", key, `${text}${billed} Destroy their stacks first.`)];
  } catch (failure) {
    return [warning("cluster-unreachable", key, `cannot tell what else runs on the cluster. ${messageOf(failure)}`)];
  }
}
