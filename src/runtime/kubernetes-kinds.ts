// The kinds of Kubernetes object that are read outside Pulumi's resources, each with the fields that are used.
import { z } from "zod";

export interface Kind<Item> {
  readonly apiVersion: string;
  readonly name: string;
  readonly plural: string;
  readonly schema: z.ZodType<Item>;
}

export type ItemOf<Some extends Kind<unknown>> = z.output<Some["schema"]>;

export function pathOf({ apiVersion, plural }: Kind<unknown>, namespace?: string): string {
  const root = apiVersion === "v1" ? "/api" : "/apis";
  return `${root}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}

export const texts = z.record(z.string(), z.string()).default({});
export const conditions = z
  .array(z.object({ type: z.string(), status: z.string(), message: z.string().optional() }))
  .default([]);

export function hasCondition(object: { status: { conditions: z.output<typeof conditions> } }, type: string): boolean {
  return object.status.conditions.some((condition) => condition.type === type && condition.status === "True");
}

const metadata = z.object({
  name: z.string(),
  namespace: z.string().default(""),
  uid: z.string(),
  labels: texts,
  annotations: texts,
  creationTimestamp: z.coerce.date(),
  deletionTimestamp: z.string().optional(),
  ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
});

export function kind<Shape extends z.ZodRawShape>(
  apiVersion: string,
  [name, plural]: [string, string],
  shape: Shape,
): Kind<z.output<z.ZodObject<Shape & { metadata: typeof metadata }>>> {
  return { apiVersion, name, plural, schema: z.object({ ...shape, metadata }) };
}

const container = z.looseObject({ name: z.string(), resources: z.looseObject({ requests: texts }) });
const podSpec = z.looseObject({
  initContainers: z.array(z.unknown()).default([]),
  nodeName: z.string().optional(),
  containers: z.array(container),
  volumes: z.array(z.looseObject({ name: z.string(), persistentVolumeClaim: z.unknown().optional() })).default([]),
});
const containerStatuses = z
  .array(
    z.object({
      name: z.string(),
      started: z.boolean().optional(),
      state: z.object({
        running: z.object({}).optional(),
        terminated: z.object({ exitCode: z.number(), message: z.string().optional() }).optional(),
      }),
    }),
  )
  .default([]);

export const POD = kind("v1", ["Pod", "pods"], {
  spec: podSpec,
  status: z.object({ phase: z.string(), conditions, initContainerStatuses: containerStatuses, containerStatuses }),
});

export const STATEFUL_SET = kind("apps/v1", ["StatefulSet", "statefulsets"], {
  spec: z.object({
    replicas: z.number(),
    template: z.object({ metadata: z.object({ annotations: texts }), spec: podSpec }),
  }),
});

const size = z.object({ storage: z.string() });

export const VOLUME_CLAIM = kind("v1", ["PersistentVolumeClaim", "persistentvolumeclaims"], {
  spec: z.object({
    volumeName: z.string().optional(),
    dataSource: z.object({ name: z.string() }).optional(),
    storageClassName: z.string().default(""),
    resources: z.object({ requests: size }),
  }),
  status: z.object({ phase: z.string(), capacity: size.optional() }),
});

export const PERSISTENT_VOLUME = kind("v1", ["PersistentVolume", "persistentvolumes"], {
  spec: z.object({
    capacity: size,
    claimRef: z.object({ namespace: z.string(), name: z.string(), uid: z.string().optional() }).optional(),
    csi: z.object({ volumeHandle: z.string() }).optional(),
  }),
  status: z.object({ phase: z.string() }),
});

export const STORAGE_CLASS = kind("storage.k8s.io/v1", ["StorageClass", "storageclasses"], {
  reclaimPolicy: z.string(),
  parameters: texts,
});
