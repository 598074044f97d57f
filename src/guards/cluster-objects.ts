// The guards that must look at the cluster's own objects. Each asks only in the runs where the answer matters.
import { isMatch, maxBy } from "lodash";
import { ifFound } from "../clients/errors";
import { NAMESPACE, SERVICE, STATEFUL_SET, STORAGE_CLASS, VOLUME_CLAIM } from "../clients/kubernetes/kinds";
import { StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { error, warning, type Finding } from "../common/findings";
import { mebibytes } from "../common/quantities";
import { messageOf } from "../common/values";
import type { WebConfig } from "../config/schema";
import { mistypedClass } from "../config/storage-classes";
import type { Deployed } from "../deployed";
import type { TargetCluster } from "../deployed/target-cluster";
import { FORCE } from "../web/metadata";

/** A killed run or a person may have added pods that the state does not know, and their claims would go unguarded. */
export async function withLiveReplicas(
  { keepVolumes }: WebConfig,
  deployed: Deployed,
  target?: TargetCluster,
): Promise<Deployed> {
  const { web } = deployed;
  if (keepVolumes || !web?.settings.name || web.clusterId !== target?.id) return deployed;
  try {
    const live = await ifFound(target.kubernetes.objects(STATEFUL_SET, web.settings.namespace).read(web.settings.name));
    if (!live) return deployed;
    const replicas = Math.max(live.spec.replicas, live.status.replicas);
    return { ...deployed, web: { ...web, settings: { ...web.settings, replicas } } };
  } catch (failure) {
    const text = `compared with the state only, since the pods cannot be counted. ${messageOf(failure)}`;
    warnOrThrow([warning("cluster-unreachable", "web.replicas", text)]);
    return deployed;
  }
}

/** A release grows the claims before Pulumi does, so a run that failed may have left them larger than the state says. */
export async function withLiveClaimSize(
  { storage }: WebConfig,
  deployed: Deployed,
  target?: TargetCluster,
): Promise<Deployed> {
  const { web, published } = deployed;
  const { namespace = "", name, storage: recorded } = web?.settings ?? {};
  const isSettled = storage === recorded && storage === (published?.storage ?? storage);
  if (isSettled || !web || !name || !recorded || web.clusterId !== target?.id) return deployed;
  // If the cluster does not answer, it is left to refuse a claim that would shrink.
  const claims = await new StatefulSetClient(target.kubernetes, namespace, name).claims().catch(() => []);
  const largest = maxBy([recorded, ...claims.map(({ spec }) => spec.resources.requests.storage)], mebibytes);
  return { ...deployed, web: { ...web, settings: { ...web.settings, storage: largest } } };
}

/** The provider would take a namespace over with all that is in it, and delete it with the stack. */
export async function checkNamespace(web: WebConfig, deployed: Deployed, target?: TargetCluster): Promise<Finding[]> {
  const key = "web.namespace";
  const isOurs = deployed.ownNamespaces.some(
    ({ clusterId, name }) => clusterId === target?.id && name === web.namespace,
  );
  if (!target || isOurs) return [];
  try {
    if (await isFree(web.namespace, target)) return [];
    const taken = `the cluster has a namespace ${web.namespace} that this stack did not make, and the stack would take it over.`;
    return [error("namespace-taken", key, `${taken} Set web.namespace to a new name.`)];
  } catch (failure) {
    const text = `cannot tell whether ${web.namespace} is free. ${messageOf(failure)}`;
    // On the stack's own cluster, this may be the very run that lifts a firewall.
    return [target.isOwn ? warning("cluster-unreachable", key, text) : error("cluster-unreachable", key, text)];
  }
}

/** A run that is killed as it makes the namespace leaves one with our annotation, and with nothing in it. */
async function isFree(namespace: string, { kubernetes }: TargetCluster): Promise<boolean> {
  const found = await ifFound(kubernetes.objects(NAMESPACE).read(namespace));
  if (!found) return true;
  if (!isMatch(found, { metadata: { annotations: FORCE } })) return false;
  const lists = [SERVICE, VOLUME_CLAIM].map((kind) => kubernetes.objects<unknown>(kind, namespace).list());
  return (await Promise.all(lists)).every((list) => list.length === 0);
}

/** Claims of a class that does not exist wait for ever, and the class of a StatefulSet cannot be changed. */
export async function checkStorageClass(
  web: WebConfig,
  deployed: Deployed,
  target?: TargetCluster,
): Promise<Finding[]> {
  const meant = mistypedClass(web.storageClass);
  if (!meant || web.replicas === 0 || deployed.web?.settings.storageClass) return [];
  const found = await target?.kubernetes
    .objects(STORAGE_CLASS)
    .read(web.storageClass)
    .catch(() => undefined);
  if (found) return [];
  const ifOwn = "If it is a class of your own, deploy with `replicas: 0`, make the class, and then raise the replicas.";
  const text = `found no class ${web.storageClass} on the cluster. Did you mean ${meant}? ${ifOwn}`;
  return [error("storage-class-unknown", "web.storageClass", text)];
}
