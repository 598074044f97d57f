// Lists everything that can be restored: the account's snapshots and volumes, each with its stack and pod.
import { orderBy } from "lodash";
import { listClusters } from "../../clients/digitalocean/look-ups";
import { ifFound } from "../../clients/errors";
import { CRON_JOB, PERSISTENT_VOLUME, type ItemOf } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { ownerOfClaim } from "../../core/names";
import { settingsFor, type Stack } from "../../stack/open";
import { BACKUP } from "./names";
import {
  isBackupOf,
  listSnapshots,
  readBackupObjects,
  whyMissing,
  type BackupObject,
  type BackupObjects,
  type Snapshot,
} from "./snapshots";
import { isSameOwner, ownerOf, readVolumeTags, type Owner, type OwnerTag, type VolumeTags } from "./volume-tags";
import { backs, listVolumes, wasClaimedBySite, type Claim, type Volume } from "./volumes";

export interface Source {
  /** DigitalOcean's id, or the VolumeSnapshot's name if DigitalOcean has not taken the snapshot yet. */
  readonly id: string;
  readonly kind: "backup" | "volume";
  /**
   * Says which stack owns the backup or volume. "uncertain" means that its DigitalOcean tag has this stack's name but
   * not its id, or that no tag names a stack for it and it belongs to no existing cluster.
   */
  readonly whose: "ours" | "uncertain" | "someone else's";
  /** The id of the volume itself or, for a backup, of the volume that was backed up. */
  readonly volumeId?: string;
  /** The ordinal of the pod that had the volume, if that is known. */
  readonly ordinal?: number;
  readonly createdAt: Date;
  readonly gibibytes?: number;
  readonly fileSystem?: string;
  /** The reason why this backup or volume cannot be restored. */
  readonly problem?: string;
  /** The name of the backup's VolumeSnapshot, if the site's namespace has one. */
  readonly objectName?: string;
  /** This is true if the backup job will eventually prune the backup. */
  readonly isPruned?: boolean;
  /** The claim, Droplet or cluster that is using the volume. It is undefined if the volume is unused. */
  readonly usedBy?: string;
}

export interface ClusterView extends BackupObjects {
  readonly namespace: string;
  /** The PersistentVolumeClaims whose backups the job takes and prunes. */
  readonly backedUp: readonly Claim[];
  readonly persistentVolumes: readonly ItemOf<typeof PERSISTENT_VOLUME>[];
}

export interface AccountView {
  readonly owner: Owner;
  /** The stack's region. A snapshot or a volume in another region cannot be restored. */
  readonly region: string;
  readonly snapshots: readonly Snapshot[];
  readonly volumes: readonly Volume[];
  readonly volumeTags: VolumeTags;
  /** The tags of the clusters that still exist. The CSI driver tags each volume and snapshot with its cluster. */
  readonly clusterTags: readonly string[];
}

export async function viewCluster(statefulSet: StatefulSetClient): Promise<ClusterView> {
  const [cronJob, claims, backups, persistentVolumes] = await Promise.all([
    ifFound(statefulSet.kubernetes.objects(CRON_JOB, statefulSet.namespace).read(BACKUP)),
    statefulSet.claims(),
    readBackupObjects(statefulSet),
    statefulSet.kubernetes.objects(PERSISTENT_VOLUME).list(),
  ]);
  const backedUp = cronJob ? claims : [];
  return { namespace: statefulSet.namespace, backedUp, ...backups, persistentVolumes };
}

export async function viewAccount(stack: Stack): Promise<AccountView> {
  const { cloud, deployed } = stack;
  const region = deployed.cluster?.settings.region ?? settingsFor(stack, "cluster.region").cluster.region;
  const [snapshots, volumes, volumeTags, clusters, identity] = await Promise.all([
    listSnapshots(cloud),
    listVolumes(cloud),
    readVolumeTags(cloud),
    listClusters(cloud),
    stack.identity(),
  ]);
  const clusterTags = clusters.map(({ id }) => `k8s:${id}`);
  return { owner: ownerOf(identity), region, snapshots, volumes, volumeTags, clusterTags };
}

/** Returns all backups and volumes by pod, newest first. Without `cluster`, only DigitalOcean tags give the owners. */
export function sourcesIn(account: AccountView, cluster: ClusterView | undefined): Source[] {
  const ids = account.snapshots.map(({ id }) => id);
  const notAtDigitalOcean = cluster?.objects.filter(({ id }) => id === undefined || !ids.includes(id)) ?? [];
  const sources = [
    ...account.snapshots.map((snapshot) => backupFrom(snapshot, account, cluster)),
    ...notAtDigitalOcean.map((object) => missingBackup(object, account)),
    ...account.volumes.map((volume) => volumeFrom(volume, account, cluster)),
  ];
  return orderBy(sources, ["ordinal", "kind", "createdAt"], ["asc", "asc", "desc"]);
}

