// Matches the site's claims with DigitalOcean's volumes.
import { union } from "lodash";
import { z } from "zod";
import { tags, type DigitalOceanApi } from "../../clients/digitalocean/client";
import { PERSISTENT_VOLUME, STORAGE_CLASS, VOLUME_CLAIM, type ItemOf } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { messageOf } from "../../common/values";
import { ownerOfClaim } from "../../core/names";
import type { DeployedStack } from "../../stack/open";
import { INHERITED, RESTORE } from "./names";
import { inheritedBy, isBackupOf, readBackupObjects } from "./snapshots";
import { ownerOf, tagCurrentVolumes, writeLineageTags, type LineageTag, type Owner } from "./volume-tags";

const volume = z.object({
  id: z.string(),
  name: z.string(),
  size_gigabytes: z.number(),
  created_at: z.coerce.date(),
  region: z.object({ slug: z.string() }),
  droplet_ids: z.array(z.number()).nullish(),
  tags,
});

export type Volume = z.infer<typeof volume>;
export type Claim = ItemOf<typeof VOLUME_CLAIM> & { readonly ordinal: number };

export const listVolumes = (cloud: DigitalOceanApi): Promise<Volume[]> => cloud.list("volumes", "volumes", volume);

/** Tells whether a DigitalOcean volume backs a PersistentVolume, by name or, if hand-written, by volumeHandle. */
export const backs = (volume: Volume, { metadata, spec }: ItemOf<typeof PERSISTENT_VOLUME>): boolean =>
  volume.name === metadata.name || volume.id === spec.csi?.volumeHandle;

/** Tells whether a PersistentVolume is or was bound to one of the site's claims. A claimRef outlives its claim. */
export function wasClaimedBySite({ spec: { claimRef } }: ItemOf<typeof PERSISTENT_VOLUME>, namespace: string): boolean {
  return claimRef?.namespace === namespace && (claimRef.name === RESTORE || ownerOfClaim(claimRef.name) !== undefined);
}

export function fileSystemOf({ parameters }: ItemOf<typeof STORAGE_CLASS>): string {
  return parameters.fstype ?? parameters["csi.storage.k8s.io/fstype"] ?? "ext4";
}

/** Records in DigitalOcean tags which volume each of the site's claims has, including claims left by a scale-down. */
export async function tagVolumes(statefulSet: StatefulSetClient, cloud: DigitalOceanApi, owner: Owner): Promise<void> {
  const { kubernetes, namespace } = statefulSet;
  const [claims, persistentVolumes, classes, volumes, { objects, others }] = await Promise.all([
    statefulSet.claims(),
    kubernetes.objects(PERSISTENT_VOLUME).list(),
    kubernetes.objects(STORAGE_CLASS).list(),
    listVolumes(cloud),
    readBackupObjects(statefulSet),
  ]);
  const ownerTags = claims.flatMap(({ ordinal, spec }) => {
    const bound = persistentVolumes.find(({ metadata }) => metadata.name === spec.volumeName);
    const itsClass = classes.find(({ metadata }) => metadata.name === spec.storageClassName);
    const volumeId = bound && volumes.find((volume) => backs(volume, bound))?.id;
    return volumeId && itsClass ? [{ owner, ordinal, fileSystem: fileSystemOf(itsClass), volumeId }] : [];
  });
  const attached = volumes.filter(({ droplet_ids }) => droplet_ids?.length).map(({ id }) => id);
  const released = persistentVolumes.filter((one) => wasClaimedBySite(one, namespace));
  const remembered = [
    ...volumes.filter((volume) => released.some((one) => backs(volume, one))).map(({ id }) => id),
    ...[...objects, ...others.filter(({ ordinal }) => ordinal !== undefined)].flatMap(({ volumeId }) => volumeId ?? []),
  ];
  await tagCurrentVolumes(cloud, ownerTags, { attached, remembered });

  // A volume that an earlier version reattached has backups that its claim's annotation does not list. They are added
  // here so that the backup job prunes them, because DigitalOcean allows only 25 snapshots of a volume.
  for (const claim of claims) {
    const volumeId = ownerTags.find(({ ordinal }) => ordinal === claim.ordinal)?.volumeId;
    const unknown = objects.filter((one) => volumeId && one.volumeId === volumeId && !isBackupOf(claim, one));
    const added = unknown.map(({ name }) => name);
    const names = union(inheritedBy(claim), added);
    if (names.length === inheritedBy(claim).length) continue;
    const metadata = { annotations: { [INHERITED]: names.join() } };
    await kubernetes.objects(VOLUME_CLAIM, namespace).patch(claim.metadata.name, { metadata });
  }
}

export const notTagged = (cause: string): string =>
  `could not record in tags which volume each pod has (${cause}). Without the tags, a restore after the loss of the cluster cannot tell the volumes apart.`;

/** Tags the volumes, and only warns if that fails, because nothing but a later restore needs the tags. */
export async function tagVolumesOrWarn(stack: DeployedStack, lineageTags?: () => Promise<LineageTag[]>): Promise<void> {
  try {
    await tagVolumes(stack.statefulSet, stack.cloud, ownerOf(await stack.identity()));
    if (lineageTags) await writeLineageTags(stack.cloud, await lineageTags());
  } catch (failure) {
    stack.terminal.warn(`Warning: ${notTagged(messageOf(failure))}`);
  }
}
