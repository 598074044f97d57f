// Puts the new volume under the pod. Each step looks at what is there, so it can be run again from any point.
import { randomUUID } from "node:crypto";
import minBy from "lodash/minBy";
import { clusterWideName, RESTORE } from "../../backups/names";
import { hasCondition } from "../../runtime/kubernetes-kinds";
import { mebibytes } from "../../runtime/quantities";
import { claimName, podName, selectorOf } from "../../site/names";
import { claimAnnotations } from "../../web/metadata";
import { complaintAbout, SNAPSHOT, SNAPSHOT_CONTENT } from "../kinds";
import { waitUntil } from "../terminal";
import type { Halfway, Move } from "./journal";
import { claimSpec, reservedFor, type Site } from "./site";
import { unstage } from "./staging";

const RETAIN = { spec: { persistentVolumeReclaimPolicy: "Retain" } };

/** Undefined once the pod can go without taking the site down, and nothing would hold its claim back. */
export async function whyNotSwap(site: Site, { ordinal, replacement }: Move): Promise<string | undefined> {
  const { workload, statefulSet } = site;
  const claim = await site.claims.get(claimName(workload, ordinal));
  if (replacement && claim?.spec.volumeName === replacement) return undefined;

  const ready = (await workload.pods()).filter(({ isReady }) => isReady);
  if (statefulSet.spec.replicas > 1 && ready.length === 1 && ready[0].ordinal === ordinal) {
    return `${ready[0].name} is the only pod that is ready, so the site would go down; restore the others first`;
  }
  return dropUnreadySnapshots(site, claimName(workload, ordinal));
}

/** A snapshot that is not ready keeps its claim from being deleted. Ours are given up, and anyone else's is waited for. */
async function dropUnreadySnapshots(
  { workload: { kubernetes, namespace } }: Site,
  claim: string,
): Promise<string | undefined> {
  const snapshots = kubernetes.objects(SNAPSHOT, namespace);
  for (const { metadata, spec, status } of await snapshots.list()) {
    if (spec.source.persistentVolumeClaimName !== claim || status.readyToUse) continue;
    if (spec.volumeSnapshotClassName !== clusterWideName(namespace)) {
      return `the VolumeSnapshot ${metadata.name} is not ready, and keeps ${claim} from being deleted`;
    }
    await kubernetes
      .objects(SNAPSHOT_CONTENT)
      .patch(`snapcontent-${metadata.uid}`, { spec: { deletionPolicy: "Delete" } });
    await snapshots.delete(metadata.name);
  }
  return undefined;
}

export async function swap(site: Site, { ordinal, replacement }: Halfway): Promise<void> {
  const { claims, persistentVolumes, journal, workload } = site;
  const name = claimName(workload, ordinal);

  // Reserved before the old claim goes, the volume is bound by the next claim of that name, whoever makes that.
  if ((await persistentVolumes.get(replacement))?.spec.claimRef?.name !== name) {
    await persistentVolumes.patch(replacement, RETAIN);
    await unstage(site);
    await journal.stopIfTakenOver();
    await persistentVolumes.patch(replacement, { spec: reservedFor(site, name) });
  }
  await waitUntil(site.seconds, () => stepTowards(site, ordinal, replacement));

  // As Pulumi has left the old claim, so that it finds nothing to do.
  const { storage, serviceName, storageClass } = site;
  await claims.patch(name, {
    metadata: { annotations: claimAnnotations(serviceName) },
    spec: { resources: { requests: { storage } } },
  });
  await persistentVolumes.patch(replacement, { spec: { persistentVolumeReclaimPolicy: storageClass.reclaimPolicy } });
}

/** Takes the next step, and tells what is still missing. */
async function stepTowards(site: Site, ordinal: number, replacement: string): Promise<string | undefined> {
  const { claims, persistentVolumes, pods, journal, workload } = site;
  await journal.stopIfTakenOver();
  const name = claimName(workload, ordinal);
  const [claim, volume] = await Promise.all([claims.get(name), persistentVolumes.get(replacement)]);
  if (!volume) throw new Error(`Someone has deleted the new volume, ${replacement}.`);
  if (claim?.spec.volumeName === replacement && claim.status.phase === "Bound") return undefined;

  if (!claim) {
    // The StatefulSet would make it too, but only for a pod that it wants.
    // It asks for no more than the volume has, in case web.storage has grown since that was made.
    const storage = minBy([site.storage, volume.spec.capacity.storage], mebibytes) ?? site.storage;
    const spec = { ...claimSpec(site, storage), volumeName: replacement };
    await claims.create({ metadata: { name, labels: selectorOf(workload) }, spec });
  }
  const oldVolume = claim?.spec.volumeName;
  if (!claim || !oldVolume || oldVolume === replacement || volume.status.phase !== "Available") {
    return `${name} is not bound to the new volume${await complaintAbout(workload.kubernetes, claim)}`;
  }

  await persistentVolumes.patch(oldVolume, RETAIN);
  const pod = await pods.get(podName(workload, ordinal));
  await claims.delete(name, claim.metadata.uid);
  if (pod?.spec.nodeName && !pod.metadata.deletionTimestamp) await pods.delete(pod.metadata.name, pod.metadata.uid);
  return (await dropUnreadySnapshots(site, name)) ?? `the old claim ${name} is still in use`;
}

/** False once someone has deleted the new volume, or the claim that the pod had it by. It may hold newer files then. */
export async function isStillOpen(site: Site, { ordinal, replacement }: Halfway): Promise<boolean> {
  const volume = await site.persistentVolumes.get(replacement);
  if (!volume) return false;
  const { name, uid } = volume.spec.claimRef ?? {};
  // A mere reservation has no uid.
  if (!uid || name === RESTORE) return true;
  return uid === (await site.claims.get(claimName(site.workload, ordinal)))?.metadata.uid;
}

/** True for as long as the pod has the claim that it had. */
export async function canCallOff(site: Site, { ordinal, replacement, oldVolumeId }: Halfway): Promise<boolean> {
  const claim = await site.claims.get(claimName(site.workload, ordinal));
  if (!claim?.spec.volumeName) return oldVolumeId === undefined;
  return claim.spec.volumeName !== replacement && !claim.metadata.deletionTimestamp;
}

/** A copy of a backup is deleted, and a retained volume is one again. */
export async function callOff(site: Site, { source, replacement }: Halfway): Promise<void> {
  await unstage(site);
  // Kubernetes releases a volume whose claim has an id that it does not know, and then binds it to no other.
  const claimRef = { namespace: site.workload.namespace, name: RESTORE, uid: randomUUID() };
  const persistentVolumeReclaimPolicy = source.kind === "backup" ? "Delete" : "Retain";
  await site.persistentVolumes.patch(replacement, { spec: { claimRef, persistentVolumeReclaimPolicy } });
}

export async function whyNotReady({ pods, workload }: Site, ordinal: number): Promise<string | undefined> {
  const name = podName(workload, ordinal);
  const pod = await pods.get(name);
  if (pod && !pod.metadata.deletionTimestamp && hasCondition(pod, "Ready")) return undefined;
  return `${name} is not ready on its new volume${await complaintAbout(workload.kubernetes, pod)}`;
}
