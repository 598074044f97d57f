// All that a restore can start from: the account's snapshots and volumes, each with the pod that it was for.
import orderBy from "lodash/orderBy";
import { z } from "zod";
import { ifFound } from "../clients/errors";
import { CRON_JOB, PERSISTENT_VOLUME, type ItemOf } from "../clients/kubernetes/kinds";
import { settingsFor, type Stack } from "../deployed/stack";
import { ownerOfClaim } from "../site/names";
import type { Workload } from "../site/workload";
import { ownerOfStack, readLedger, type Entry } from "./ledger";
import { BACKUP, RESTORE } from "./names";
import { listSnapshots, readBackupObjects, type BackupObject, type OtherContent, type Snapshot } from "./snapshots";
import { claimsOf, isBehind, listVolumes, type Volume } from "./volumes";

export interface Source {
  /** DigitalOcean's id. For a backup that it has not taken yet, the name of the VolumeSnapshot. */
  readonly id: string;
  readonly kind: "backup" | "volume";
  /** A stray was left by a cluster that is gone, and no stack has a record of it. */
  readonly whose: "ours" | "stray" | "someone else's";
  /** The pod that it was for, if that is known. */
  readonly ordinal?: number;
  readonly createdAt: Date;
  readonly gibibytes?: number;
  readonly fileSystem?: string;
  /** Why it cannot be restored, if it cannot. */
  readonly problem?: string;
  /** Its VolumeSnapshot, if the site's namespace has one. */
  readonly objectName?: string;
  /** Whether the job will delete it in its turn. */
  readonly isPruned?: boolean;
  /** For a volume that is not retained: what uses it. */
  readonly usedBy?: string;
}

export interface ClusterView {
  readonly namespace: string;
  /** The claims that the job takes backups of, and so prunes them for. */
  readonly backedUp: readonly string[];
  readonly objects: readonly BackupObject[];
  readonly others: readonly OtherContent[];
  readonly persistentVolumes: readonly ItemOf<typeof PERSISTENT_VOLUME>[];
}

export interface AccountView {
  readonly owner: string;
  /** The stack's. Nothing can be restored from another. */
  readonly region: string;
  readonly snapshots: readonly Snapshot[];
  readonly volumes: readonly Volume[];
  readonly ledger: readonly Entry[];
  /** The driver tags each volume and snapshot with its cluster. These are the tags of those that still run. */
  readonly clusterTags: readonly string[];
}

export async function viewCluster(workload: Workload): Promise<ClusterView> {
  const [cronJob, claims, backups, persistentVolumes] = await Promise.all([
    ifFound(workload.kubernetes.objects(CRON_JOB, workload.namespace).read(BACKUP)),
    claimsOf(workload),
    readBackupObjects(workload),
    workload.kubernetes.objects(PERSISTENT_VOLUME).list(),
  ]);
  const backedUp = cronJob ? claims.map(({ metadata }) => metadata.name) : [];
  return { namespace: workload.namespace, backedUp, ...backups, persistentVolumes };
}

export async function viewAccount(stack: Stack): Promise<AccountView> {
  const { cloud, deployed } = stack;
  const region = deployed.cluster?.settings.region ?? settingsFor(stack, "cluster.region").cluster.region;
  const [snapshots, volumes, ledger, clusters] = await Promise.all([
    listSnapshots(cloud),
    listVolumes(cloud),
    readLedger(cloud),
    cloud.list("kubernetes/clusters", "kubernetes_clusters", z.object({ id: z.string() })),
  ]);
  return {
    owner: ownerOfStack(stack),
    region,
    snapshots,
    volumes,
    ledger,
    clusterTags: clusters.map(({ id }) => `k8s:${id}`),
  };
}

/** By pod, and the newest first. Without a view of the cluster, as after its loss, the ledger alone tells whose is what. */
export function sourcesIn(account: AccountView, cluster: ClusterView | undefined): Source[] {
  const notAtDigitalOcean = (cluster?.objects ?? []).filter(
    ({ id }) => !account.snapshots.some((one) => one.id === id),
  );
  const sources = [
    ...account.snapshots.map((snapshot) => backupFrom(snapshot, account, cluster)),
    ...notAtDigitalOcean.map(missingBackup),
    ...account.volumes.map((volume) => volumeFrom(volume, account, cluster)),
  ];
  return orderBy(sources, ["ordinal", "kind", "createdAt"], ["asc", "asc", "desc"]);
}

