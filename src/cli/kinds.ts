// The kinds of Kubernetes object that only the commands use.
import { z } from "zod";
import type { KubernetesApi } from "../runtime/kubernetes-api";
import { conditions, kind, texts } from "../runtime/kubernetes-kinds";

const SNAPSHOT_API = "snapshot.storage.k8s.io/v1";

export const SNAPSHOT = kind(SNAPSHOT_API, ["VolumeSnapshot", "volumesnapshots"], {
  spec: z.object({
    volumeSnapshotClassName: z.string().optional(),
    source: z.object({ persistentVolumeClaimName: z.string().optional() }),
  }),
  status: z
    .object({
      readyToUse: z.boolean().default(false),
      creationTime: z.coerce.date().optional(),
      error: z.object({ message: z.string().optional() }).optional(),
    })
    .prefault({}),
});

export const SNAPSHOT_CONTENT = kind(SNAPSHOT_API, ["VolumeSnapshotContent", "volumesnapshotcontents"], {
  spec: z.object({
    volumeSnapshotClassName: z.string().optional(),
    source: z.object({ volumeHandle: z.string().optional() }),
    volumeSnapshotRef: z.object({ name: z.string(), uid: z.string().optional() }),
  }),
  status: z.object({ snapshotHandle: z.string().optional() }).prefault({}),
});

export const CRON_JOB = kind("batch/v1", ["CronJob", "cronjobs"], {
  spec: z.object({
    schedule: z.string(),
    suspend: z.boolean().default(false),
    jobTemplate: z.object({ metadata: z.object({ labels: texts }), spec: z.looseObject({}) }),
  }),
});

export const JOB = kind("batch/v1", ["Job", "jobs"], { status: z.object({ conditions }) });
export const CONFIG_MAP = kind("v1", ["ConfigMap", "configmaps"], { data: texts });
export const NETWORK_POLICY = kind("networking.k8s.io/v1", ["NetworkPolicy", "networkpolicies"], {});
export const NODE = kind("v1", ["Node", "nodes"], {
  spec: z.object({ unschedulable: z.boolean().default(false) }),
  status: z.object({ conditions }),
});

const EVENT = kind("v1", ["Event", "events"], {
  type: z.string().optional(),
  message: z.string().default(""),
  involvedObject: z.object({ uid: z.string().optional() }),
});

/** What Kubernetes last complained of about an object, in brackets. That is where it says why a pod or a claim is stuck. */
export async function complaintAbout(
  kubernetes: KubernetesApi,
  object: { metadata: { namespace: string; uid: string } } | undefined,
): Promise<string> {
  if (!object) return "";
  const { namespace, uid } = object.metadata;
  const events = await kubernetes.objects(EVENT, namespace).list();
  // The kubelet follows a cause with a line that only names its kind, such as "Error: ImagePullBackOff".
  const complaints = events.filter(
    ({ type, involvedObject, message }) =>
      involvedObject.uid === uid && type === "Warning" && !/^Error: \w+$/.test(message),
  );
  const last = complaints.at(-1);
  return last ? ` (${last.message.replace(/\s+/g, " ")})` : "";
}
