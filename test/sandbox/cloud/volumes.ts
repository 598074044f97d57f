// Plays DigitalOcean's block storage driver. A volume is a folder, with no limit on its size.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import type { core } from "@pulumi/kubernetes/types/output";
import type { Cluster } from "./cluster-models";
import { inSandbox, list, routeOf, send } from "./kubernetes";
import { found, page, refuseIf, type Routes } from "./routes";
import { world, type Volume } from "./world";

const DRIVER = "dobs.csi.digitalocean.com";
const GIGABYTES_PER: Record<string, number> = { Mi: 1 / 1024, Gi: 1, Ti: 1024 };
const gigabytes = (quantity: string) =>
  Math.ceil(parseFloat(quantity) * (GIGABYTES_PER[quantity.slice(-2)] ?? 2 ** -30));
const volumeOf = ({ spec }: core.v1.PersistentVolume) =>
  world.volumes.find(({ id }) => id === path.basename(spec.local?.path ?? ""));

export function deleteVolume(volume: Volume): void {
  world.volumes = world.volumes.filter((other) => other !== volume);
  fs.rmSync(inSandbox("volumes", volume.id), { recursive: true, force: true });
}

export const volumeRoutes: Routes = {
  "GET /v2/volumes": () => page("volumes", world.volumes),
  "DELETE /v2/volumes/*": ({ params }) => {
    const volume = found(world.volumes.find(({ id }) => id === params[0]));
    refuseIf(volume.cluster_id === world.cluster?.id, "the sandbox deletes a volume only once its cluster is gone");
    deleteVolume(volume);
    return [204];
  },
};

export async function syncVolumes(cluster: Cluster): Promise<void> {
  const claims = await list<core.v1.PersistentVolumeClaim>("/api/v1/persistentvolumeclaims");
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
    if (volume) volume.cluster_id = cluster.id;
    if (status.phase !== "Released" || spec.persistentVolumeReclaimPolicy !== "Delete") continue;
    if (volume) deleteVolume(volume);
    await send("DELETE", routeOf("persistentvolumes", metadata));
  }
}

async function provision({ metadata, spec }: core.v1.PersistentVolumeClaim, cluster: Cluster): Promise<void> {
  if (spec.accessModes.join() !== "ReadWriteOnce") return;
  const size = gigabytes(spec.resources.requests.storage);
  const volume = { id: randomUUID(), name: `pvc-${metadata.uid}`, size_gigabytes: size, cluster_id: cluster.id };
  fs.mkdirSync(inSandbox("volumes", volume.id));
  fs.mkdirSync(inSandbox("volumes", volume.id, "lost+found"), { mode: 0o700 });
  world.volumes.push(volume);
  await send("POST", "/api/v1/persistentvolumes", {
    metadata: { name: volume.name, annotations: { "pv.kubernetes.io/provisioned-by": DRIVER } },
    spec: {
      csi: { driver: DRIVER, volumeHandle: volume.id },
      capacity: { storage: `${size}Gi` },
      accessModes: spec.accessModes,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: spec.storageClassName.endsWith("-retain") ? "Retain" : "Delete",
      claimRef: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
    },
  });
}

async function grow(claim: core.v1.PersistentVolumeClaim, persistentVolume: core.v1.PersistentVolume): Promise<void> {
  const volume = volumeOf(persistentVolume);
  const wanted = gigabytes(claim.spec.resources.requests.storage);
  if (!volume || claim.status.phase !== "Bound" || wanted <= gigabytes(claim.status.capacity.storage)) return;
  volume.size_gigabytes = wanted;
  const capacity = { storage: `${wanted}Gi` };
  await send("PATCH", routeOf("persistentvolumes", persistentVolume.metadata), { spec: { capacity } });
  await send("PATCH", `${routeOf("persistentvolumeclaims", claim.metadata)}/status`, { status: { capacity } });
}
