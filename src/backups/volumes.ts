// Matches the site's claims with DigitalOcean's volumes.
import { z } from "zod";
import { tags, type DigitalOceanApi } from "../clients/digitalocean/api";
import { PERSISTENT_VOLUME, STORAGE_CLASS, VOLUME_CLAIM, type ItemOf } from "../clients/kubernetes/kinds";
import type { DeployedStack } from "../deployed/stack";
import { messageOf } from "../runtime/values";
import { ownerOfClaim } from "../site/names";
import type { Workload } from "../site/workload";
import { ownerOfStack, writeToLedger } from "./ledger";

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

/** The driver names a volume after its PersistentVolume. One that a person wrote may have any name. */
export const isBehind = (volume: Volume, { metadata, spec }: ItemOf<typeof PERSISTENT_VOLUME>): boolean =>
  volume.name === metadata.name || volume.id === spec.csi?.volumeHandle;

export function fileSystemOf({ parameters }: ItemOf<typeof STORAGE_CLASS>): string {
  return parameters.fstype ?? parameters["csi.storage.k8s.io/fstype"] ?? "ext4";
}

/** Those that are kept from earlier replicas too. */
export async function claimsOf({ kubernetes, namespace, name }: Workload): Promise<Claim[]> {
  const claims = await kubernetes.objects(VOLUME_CLAIM, namespace).list();
  return claims.flatMap((claim) => {
    const owner = ownerOfClaim(claim.metadata.name);
    return owner?.name === name ? [{ ...claim, ordinal: owner.ordinal }] : [];
  });
}

/** Writes to the ledger which volume each of the site's claims has. */
export async function noteVolumes(workload: Workload, cloud: DigitalOceanApi, owner: string): Promise<void> {
  const [claims, persistentVolumes, classes, volumes] = await Promise.all([
    claimsOf(workload),
    workload.kubernetes.objects(PERSISTENT_VOLUME).list(),
    workload.kubernetes.objects(STORAGE_CLASS).list(),
    listVolumes(cloud),
  ]);
  const entries = claims.flatMap(({ ordinal, spec }) => {
    const bound = persistentVolumes.find(({ metadata }) => metadata.name === spec.volumeName);
    const itsClass = classes.find(({ metadata }) => metadata.name === spec.storageClassName);
    const volumeId = bound && volumes.find((volume) => isBehind(volume, bound))?.id;
    return volumeId && itsClass ? [{ owner, ordinal, fileSystem: fileSystemOf(itsClass), volumeId }] : [];
  });
  const attached = volumes.filter(({ droplet_ids }) => droplet_ids?.length).map(({ id }) => id);
  await writeToLedger(cloud, entries, attached);
}

export const notNoted = (cause: string): string =>
  `could not note which volume each pod has (${cause}). Without that, a restore after the loss of the cluster cannot tell them apart. It takes the scopes block_storage:read and those of tag.`;

/** The ledger matters only once the cluster is lost, so a failure to write it stops nothing. */
export async function noteOrWarn(stack: DeployedStack): Promise<void> {
  await noteVolumes(stack.workload, stack.cloud, ownerOfStack(stack)).catch((failure: unknown) =>
    stack.terminal.warn(`Warning: ${notNoted(messageOf(failure))}`),
  );
}
