// The site that a restore works on.
import { fileSystemOf } from "../../backups/volumes";
import type { Objects } from "../../runtime/kubernetes-api";
import { PERSISTENT_VOLUME, POD, STATEFUL_SET, STORAGE_CLASS, VOLUME_CLAIM } from "../../runtime/kubernetes-kinds";
import type { ItemOf } from "../../runtime/kubernetes-kinds";
import { seconds } from "../../runtime/quantities";
import type { Workload } from "../../site/workload";
import { settingsFor, workloadOf, type Stack } from "../stack";
import { Journal } from "./journal";

export interface Site {
  readonly stack: Stack;
  readonly workload: Workload;
  readonly journal: Journal;
  readonly statefulSet: ItemOf<typeof STATEFUL_SET>;
  readonly pods: Objects<ItemOf<typeof POD>>;
  readonly claims: Objects<ItemOf<typeof VOLUME_CLAIM>>;
  readonly persistentVolumes: Objects<ItemOf<typeof PERSISTENT_VOLUME>>;
  /** What Pulumi has set on each claim, and will look for there. */
  readonly storage: string;
  readonly serviceName: string;
  readonly storageClass: { readonly name: string; readonly reclaimPolicy: string; readonly fileSystem: string };
  /** How long any one step may take. */
  readonly seconds: number;
}

export async function openSite(stack: Stack): Promise<Site> {
  const workload = workloadOf(stack);
  const { kubernetes, namespace } = workload;
  const { storage, storageClass: className, serviceName } = stack.deployed.site?.settings ?? {};
  const statefulSet = await workload.statefulSet();
  if (!statefulSet || !storage || !className || !serviceName) {
    throw new Error(
      "The site's StatefulSet is not there. Run `pulumi refresh` and `pulumi up` first, to make it anew.",
    );
  }
  const storageClass = await kubernetes.objects(STORAGE_CLASS).get(className);
  if (!storageClass) throw new Error(`The cluster has no storage class ${className}.`);
  return {
    stack,
    workload,
    journal: new Journal(workload),
    statefulSet,
    pods: kubernetes.objects(POD, namespace),
    claims: kubernetes.objects(VOLUME_CLAIM, namespace),
    persistentVolumes: kubernetes.objects(PERSISTENT_VOLUME),
    storage,
    serviceName,
    storageClass: {
      name: className,
      reclaimPolicy: storageClass.reclaimPolicy,
      fileSystem: fileSystemOf(storageClass),
    },
    seconds: seconds(settingsFor(stack, "web.timeout").web.timeout),
  };
}

export const claimSpec = ({ storageClass }: Site, storage: string): object => ({
  accessModes: ["ReadWriteOnce"],
  storageClassName: storageClass.name,
  resources: { requests: { storage } },
});

/** Keeps a volume for the claim of this name, whether or not that is there yet. No other claim can take it. */
export const reservedFor = ({ workload }: Site, name: string): object => ({
  persistentVolumeReclaimPolicy: "Retain",
  claimRef: { namespace: workload.namespace, name, uid: null, resourceVersion: null },
});
