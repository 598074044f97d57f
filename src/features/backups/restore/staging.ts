// Prepares the restored volume under a temporary PersistentVolumeClaim. The site's pod and its claim are not touched.
import { isMatch } from "lodash";
import {
  PERSISTENT_VOLUME,
  SNAPSHOT,
  SNAPSHOT_CONTENT,
  VOLUME_CLAIM,
  type ItemOf,
} from "../../../clients/kubernetes/kinds";
import { create, patch, remove, type ProcedureStep } from "../../../clients/steps";
import { mebibytes } from "../../../common/quantities";
import { DRIVER, RESTORE } from "../names";
import { backs, type Volume } from "../volumes";
import { named, type NextStep, type RestoreContext, type RestoreObservation } from "./context";
import type { Move } from "./journal";
import { removeTrial, startTrial, untilTrialEnds } from "./trial";

const PURPOSE = "doks-nginx/restores";
const purposeOf = ({ source, ordinal }: Move): string => `${source.id} for pod ${ordinal}`;
const contentName = ({ statefulSet }: RestoreContext): string => `${RESTORE}-${statefulSet.namespace}`;

export const claimSpec = ({ storageClass }: RestoreContext, storage: string): object => ({
  accessModes: ["ReadWriteOnce"],
  storageClassName: storageClass.name,
  resources: { requests: { storage } },
});

/** Returns the spec that reserves a PersistentVolume for the named claim, even if that claim does not exist yet. */
export const reservedFor = ({ statefulSet }: RestoreContext, name: string): object => ({
  persistentVolumeReclaimPolicy: "Retain",
  claimRef: { namespace: statefulSet.namespace, name, uid: null, resourceVersion: null },
});

export function setReclaimPolicy(volume: ItemOf<typeof PERSISTENT_VOLUME> | undefined, policy: string): NextStep {
  if (!volume || volume.spec.persistentVolumeReclaimPolicy === policy) return undefined;
  return patch(PERSISTENT_VOLUME, volume, { spec: { persistentVolumeReclaimPolicy: policy } });
}

/**
 * Returns the next step towards a temporary claim whose volume has the right size and has passed a test pod's run.
 * `retained` is the DigitalOcean volume to reattach. It is undefined when a backup is restored.
 */
export function stage(context: RestoreContext, move: Move, seen: RestoreObservation, retained?: Volume): NextStep {
  const claim = named(seen.claims, RESTORE);
  if (!claim) {
    const cleanUp = removeTrial(seen);
    return cleanUp ?? (retained ? fromVolume(context, move, seen, retained) : fromBackup(context, move, seen));
  }
  if (claim.metadata.deletionTimestamp || claim.metadata.annotations[PURPOSE] !== purposeOf(move)) {
    return discardStaged(context, seen);
  }

  const volume = claim.status.phase === "Bound" ? named(seen.persistentVolumes, claim.spec.volumeName) : undefined;
  if (!volume) {
    // A custom StorageClass may use WaitForFirstConsumer, which binds the claim only once a pod uses it.
    const trial = retained ? undefined : startTrial(context, seen);
    return trial ?? { reason: "the new volume is not there", about: claim };
  }
  const storage = `${move.gibibytes}Gi`;
  if (mebibytes(volume.spec.capacity.storage) < mebibytes(storage)) {
    const growing = patch(VOLUME_CLAIM, claim, { spec: { resources: { requests: { storage } } } });
    return { ...growing, reason: `the volume has not grown to ${storage}`, about: claim };
  }
  return startTrial(context, seen) ?? untilTrialEnds(seen);
}

function createClaim({ statefulSet }: RestoreContext, move: Move, spec: object): ProcedureStep {
  const metadata = { annotations: { [PURPOSE]: purposeOf(move) } };
  return create(VOLUME_CLAIM, RESTORE, { metadata, spec }, statefulSet.namespace);
}

