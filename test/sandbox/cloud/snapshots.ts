// DigitalOcean's side of volume snapshots. A snapshot is a copy of the volume's folder.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import execa from "execa";
import { inSandbox } from "./kubernetes";
import { found, pageOf, type Routes } from "./routes";
import { world, type Snapshot } from "./world";

const LIMIT = { perVolume: 25, minutesBetween: 10 };

/** As the driver asks for one: a second call with the same name finds the first one's snapshot. */
export async function takeSnapshot(volumeId: string, name: string): Promise<Snapshot> {
  const others = world.snapshots.filter(({ resource_id }) => resource_id === volumeId);
  const earlier = others.find((snapshot) => snapshot.name === name);
  if (earlier) return earlier;

  const refusal = (status: number, text: string) =>
    new Error(`POST /v2/volumes/${volumeId}/snapshots: ${status} ${text}`);
  const volume = world.volumes.find(({ id }) => id === volumeId);
  const isRecent = ({ created_at }: Snapshot) => Date.now() - Date.parse(created_at) < LIMIT.minutesBetween * 60_000;
  if (!volume) throw refusal(404, "volume not found");
  if (world.snapshotTrouble === "fail") throw refusal(500, "Server Error");
  if (others.length >= LIMIT.perVolume) throw refusal(422, "the volume has reached its limit of snapshots");
  if (others.some(isRecent)) throw refusal(429, "a volume may have one snapshot every 10 minutes");

  const snapshot = {
    id: randomUUID(),
    name,
    resource_id: volumeId,
    resource_type: "volume",
    regions: [volume.region.slug],
    created_at: new Date().toISOString(),
    min_disk_size: volume.size_gigabytes,
    tags: [`k8s:${world.cluster?.id}`],
  };
  await execa("cp", ["-a", inSandbox("volumes", volumeId), inSandbox("snapshots", snapshot.id)]);
  world.snapshots.push(snapshot);
  return snapshot;
}

export function deleteSnapshot({ id }: Pick<Snapshot, "id">): void {
  world.snapshots = world.snapshots.filter((other) => other.id !== id);
  fs.rmSync(inSandbox("snapshots", id), { recursive: true, force: true });
}

export const snapshotRoutes: Routes = {
  "GET /v2/snapshots": (request) => pageOf(request, "snapshots", world.snapshots),
  "DELETE /v2/snapshots/*": ({ params }) => {
    deleteSnapshot(found(world.snapshots.find(({ id }) => id === params[0])));
    return [204];
  },
};
