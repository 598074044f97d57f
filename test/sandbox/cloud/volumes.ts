// Plays DigitalOcean's block storage driver. A volume is a folder, or after `cloud volumes` a tmpfs or a real ext4.
// Its files are in a folder named after its file system, so that a mount as any other fails.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import type { core, storage } from "@pulumi/kubernetes/types/output";
import execa from "execa";
import { growMountedExt4, mountExt4 } from "../ext4";
import type { Cluster } from "./cluster-models";
import { inSandbox, list, routeOf, send } from "./kubernetes";
import { found, pageOf, refuseIf, type Routes } from "./routes";
import { SNAPSHOT_API, type Content } from "./snapshot-objects";
import { world, type Snapshot, type Volume } from "./world";

export const DRIVER = "dobs.csi.digitalocean.com";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";
const GIGABYTES_PER: Record<string, number> = { Mi: 1 / 1024, Gi: 1, Ti: 1024 };
const gigabytes = (quantity: string) =>
  Math.ceil(parseFloat(quantity) * (GIGABYTES_PER[quantity.slice(-2)] ?? 2 ** -30));

export const volumeOf = ({ spec }: core.v1.PersistentVolume) =>
  world.volumes.find(({ id }) => id === path.basename(path.dirname(spec.local?.path ?? "")));

export function deleteVolume(volume: Volume): void {
  world.volumes = world.volumes.filter((other) => other !== volume);
  const mount = mounts.get(volume.id);
  if (mount) execa.sync("umount", ["--lazy", mount.folder]);
  if (mount?.image) fs.rmSync(mount.image);
  mounts.delete(volume.id);
  fs.rmSync(inSandbox("volumes", volume.id), { recursive: true, force: true });
}

/** The volumes that can fill up are here, by their ids. Only an ext4 has an image. */
const mounts = new Map<string, { folder: string; image?: string }>();

/** A tmpfs gets as many inodes as ext4 would have. */
const tmpfsOptions = ({ size_gigabytes }: Volume) =>
  `mode=755,size=${size_gigabytes}g,nr_inodes=${size_gigabytes * 65_536}`;

function limitSize(volume: Volume, fsType: string): void {
  const folder = inSandbox("volumes", volume.id, fsType);
  if (world.newVolumes === "ext4" && fsType === "ext4") {
    const image = inSandbox("volumes", `${volume.id}.img`);
    mountExt4(image, folder, volume.size_gigabytes * 1024);
    mounts.set(volume.id, { folder, image });
  } else if (world.newVolumes) {
    execa.sync("mount", ["--mkdir", "-t", "tmpfs", "-o", tmpfsOptions(volume), "volume", folder]);
    mounts.set(volume.id, { folder });
  }
}

/** Returns false if the file system has not grown, so that the claim keeps its capacity. */
function growFileSystem(volume: Volume): boolean {
  const { folder, image } = mounts.get(volume.id) ?? {};
  if (folder && image) return growMountedExt4(image, folder, volume.size_gigabytes * 1024);
  if (folder) execa.sync("mount", ["-o", `remount,${tmpfsOptions(volume)}`, folder]);
  return true;
}

/** Those that a pod on a node uses. */
async function attachedVolumes(): Promise<(Volume | undefined)[]> {
  if (!world.cluster) return [];
  const pods = await list<core.v1.Pod>("/api/v1/pods");
  const claimed = pods
    .filter(({ spec, status }) => spec.nodeName && !["Succeeded", "Failed"].includes(status.phase))
    .flatMap(({ metadata, spec }) =>
      (spec.volumes ?? []).map((volume) => `${metadata.namespace}/${volume.persistentVolumeClaim?.claimName}`),
    );
  const persistentVolumes = await list<core.v1.PersistentVolume>("/api/v1/persistentvolumes");
  return persistentVolumes
    .filter(
      ({ spec, status }) =>
        status.phase === "Bound" && claimed.includes(`${spec.claimRef.namespace}/${spec.claimRef.name}`),
    )
    .map(volumeOf);
}

export const volumeRoutes: Routes = {
  "GET /v2/volumes": async (request) => {
    const attached = await attachedVolumes();
    const volumes = world.volumes.map((volume) => ({ ...volume, droplet_ids: attached.includes(volume) ? [1] : [] }));
    return pageOf(request, "volumes", volumes);
  },
  "DELETE /v2/volumes/*": async ({ params }) => {
    const volume = found(world.volumes.find(({ id }) => id === params[0]));
    refuseIf((await attachedVolumes()).includes(volume), "attached volume cannot be deleted");
    deleteVolume(volume);
    return [204];
  },
};