/** Imports the snapshot by its DigitalOcean id, which works even if its namespace or its cluster is gone. */
function fromBackup(context: RestoreContext, move: Move, seen: RestoreObservation): NextStep {
  const { namespace } = context.statefulSet;
  const [content, snapshot] = [named(seen.contents, contentName(context)), named(seen.snapshots, RESTORE)];
  const isStale = content ? content.spec.source.snapshotHandle !== move.source.id : snapshot !== undefined;
  if (isStale || content?.metadata.deletionTimestamp || snapshot?.metadata.deletionTimestamp) {
    return unstage(context, seen);
  }

  if (!content) {
    const source = { snapshotHandle: move.source.id };
    const spec = { driver: DRIVER, deletionPolicy: "Retain", source, volumeSnapshotRef: { namespace, name: RESTORE } };
    return create(SNAPSHOT_CONTENT, contentName(context), { spec });
  }
  if (!snapshot) {
    // A VolumeSnapshotContent that was bound once cannot bind to a new VolumeSnapshot, so it is recreated.
    if (content.spec.volumeSnapshotRef.uid) return remove(SNAPSHOT_CONTENT, content);
    const source = { volumeSnapshotContentName: content.metadata.name };
    return create(SNAPSHOT, RESTORE, { spec: { source } }, namespace);
  }
  if (!snapshot.status.readyToUse) {
    return {
      reason: `the cluster has not found the backup (${snapshot.status.error?.message ?? "no error is reported"})`,
    };
  }
  const dataSource = { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: RESTORE };
  return createClaim(context, move, { ...claimSpec(context, `${move.gibibytes}Gi`), dataSource });
}

function fromVolume(context: RestoreContext, move: Move, seen: RestoreObservation, retained: Volume): ProcedureStep {
  const { statefulSet, storageClass } = context;
  const spec = { ...reservedFor(context, RESTORE), storageClassName: storageClass.name };
  const known = seen.persistentVolumes.find((candidate) => backs(retained, candidate));
  if (!known) {
    const csi = { driver: DRIVER, volumeHandle: retained.id, fsType: storageClass.fileSystem };
    return create(PERSISTENT_VOLUME, retained.name, {
      // The CSI driver never deletes a volume that lacks this annotation, whatever the reclaim policy is.
      metadata: { annotations: { "pv.kubernetes.io/provisioned-by": DRIVER } },
      spec: { ...spec, csi, capacity: { storage: `${retained.size_gigabytes}Gi` }, accessModes: ["ReadWriteOnce"] },
    });
  }

  const { claimRef, capacity } = known.spec;
  const isOurs = isMatch(known.spec, { claimRef: { namespace: statefulSet.namespace, name: RESTORE } });
  if (known.status.phase === "Bound" && !isOurs) {
    throw new Error(`The claim ${claimRef?.name} has taken the volume ${retained.id}.`);
  }
  if (!isOurs || claimRef?.uid || known.spec.storageClassName !== storageClass.name) {
    return patch(PERSISTENT_VOLUME, known, { spec });
  }
  return createClaim(context, move, { ...claimSpec(context, capacity.storage), volumeName: known.metadata.name });
}

/** Deletes the restore's temporary objects. The backup always survives, and the volume follows its reclaim policy. */
export function unstage(context: RestoreContext, seen: RestoreObservation): NextStep {
  return (
    removeTrial(seen) ??
    remove(VOLUME_CLAIM, named(seen.claims, RESTORE)) ??
    remove(SNAPSHOT, named(seen.snapshots, RESTORE)) ??
    remove(SNAPSHOT_CONTENT, named(seen.contents, contentName(context)))
  );
}

/** Deletes the temporary claim. Its volume is deleted too if it is a copy of a backup, and is otherwise kept. */
export function discardStaged(context: RestoreContext, seen: RestoreObservation): NextStep {
  const { volumeName, dataSource } = named(seen.claims, RESTORE)?.spec ?? {};
  const copy = dataSource && named(seen.persistentVolumes, volumeName);
  return setReclaimPolicy(copy, "Delete") ?? unstage(context, seen);
}
