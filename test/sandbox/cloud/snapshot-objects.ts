// The snapshot API's objects, as far as the sandbox reads them.
import type { meta } from "@pulumi/kubernetes/types/output";
import { isMatch } from "lodash";
import { send } from "./kubernetes";

export const SNAPSHOT_API = "/apis/snapshot.storage.k8s.io/v1";

export interface Status {
  readyToUse?: boolean;
  error?: { message: string };
}

export interface VolumeSnapshot {
  metadata: meta.v1.ObjectMeta;
  spec: {
    volumeSnapshotClassName?: string;
    source: { persistentVolumeClaimName?: string; volumeSnapshotContentName?: string };
  };
  status?: Status & { boundVolumeSnapshotContentName?: string };
}

export interface Content {
  metadata: meta.v1.ObjectMeta;
  spec: {
    driver: string;
    deletionPolicy: string;
    source: { volumeHandle?: string; snapshotHandle?: string };
    volumeSnapshotRef: { namespace: string; name: string; uid?: string };
  };
  status?: Status & { snapshotHandle?: string; creationTime?: number; restoreSize?: number };
}

export function routeTo(object: VolumeSnapshot | Content): string {
  const { name, namespace } = object.metadata;
  if (!namespace) return `${SNAPSHOT_API}/volumesnapshotcontents/${name}`;
  return `${SNAPSHOT_API}/namespaces/${namespace}/volumesnapshots/${name}`;
}

/** A status without an error clears the last one. */
export async function setStatus(object: VolumeSnapshot | Content, status: Status & Record<string, unknown>) {
  if (isMatch(object.status ?? {}, status) && Boolean(object.status?.error) === Boolean(status.error)) return;
  await send("PATCH", `${routeTo(object)}/status`, { status: { ...status, error: status.error ?? null } });
}

export const fail = (object: VolumeSnapshot | Content, message: string) =>
  setStatus(object, { readyToUse: false, error: { message } });

export async function setFinalizer(route: string, metadata: meta.v1.ObjectMeta, name: string, isWanted: boolean) {
  const { finalizers = [], resourceVersion } = metadata;
  if (finalizers.includes(name) === isWanted) return;
  const changed = isWanted ? [...finalizers, name] : finalizers.filter((other) => other !== name);
  await send("PATCH", route, { metadata: { resourceVersion, finalizers: changed } });
}