/** What the ledger and the driver's own marks say about a volume, or about a snapshot of it. */
function originOf(
  volumeId: string,
  item: Snapshot | Volume,
  { ledger, owner, region, clusterTags }: AccountView,
): Pick<Source, "whose" | "ordinal" | "fileSystem" | "problem"> {
  const { name, tags } = item;
  const regions = "regions" in item ? item.regions : [item.region.slug];
  const problem = regions.includes(region)
    ? undefined
    : `it is in ${regions.join(", ")}, and the stack is in ${region}`;
  const entries = ledger.filter((entry) => entry.volumeId === volumeId);
  const own = entries.find((entry) => entry.owner === owner);
  const fileSystem = entries.at(0)?.fileSystem;
  const isFromTheDriver = /^(pvc|snapshot)-[0-9a-f-]{36}$/.test(name);
  if (own && isFromTheDriver) return { whose: "ours", ordinal: own.ordinal, fileSystem, problem };
  const isStray = isFromTheDriver && !problem && entries.length === 0 && !tags.some((tag) => clusterTags.includes(tag));
  return { whose: isStray ? "stray" : "someone else's", fileSystem, problem };
}

const isInLedger = (volumeId: string, { ledger }: AccountView): boolean =>
  ledger.some((entry) => entry.volumeId === volumeId);

function backupFrom(snapshot: Snapshot, account: AccountView, cluster: ClusterView | undefined): Source {
  const { id, resource_id: volumeId, created_at: createdAt, min_disk_size: gibibytes } = snapshot;
  const source: Source = { id, kind: "backup", createdAt, gibibytes, ...originOf(volumeId, snapshot, account) };

  const object = cluster?.objects.find((candidate) => candidate.id === id);
  if (object) {
    const problem = object.isReady ? undefined : (object.error ?? "it is not ready yet");
    return {
      ...source,
      whose: "ours",
      ordinal: object.ordinal,
      objectName: object.name,
      problem,
      isPruned: cluster?.backedUp.includes(object.claim),
    };
  }
  const content = cluster?.others.find((candidate) => candidate.id === id);
  if (content && !content.className?.startsWith(BACKUP)) {
    return { ...source, whose: "someone else's", ordinal: undefined };
  }
  if (content?.ordinal === undefined || isInLedger(volumeId, account)) return source;
  return { ...source, whose: "ours", ordinal: content.ordinal };
}

function missingBackup({ name, id, ordinal, createdAt, isReady, error }: BackupObject): Source {
  const problem = isReady ? "it has been deleted at DigitalOcean" : (error ?? "it is not ready yet");
  return {
    id: id ?? name,
    kind: "backup",
    whose: "ours",
    ordinal,
    createdAt,
    objectName: name,
    problem,
    isPruned: true,
  };
}

function volumeFrom(volume: Volume, account: AccountView, cluster: ClusterView | undefined): Source {
  const { id, created_at: createdAt, size_gigabytes: gibibytes, droplet_ids, tags } = volume;
  const inCluster = cluster?.persistentVolumes.find((candidate) => isBehind(volume, candidate));
  const claim = inCluster?.spec.claimRef;
  let source: Source = { id, kind: "volume", createdAt, gibibytes, ...originOf(id, volume, account) };

  // A PersistentVolume remembers its last claim. That tells whose it is, unless the ledger has it as another stack's.
  const ordinal = claim && ownerOfClaim(claim.name)?.ordinal;
  const isOfTheSite = claim?.namespace === cluster?.namespace && (ordinal !== undefined || claim?.name === RESTORE);
  if (isOfTheSite && !isInLedger(id, account)) source = { ...source, whose: "ours", ordinal };

  if (claim && inCluster.status.phase === "Bound") {
    return { ...source, usedBy: `the claim ${claim.namespace}/${claim.name}` };
  }
  if (droplet_ids?.length) return { ...source, usedBy: "a Droplet" };
  if (!cluster && tags.some((tag) => account.clusterTags.includes(tag))) {
    return { ...source, usedBy: "a running cluster" };
  }

  return source;
}

/** Those that `backups` shows. */
export const isListed = ({ whose, usedBy }: Source): boolean => whose !== "someone else's" && !usedBy;
