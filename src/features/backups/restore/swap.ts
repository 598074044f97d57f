// Moves a pod to its restored volume by recreating its PersistentVolumeClaim, or aborts while the old claim exists.
import { isMatch, minBy } from "lodash";
import { PERSISTENT_VOLUME, POD, SNAPSHOT, SNAPSHOT_CONTENT, VOLUME_CLAIM } from "../../../clients/kubernetes/kinds";
import { create, patch, remove } from "../../../clients/steps";
import { mebibytes } from "../../../common/quantities";
import { claimAnnotations, claimName, podName, selectorOf } from "../../../core/names";
import { clusterWideName, INHERITED, RESTORE } from "../names";
import { ownerOf, readVolumeTags, writeOwnerTags, type LineageTag } from "../volume-tags";
import { backs, listVolumes, tagVolumesOrWarn } from "../volumes";
import { named, type NextStep, type RestoreContext, type RestoreObservation } from "./context";
import type { Move, SwapInProgress } from "./journal";
import { claimSpec, reservedFor, setReclaimPolicy, unstage } from "./staging";

/** No claim has this uid, so a PersistentVolume with it in its claimRef becomes Released and binds to no claim. */
const ABORTED = "00000000-0000-4000-8000-000000000000";

/** Waits until the pod can be deleted without taking the site down, and no snapshot blocks its claim's deletion. */
export function untilSafeToSwap(context: RestoreContext, move: Move, seen: RestoreObservation): NextStep {
  const { statefulSet, statefulSetSpec } = context;
  const name = claimName(statefulSet, move.ordinal);
  if (move.replacement && named(seen.claims, name)?.spec.volumeName === move.replacement) return undefined;

  const ready = statefulSet.ownPodsIn(seen.pods).filter(({ isReady }) => isReady);
  if (statefulSetSpec.replicas > 1 && ready.length === 1 && ready[0].ordinal === move.ordinal) {
    const reason = `${ready[0].name} is the only pod that is ready, so the site would go down; restore the others first`;
    return { reason };
  }
  return dropUnreadySnapshot(context, name, seen);
}

/** Deletes the claim's unready VolumeSnapshots, which block its deletion, or waits if they are not the backup job's. */
function dropUnreadySnapshot({ statefulSet }: RestoreContext, claim: string, seen: RestoreObservation): NextStep {
  for (const snapshot of seen.snapshots) {
    const { metadata, spec, status } = snapshot;
    if (spec.source.persistentVolumeClaimName !== claim || status.readyToUse) continue;
    if (spec.volumeSnapshotClassName !== clusterWideName(statefulSet.namespace)) {
      return { reason: `the VolumeSnapshot ${metadata.name} is not ready, and keeps ${claim} from being deleted` };
    }
    const content = named(seen.contents, `snapcontent-${metadata.uid}`);
    if (content?.spec.deletionPolicy === "Retain") {
      return patch(SNAPSHOT_CONTENT, content, { spec: { deletionPolicy: "Delete" } });
    }
    if (!metadata.deletionTimestamp) return remove(SNAPSHOT, snapshot);
  }
  return undefined;
}

export function swap(context: RestoreContext, move: SwapInProgress, seen: RestoreObservation): NextStep {
  const { statefulSet, storage, serviceName, storageClass } = context;
  const name = claimName(statefulSet, move.ordinal);
  const [claim, volume] = [named(seen.claims, name), named(seen.persistentVolumes, move.replacement)];
  if (!volume) throw new Error(`Someone has deleted the new volume, ${move.replacement}.`);

  // The new volume's claimRef is set before the old claim is deleted, so that any new claim of that name binds to it.
  if (volume.spec.claimRef?.name !== name) {
    const reserve = patch(PERSISTENT_VOLUME, volume, { spec: reservedFor(context, name) });
    return setReclaimPolicy(volume, "Retain") ?? unstage(context, seen) ?? reserve;
  }
  if (!claim) {
    // The StatefulSet recreates a claim only for an ordinal below `replicas`, so the restore creates the claim itself.
    // The request is capped at the volume's size, in case web.storage has grown since the volume was created.
    const size = minBy([storage, volume.spec.capacity.storage], mebibytes) ?? storage;
    const spec = { ...claimSpec(context, size), volumeName: move.replacement };
    return create(VOLUME_CLAIM, name, { metadata: { labels: selectorOf(statefulSet) }, spec }, statefulSet.namespace);
  }
  const { volumeName } = claim.spec;
  if (volumeName === move.replacement && claim.status.phase === "Bound") {
    // The claim gets the annotations and the size that Pulumi expects, so that the next preview shows no change.
    const metadata = { annotations: { ...claimAnnotations(serviceName), [INHERITED]: move.inherited.join() } };
    const asDeployed = { metadata, spec: { resources: { requests: { storage } } } };
    if (!isMatch(claim, asDeployed)) return patch(VOLUME_CLAIM, claim, asDeployed);
    return setReclaimPolicy(volume, storageClass.reclaimPolicy);
  }

  const old = named(seen.persistentVolumes, volumeName);
  const isOldUnseen = !old && claim.status.phase === "Bound";
  if (!volumeName || volumeName === move.replacement || isOldUnseen || volume.status.phase !== "Available") {
    return { reason: `${name} is not bound to the new volume`, about: claim };
  }
  if (!claim.metadata.deletionTimestamp) return setReclaimPolicy(old, "Retain") ?? remove(VOLUME_CLAIM, claim);
  const pod = named(seen.pods, podName(statefulSet, move.ordinal));
  const holdsClaim = pod?.spec.nodeName && !pod.metadata.deletionTimestamp;
  const freeClaim = holdsClaim ? remove(POD, pod) : dropUnreadySnapshot(context, name, seen);
  return setReclaimPolicy(old, "Retain") ?? freeClaim ?? { reason: `the old claim ${name} is still in use` };
}

