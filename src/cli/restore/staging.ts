// The new volume, under a claim of the restore's own. The pod and its claim stay as they are meanwhile.
import { DRIVER, RESTORE } from "../../backups/names";
import { isBehind, listVolumes } from "../../backups/volumes";
import { mebibytes } from "../../runtime/quantities";
import { complaintAbout, SNAPSHOT, SNAPSHOT_CONTENT } from "../kinds";
import { waitUntil } from "../terminal";
import type { Move } from "./journal";
import { claimSpec, reservedFor, type Site } from "./site";
import { removeTrial, startTrial, whyTrialIsNotOver } from "./trial";

const PURPOSE = "doks-nginx/restores";
const contentName = ({ workload }: Site): string => `${RESTORE}-${workload.namespace}`;

/** Gives the name of a PersistentVolume of the right size, which a pod has mounted and published today's release on. */
export async function stage(site: Site, move: Move): Promise<string> {
  const { claims, persistentVolumes, workload } = site;
  const storage = `${move.gibibytes}Gi`;
  const purpose = `${move.source.id} for pod ${move.ordinal}`;
  if (!(await claims.get(RESTORE))) {
    const spec = move.source.kind === "backup" ? await fromBackup(site, move) : await fromVolume(site, move);
    await claims.create({ metadata: { name: RESTORE, annotations: { [PURPOSE]: purpose } }, spec });
  }

  let volumeName = "";
  await waitUntil(site.seconds, async () => {
    const claim = await claims.get(RESTORE);
    if (claim?.metadata.annotations[PURPOSE] !== purpose) {
      throw new Error("Someone has taken the new volume's claim away.");
    }
    const volume =
      claim.status.phase === "Bound" ? await persistentVolumes.get(claim.spec.volumeName ?? "") : undefined;
    if (volume && mebibytes(volume.spec.capacity.storage) < mebibytes(storage)) {
      await claims.patch(RESTORE, { spec: { resources: { requests: { storage } } } });
      return `the volume has not grown to ${storage}${await complaintAbout(workload.kubernetes, claim)}`;
    }
    // Under a class of the user's own, it may take a pod for a claim to be bound.
    if (volume || move.source.kind === "backup") await startTrial(site);
    if (!volume) return `the new volume is not there${await complaintAbout(workload.kubernetes, claim)}`;
    volumeName = volume.metadata.name;
    return whyTrialIsNotOver(site);
  });
  return volumeName;
}

/** By DigitalOcean's id, which works alike whether the backup's namespace and cluster are still there or not. */
async function fromBackup(site: Site, { source, gibibytes }: Move): Promise<object> {
  const { kubernetes, namespace } = site.workload;
  await kubernetes
    .objects(SNAPSHOT_CONTENT)
    .create({
      metadata: { name: contentName(site) },
      spec: {
        driver: DRIVER,
        deletionPolicy: "Retain",
        source: { snapshotHandle: source.id },
        volumeSnapshotRef: { namespace, name: RESTORE },
      },
    });
  await kubernetes
    .objects(SNAPSHOT, namespace)
    .create({ metadata: { name: RESTORE }, spec: { source: { volumeSnapshotContentName: contentName(site) } } });
  await waitUntil(site.seconds, async () => {
    const status = (await kubernetes.objects(SNAPSHOT, namespace).get(RESTORE))?.status;
    return status?.readyToUse
      ? undefined
      : `the cluster has not found the backup (${status?.error?.message ?? "no word yet"})`;
  });
  const dataSource = { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: RESTORE };
  return { ...claimSpec(site, `${gibibytes}Gi`), dataSource };
}

async function fromVolume(site: Site, { source }: Move): Promise<object> {
  const { persistentVolumes, storageClass, stack } = site;
  const volume = (await listVolumes(stack.cloud)).find(({ id }) => id === source.id);
  if (!volume) throw new Error(`The volume ${source.id} is gone.`);
  const known = (await persistentVolumes.list()).find((candidate) => isBehind(volume, candidate));
  if (known?.status.phase === "Bound") {
    throw new Error(`The claim ${known.spec.claimRef?.name} has taken the volume ${source.id}.`);
  }

  const volumeName = known?.metadata.name ?? volume.name;
  const storage = known?.spec.capacity.storage ?? `${volume.size_gigabytes}Gi`;
  const spec = { ...reservedFor(site, RESTORE), storageClassName: storageClass.name };
  if (known) {
    await persistentVolumes.patch(volumeName, { spec });
  } else {
    const csi = { driver: DRIVER, volumeHandle: volume.id, fsType: storageClass.fileSystem };
    await persistentVolumes.create({
      // The driver deletes no volume that lacks this, whatever the class says.
      metadata: { name: volumeName, annotations: { "pv.kubernetes.io/provisioned-by": DRIVER } },
      spec: { ...spec, csi, capacity: { storage }, accessModes: ["ReadWriteOnce"] },
    });
  }
  return { ...claimSpec(site, storage), volumeName };
}

/** Removes the restore's own objects. The volume stays if its reclaim policy says so, and the backup always does. */
export async function unstage(site: Site): Promise<void> {
  const { kubernetes, namespace } = site.workload;
  await removeTrial(site);
  const staged = [
    { objects: site.claims, name: RESTORE },
    { objects: kubernetes.objects(SNAPSHOT, namespace), name: RESTORE },
    { objects: kubernetes.objects(SNAPSHOT_CONTENT), name: contentName(site) },
  ];
  for (const { objects, name } of staged) {
    await objects.delete(name);
    await waitUntil(site.seconds, async () => (await objects.get(name)) && `${name} is still being deleted`);
  }
}

/** For a move that is given up. A copy of a backup is of no more use, while a retained volume must stay. */
export async function discardStaged(site: Site): Promise<void> {
  const { volumeName, dataSource } = (await site.claims.get(RESTORE))?.spec ?? {};
  if (volumeName && dataSource) {
    await site.persistentVolumes.patch(volumeName, { spec: { persistentVolumeReclaimPolicy: "Delete" } });
  }
  await unstage(site);
}