export async function syncVolumes(cluster: Cluster, claims: core.v1.PersistentVolumeClaim[]): Promise<void> {
  const persistentVolumes = await list<core.v1.PersistentVolume>("/api/v1/persistentvolumes");
  for (const claim of claims) {
    const bound = persistentVolumes.find(({ spec }) => spec.claimRef?.uid === claim.metadata.uid);
    // Kubernetes names a provisioner only once it has found no volume to bind.
    const wantsOne = claim.metadata.annotations?.["volume.kubernetes.io/storage-provisioner"] === DRIVER;
    if (bound) await grow(claim, bound);
    else if (wantsOne && !claim.spec.volumeName && world.cluster === cluster) await provision(claim, cluster);
  }
  for (const persistentVolume of persistentVolumes) {
    const { metadata, spec, status } = persistentVolume;
    const volume = volumeOf(persistentVolume);
    if (volume && !volume.tags.includes(`k8s:${cluster.id}`)) volume.tags.push(`k8s:${cluster.id}`);
    const isOurs = metadata.annotations?.[PROVISIONED_BY] === DRIVER;
    if (status.phase !== "Released" || spec.persistentVolumeReclaimPolicy !== "Delete" || !isOurs) continue;
    if (volume) deleteVolume(volume);
    await send("DELETE", routeOf("persistentvolumes", metadata));
  }
}

/** Undefined for as long as the claim must stay Pending. */
async function sourceOf(
  { metadata, spec }: core.v1.PersistentVolumeClaim,
  cluster: Cluster,
): Promise<Snapshot | undefined> {
  const content = (await list<Content>(`${SNAPSHOT_API}/volumesnapshotcontents`)).find(
    ({ metadata: { annotations }, spec: { volumeSnapshotRef: bound } }) =>
      bound.uid && !annotations && bound.namespace === metadata.namespace && bound.name === spec.dataSource.name,
  );
  const snapshot = world.snapshots.find(
    ({ id }) => content?.status?.readyToUse && id === content.status.snapshotHandle,
  );
  const fits = snapshot && snapshot.min_disk_size <= gigabytes(spec.resources.requests.storage);
  return fits && snapshot.regions.includes(cluster.region) ? snapshot : undefined;
}

async function provision(claim: core.v1.PersistentVolumeClaim, cluster: Cluster): Promise<void> {
  const { metadata, spec } = claim;
  const source = spec.dataSource && (await sourceOf(claim, cluster));
  if (spec.accessModes.join() !== "ReadWriteOnce" || (spec.dataSource && !source)) return;
  const classes = await list<storage.v1.StorageClass>("/apis/storage.k8s.io/v1/storageclasses");
  const { parameters, reclaimPolicy } = found(classes.find((one) => one.metadata.name === spec.storageClassName));
  const fsType = parameters?.fstype ?? "ext4";

  const volume = {
    id: randomUUID(),
    name: `pvc-${metadata.uid}`,
    size_gigabytes: gigabytes(spec.resources.requests.storage),
    region: { slug: cluster.region },
    created_at: new Date().toISOString(),
    tags: [`k8s:${cluster.id}`],
  };
  limitSize(volume, fsType);
  if (source) {
    await execa("cp", ["-aT", inSandbox("snapshots", source.id), inSandbox("volumes", volume.id)]);
  } else {
    fs.mkdirSync(inSandbox("volumes", volume.id, fsType), { recursive: true });
    fs.mkdirSync(inSandbox("volumes", volume.id, fsType, "lost+found"), { mode: 0o700, recursive: true });
  }
  world.volumes.push(volume);
  await send("POST", "/api/v1/persistentvolumes", {
    metadata: { name: volume.name, annotations: { [PROVISIONED_BY]: DRIVER } },
    spec: {
      csi: { driver: DRIVER, volumeHandle: volume.id, fsType },
      capacity: { storage: `${volume.size_gigabytes}Gi` },
      accessModes: spec.accessModes,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: reclaimPolicy,
      claimRef: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
    },
  });
}

async function grow(claim: core.v1.PersistentVolumeClaim, persistentVolume: core.v1.PersistentVolume): Promise<void> {
  const volume = volumeOf(persistentVolume);
  const wanted = gigabytes(claim.spec.resources.requests.storage);
  if (!volume || claim.status.phase !== "Bound" || wanted <= gigabytes(claim.status.capacity.storage)) return;
  volume.size_gigabytes = wanted;
  if (!growFileSystem(volume)) return;
  const capacity = { storage: `${wanted}Gi` };
  await send("PATCH", routeOf("persistentvolumes", persistentVolume.metadata), { spec: { capacity } });
  await send("PATCH", `${routeOf("persistentvolumeclaims", claim.metadata)}/status`, { status: { capacity } });
}
