// Reads the backups from DigitalOcean (snapshots) and from the cluster (VolumeSnapshots). Neither list is complete.
import { z } from "zod";
import { tags, VOLUME_SNAPSHOT_SCOPE, type DigitalOceanApi } from "../../clients/digitalocean/client";
import { ifFound } from "../../clients/errors";
import { SNAPSHOT, SNAPSHOT_CONTENT, type Named } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { ownerOfClaim } from "../../core/names";
import { BACKUP_OF, clusterWideName, INHERITED } from "./names";

const snapshot = z.object({
  id: z.string(),
  name: z.string(),
  /** The id of the volume that the snapshot was taken of. */
  resource_id: z.string(),
  regions: z.array(z.string()),
  created_at: z.coerce.date(),
  min_disk_size: z.number(),
  tags,
});

export type Snapshot = z.infer<typeof snapshot>;

export const listSnapshots = (cloud: DigitalOceanApi): Promise<Snapshot[]> =>
  cloud.list("snapshots?resource_type=volume", "snapshots", snapshot);

/** Explains why a VolumeSnapshot that is ready has no match among DigitalOcean's snapshots. */
export function whyMissing(snapshots: readonly Snapshot[]): string {
  return `has been deleted at DigitalOcean${snapshots.length > 0 ? "" : `, or the token lacks ${VOLUME_SNAPSHOT_SCOPE}`}`;
}

/** A VolumeSnapshot that the backup job has created. */
export interface BackupObject {
  readonly name: string;
  readonly claim: string;
  readonly ordinal: number;
  /** The job created the VolumeSnapshot at `askedAt`, and DigitalOcean took the snapshot at `createdAt`. */
  readonly askedAt: Date;
  readonly createdAt: Date;
  readonly isReady: boolean;
  readonly error?: string;
  /** The id of the source volume. It is undefined until the snapshot controller has seen the VolumeSnapshot. */
  readonly volumeId?: string;
  /** DigitalOcean's id for the snapshot. It is undefined until the snapshot has been taken. */
  readonly id?: string;
}

/** A VolumeSnapshotContent whose VolumeSnapshot was deleted, or was not created by this site's backup job. */
interface OtherContent {
  readonly id?: string;
  readonly volumeId?: string;
  readonly className?: string;
  /** The pod's ordinal is known only for a backup of this site whose namespace was deleted. */
  readonly ordinal?: number;
}

export interface BackupObjects {
  readonly objects: readonly BackupObject[];
  readonly others: readonly OtherContent[];
}

export async function readBackupObjects({ kubernetes, namespace }: StatefulSetClient): Promise<BackupObjects> {
  // Listing returns 404 if the cluster lacks the VolumeSnapshot CRDs, which counts as having no backups.
  const [snapshots = [], contents = []] = await Promise.all([
    ifFound(kubernetes.objects(SNAPSHOT, namespace).list()),
    ifFound(kubernetes.objects(SNAPSHOT_CONTENT).list()),
  ]);
  const isOfOurClass = ({ spec }: { spec: { volumeSnapshotClassName?: string } }): boolean =>
    spec.volumeSnapshotClassName === clusterWideName(namespace);

  const objects = snapshots.filter(isOfOurClass).flatMap(({ metadata, status }) => {
    const claim = metadata.labels[BACKUP_OF] ?? "";
    const owner = ownerOfClaim(claim);
    if (!owner || metadata.deletionTimestamp) return [];
    const content = contents.find(({ spec }) => spec.volumeSnapshotRef.uid === metadata.uid);
    return {
      name: metadata.name,
      claim,
      ordinal: owner.ordinal,
      askedAt: metadata.creationTimestamp,
      createdAt: status.creationTime ?? metadata.creationTimestamp,
      isReady: status.readyToUse,
      error: status.error?.message,
      volumeId: content?.spec.source.volumeHandle,
      id: content?.status.snapshotHandle,
    };
  });
  // A VolumeSnapshotContent that a restore creates from a snapshot id has no volumeHandle, and is skipped.
  const others = contents
    .filter(({ spec, status }) => spec.source.volumeHandle && !objects.some(({ id }) => id === status.snapshotHandle))
    .map((content) => {
      const claim = content.spec.volumeSnapshotRef.name.replace(/-\d{8}-\d{6}$/, "");
      return {
        id: content.status.snapshotHandle,
        volumeId: content.spec.source.volumeHandle,
        className: content.spec.volumeSnapshotClassName,
        ordinal: isOfOurClass(content) ? ownerOfClaim(claim)?.ordinal : undefined,
      };
    });
  return { objects, others };
}

/**
 * Tells whether a backup is of the claim's current volume, or of a volume that the claim was restored from. `backupsOf`
 * in job/next-step.cjs must apply the same rule.
 */
export function isBackupOf({ metadata }: Named, { claim, name, askedAt }: BackupObject): boolean {
  return claim === metadata.name && (askedAt >= metadata.creationTimestamp || inheritedBy({ metadata }).includes(name));
}

export const inheritedBy = ({ metadata }: Named): string[] =>
  metadata.annotations[INHERITED]?.split(",").filter(Boolean) ?? [];