export function untilReady({ statefulSet }: RestoreContext, ordinal: number, { pods }: RestoreObservation): NextStep {
  if (statefulSet.ownPodsIn(pods).some((pod) => pod.ordinal === ordinal && pod.isReady)) return undefined;
  const name = podName(statefulSet, ordinal);
  return { reason: `${name} is not ready on its new volume`, about: named(pods, name) };
}

/**
 * Tells whether an interrupted restore can still use its new PersistentVolume. It cannot if the volume is gone or was
 * abandoned, or was bound by a claim that is now deleted and so may hold newer files.
 */
export function canResume({ statefulSet }: RestoreContext, move: SwapInProgress, seen: RestoreObservation): boolean {
  const volume = named(seen.persistentVolumes, move.replacement);
  const { name, uid } = volume?.spec.claimRef ?? {};
  if (!volume || uid === ABORTED) return false;
  // A claimRef with no uid only reserves the volume, and no claim has bound it yet.
  return !uid || name === RESTORE || uid === named(seen.claims, claimName(statefulSet, move.ordinal))?.metadata.uid;
}

/**
 * Tells whether the site's release has changed since the new volume was tested, while the pod still has its old volume.
 * The old volume may then hold the only copy of that release.
 */
export function isOutOfDate({ statefulSet }: RestoreContext, move: Move, seen: RestoreObservation): boolean {
  const volumeName = named(seen.claims, claimName(statefulSet, move.ordinal))?.spec.volumeName;
  return (move.triedAt ?? "") !== seen.releaseMark && volumeName !== undefined && volumeName !== move.replacement;
}

/** Tells whether replacing the pod's volume can still be aborted, which requires that its old claim is not deleted. */
export function canAbort({ statefulSet }: RestoreContext, move: SwapInProgress, seen: RestoreObservation): boolean {
  const claim = named(seen.claims, claimName(statefulSet, move.ordinal));
  if (!claim?.spec.volumeName) return move.oldVolumeId === undefined;
  return claim.spec.volumeName !== move.replacement && !claim.metadata.deletionTimestamp;
}

/** Abandons the new PersistentVolume. It is deleted if it is a copy of a backup, and otherwise released and kept. */
export function abortSwap(context: RestoreContext, move: SwapInProgress, seen: RestoreObservation): NextStep {
  const volume = named(seen.persistentVolumes, move.replacement);
  const claimRef = { namespace: context.statefulSet.namespace, name: RESTORE, uid: ABORTED };
  const spec = { claimRef, persistentVolumeReclaimPolicy: move.source.kind === "backup" ? "Delete" : "Retain" };
  const isReleased = !volume || volume.spec.claimRef?.uid === ABORTED;
  return unstage(context, seen) ?? (isReleased ? undefined : patch(PERSISTENT_VOLUME, volume, { spec }));
}

/** Records in DigitalOcean tags which volume the pod was restored from, and which ones were not chosen. */
export function recordSwap(context: RestoreContext, move: SwapInProgress): Promise<void> {
  return tagVolumesOrWarn(context, async () => {
    // A restore that an earlier version began has not saved the id of the source volume, so there is nothing to record.
    if (!move.source.volumeId) return [];
    const bound = await context.kubernetes.objects(PERSISTENT_VOLUME).read(move.replacement);
    const volumeId = (await listVolumes(context.cloud)).find((volume) => backs(volume, bound))?.id;
    const link = (relation: LineageTag["relation"], earlierId?: string): LineageTag[] =>
      volumeId && earlierId ? [{ volumeId, relation, earlierId }] : [];
    const others = [move.oldVolumeId, ...move.passedOver].filter((id) => id !== move.source.volumeId);
    return [...link("from", move.source.volumeId), ...others.flatMap((id) => link("over", id))];
  });
}

/**
 * Tags a restored volume as this stack's before the pod gets it, if it may be another stack's. `tagVolumes` would
 * otherwise take the old tag for a stack rename, and retag all of that stack's volumes.
 */
export async function tagAsOurs({ cloud, identity, storageClass }: RestoreContext, move: Move): Promise<void> {
  const { source, ordinal } = move;
  if (source.kind !== "volume" || !source.isForeign) return;
  const entry = { owner: ownerOf(await identity()), ordinal, fileSystem: storageClass.fileSystem, volumeId: source.id };
  await writeOwnerTags(cloud, [entry], (await readVolumeTags(cloud)).owners);
}