/** Finds the stack and pod of a volume or snapshot from this program's tags and from the CSI driver's cluster tag. */
function originOf(
  volumeId: string,
  item: Snapshot | Volume,
  { volumeTags, owner, region, clusterTags }: AccountView,
): Pick<Source, "whose" | "volumeId" | "ordinal" | "fileSystem" | "problem"> {
  const { name, tags } = item;
  const regions = "regions" in item ? item.regions : [item.region.slug];
  const problem = regions.includes(region)
    ? undefined
    : `it is in ${regions.join(", ")}, and the stack is in ${region}`;
  const ownerTags = volumeTags.owners.filter((entry) => entry.volumeId === volumeId);
  const known = { volumeId, fileSystem: ownerTags.at(0)?.fileSystem, problem };
  if (!/^(pvc|snapshot)-[0-9a-f-]{36}$/.test(name)) return { ...known, whose: "someone else's" };

  const own = ownerTags.find((entry) => isSameOwner(entry.owner, owner));
  if (own) return { ...known, whose: "ours", ordinal: own.ordinal };
  const ofSameName = ownerTags.find((entry) => entry.owner.name === owner.name);
  if (ofSameName) return { ...known, whose: "uncertain", ordinal: ofSameName.ordinal };
  const isStray = !problem && ownerTags.length === 0 && !tags.some((tag) => clusterTags.includes(tag));
  return { ...known, whose: isStray ? "uncertain" : "someone else's" };
}

/** Tells whether a DigitalOcean tag assigns the volume to another stack. The tag outranks any Kubernetes object. */
function isTaggedForAnotherStack(volumeId: string, { volumeTags, owner }: AccountView): boolean {
  const mayBeOurs = (entry: OwnerTag): boolean =>
    isSameOwner(entry.owner, owner) || isSameOwner(entry.owner, { name: owner.name });
  return volumeTags.owners.some((entry) => entry.volumeId === volumeId && !mayBeOurs(entry));
}

function backupFrom(snapshot: Snapshot, account: AccountView, cluster: ClusterView | undefined): Source {
  const { id, resource_id: volumeId, created_at: createdAt, min_disk_size: gibibytes } = snapshot;
  const source: Source = { id, kind: "backup", createdAt, gibibytes, ...originOf(volumeId, snapshot, account) };

  const object = cluster?.objects.find((candidate) => candidate.id === id);
  if (object) {
    const problem = object.isReady ? undefined : (object.error ?? "it is not ready yet");
    const isPruned = cluster?.backedUp.some((claim) => isBackupOf(claim, object));
    return { ...source, whose: "ours", ordinal: object.ordinal, objectName: object.name, problem, isPruned };
  }
  const content = cluster?.others.find((candidate) => candidate.id === id);
  if (content && !content.className?.startsWith(BACKUP)) {
    return { ...source, whose: "someone else's", ordinal: undefined };
  }
  if (content?.ordinal === undefined || isTaggedForAnotherStack(volumeId, account)) return source;
  return { ...source, whose: "ours", ordinal: source.ordinal ?? content.ordinal };
}

function missingBackup(object: BackupObject, { snapshots }: AccountView): Source {
  const { name, id = name, ordinal, createdAt, isReady, error } = object;
  const problem = isReady ? `it ${whyMissing(snapshots)}` : (error ?? "it is not ready yet");
  return { id, kind: "backup", whose: "ours", ordinal, createdAt, objectName: name, problem, isPruned: true };
}

function volumeFrom(volume: Volume, account: AccountView, cluster: ClusterView | undefined): Source {
  const { id, created_at: createdAt, size_gigabytes: gibibytes, droplet_ids, tags } = volume;
  const inCluster = cluster?.persistentVolumes.find((candidate) => backs(volume, candidate));
  const claim = inCluster?.spec.claimRef;
  let source: Source = { id, kind: "volume", createdAt, gibibytes, ...originOf(id, volume, account) };

  if (claim && cluster && wasClaimedBySite(inCluster, cluster.namespace) && !isTaggedForAnotherStack(id, account)) {
    source = { ...source, whose: "ours", ordinal: source.ordinal ?? ownerOfClaim(claim.name)?.ordinal };
  }

  if (claim && inCluster.status.phase === "Bound") {
    return { ...source, usedBy: `the claim ${claim.namespace}/${claim.name}` };
  }
  if (droplet_ids?.length) return { ...source, usedBy: "a Droplet" };
  const isUnseen = !cluster || (!inCluster && source.whose === "uncertain");
  if (isUnseen && tags.some((tag) => account.clusterTags.includes(tag))) {
    return { ...source, usedBy: "a running cluster" };
  }

  return source;
}

/** Tells whether the `backups` command lists a backup or volume: it must be unused, and not another stack's. */
export const isListed = ({ whose, usedBy }: Source): boolean => whose !== "someone else's" && !usedBy;
