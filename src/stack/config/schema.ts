// The core's config keys and their defaults. Each feature adds its own keys. docs/configuration.md explains all keys.
import { sumBy } from "lodash";
import { z } from "zod";
import type { PodTemplate } from "../../core/args";
import { CLAIM } from "../../core/names";
import * as field from "./fields";
import { flag, list, oneOf, section, text, wholeNumber } from "./fields";

/** The prefix of every config key. It is fixed, so that a renamed copy of the project keeps its settings. */
export const PREFIX = "doks-nginx";

const toggle = section({ enabled: flag }).optional();
const effect = oneOf("NoSchedule", "PreferNoSchedule", "NoExecute");
const NAME = /^\w[\w.-]{0,254}$/;
const NAME_FIX = "Use lower-case letters, digits and dashes.";
const name = text(NAME, NAME_FIX);
const clientId = field.scalar("Use the client's id, in quotes.", (id, raw) =>
  typeof raw === "string" ? id : undefined,
);

const poolShape = {
  size: field.lowerCase(/^[a-z][a-z0-9_-]{1,62}$/, "Use a Droplet size, such as s-2vcpu-4gb.").default("s-2vcpu-2gb"),
  nodeCount: wholeNumber(1, 1000).optional(),
  autoScale: flag.default(false),
  minNodes: wholeNumber(0, 1000).optional(),
  maxNodes: wholeNumber(1, 1000).optional(),
  labels: field.labels,
  tags: field.tags,
  taints: list(section({ key: field.labelKey, value: field.labelValue.default(""), effect })).default([]),
  gpuPartitionMode: oneOf("AMD_PARTITION_MODE_SPX_NPS1", "AMD_PARTITION_MODE_DPX_NPS2").optional(),
};
const pool = section(poolShape);
const poolOrBlank = z.preprocess((value) => (field.isBlank(value) ? {} : value), pool);

const cluster = section({
  name: name.optional(),
  region: field.lowerCase(/^[a-z]{3}\d{1,2}$/, "Use a region's slug, such as nyc3 or fra1.").default("nyc3"),
  version: field.version.default("latest"),
  ha: flag.default(false),
  autoUpgrade: flag.default(false),
  surgeUpgrade: flag.default(true),
  maintenancePolicy: section({
    day: oneOf("any", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday").default("any"),
    startTime: field.timeOfDay.default("00:00"),
  }).prefault({}),
  tags: field.tags,
  nodePool: section({ name: name.default("default"), ...poolShape }).prefault({}),
  nodePools: field.dictionary(NAME, NAME_FIX, poolOrBlank).default({}),
  clusterAutoscalerConfigurations: list(
    section({
      scaleDownUtilizationThreshold: field.fraction.optional(),
      scaleDownUnneededTime: field.duration.optional(),
      expanders: list(oneOf("random", "priority", "least-waste", "least_waste")).optional(),
    }),
    1,
  ).default([]),

  vpcUuid: field.uuid.optional(),
  workerSubnetUuid: field.uuid.optional(),
  clusterSubnet: field.privateSubnet.optional(),
  serviceSubnet: field.privateSubnet.optional(),
  isolatedWorkers: flag.default(false),
  controlPlaneFirewall: section({ enabled: flag, allowedAddresses: list(field.publicAddress).default([]) }).optional(),
  ssos: list(
    section({
      enabled: flag,
      required: flag.optional(),
      issuerUrl: text(/^https:\/\/\S{1,2000}$/, "Use the issuer's https:// address.").optional(),
      clientId: clientId.optional(),
    }),
    1,
  ).default([]),

  registryIntegration: flag.default(false),
  routingAgent: toggle,
  corednsAutoscaler: toggle,
  p2pOciRegistryPlugin: toggle,
  rdmaSharedDevicePlugin: toggle,
  amdGpuDevicePlugin: toggle,
  amdGpuDeviceMetricsExporterPlugin: toggle,
  amdGpuDraDriver: toggle,
  nvidiaGpuDevicePlugin: toggle,
  nvidiaGpuDraDriver: toggle,

  destroyAllAssociatedResources: flag.default(false),
  kubeconfigExpireSeconds: wholeNumber(0, 365 * 24 * 3600).default(60),
  credentials: oneOf("node", "doctl").default("node"),
  importId: field.uuid.optional(),
  existing: text(NAME, "Use the cluster's name or its id.").optional(),
});

const secretName = field.lowerCase(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "Use the name of a Secret.");

const volume = section({
  mountPath: field.absolutePath,
  storage: field.volumeSize,
  storageClass: field.kubernetesName(63).optional(),
  backup: flag.refine((isOn) => !isOn, "Backups cover only the site's volume. Write false.").optional(),
});
// A volume may not be named www or www-*, because the backups would mistake its claims for the site's own.
const VOLUME_NAME = /^(?!www(-|$))[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const VOLUME_NAME_FIX =
  "Use up to 63 lower-case letters, digits and dashes. The name www is taken, also before a dash.";
const VOLUMES_FIX = "Write a map by name, as in {cache: {mountPath: /var/cache/site, storage: 5Gi}}.";

const webShape = {
  // The pods' controller-revision-hash label is this name plus 11 characters, and may have at most 63 characters.
  name: field.kubernetesName(52).default("web"),
  serviceName: field.kubernetesName(63).default("nginx"),
  namespace: field.kubernetesName(63).default("web"),
  replicas: wholeNumber(0, 1000).default(3),
  image: field.image.default("docker.io/library/nginx:1.30.4-alpine-slim"),
  storage: field.volumeSize.default("1Gi"),
  storageClass: field.kubernetesName(63).default("do-block-storage-retain"),
  keepVolumes: flag.default(true),
  timeout: field.duration.default("10m"),
  resources: section({
    requests: section({
      cpu: field.cpu.default("25m"),
      memory: field.bytes.default("32Mi"),
      "ephemeral-storage": field.bytes.default("64Mi"),
    }).prefault({}),
    // The CPU limit has no default, because a limit would throttle nginx even on an idle node.
    limits: section({
      cpu: field.cpu.optional(),
      memory: field.bytes.default("256Mi"),
      "ephemeral-storage": field.bytes.default("256Mi"),
    }).prefault({}),
  }).prefault({}),
  labels: field.labels,
  nodeSelector: field.labels,
  tolerations: list(
    section({
      key: field.labelKey.optional(),
      operator: oneOf("Equal", "Exists").default("Equal"),
      value: field.labelValue.optional(),
      effect: effect.optional(),
      tolerationSeconds: wholeNumber(0, 2 ** 31).optional(),
    }),
  ).default([]),
  imagePullSecrets: list(secretName, 20).default([]),
  volumes: field.dictionary(VOLUME_NAME, VOLUME_NAME_FIX, volume, VOLUMES_FIX).default({}),
  // readConfig has checked this value against Kubernetes' own schema: see additions/schema.ts.
  podTemplate: z.custom<PodTemplate>().optional(),
};

export interface FeatureSchema {
  /** These keys go under `doks-nginx:web`. */
  readonly web: z.ZodRawShape;
  /** Top-level keys that may be set with --secret. A secret inside `web` would make the whole block secret. */
  readonly secrets?: z.ZodRawShape;
  /** A valid dummy value for each secret key. The `render` command uses it, as it cannot decrypt the real one. */
  readonly standIns?: Readonly<Record<string, string>>;
}

export type ValuesOf<Schema extends FeatureSchema> = { web: z.output<z.ZodObject<Schema["web"]>> } & (Schema extends {
  secrets: z.ZodRawShape;
}
  ? z.output<z.ZodObject<Schema["secrets"]>>
  : unknown);

/** The values of the core's keys. At run time the object also holds the keys of every feature. */
export interface Settings {
  protect: boolean;
  cluster: z.output<typeof cluster>;
  web: z.output<z.ZodObject<typeof webShape>>;
}

export function schemaWith(features: readonly FeatureSchema[]): z.ZodType<Settings> {
  const web = features.reduce((shape, feature) => ({ ...shape, ...feature.web }), webShape);
  const topLevel = { protect: flag.default(true), cluster: cluster.prefault({}), web: section(web).prefault({}) };
  return section(features.reduce((shape, feature) => ({ ...shape, ...feature.secrets }), topLevel));
}

export type ClusterConfig = Settings["cluster"];
export type WebConfig = Settings["web"];
export type VolumeConfig = z.output<typeof volume>;
export type PoolConfig = z.output<typeof pool>;
/** A node pool with its name and its config key, such as "cluster.nodePools.gpu". */
export type NamedPool = PoolConfig & { readonly name: string; readonly key: string };

export function poolsOf({ nodePool, nodePools }: ClusterConfig): NamedPool[] {
  const others = Object.entries(nodePools).map(([name, pool]) => ({ ...pool, name, key: `cluster.nodePools.${name}` }));
  return [{ ...nodePool, key: "cluster.nodePool" }, ...others];
}

export function nodeRange(pool: PoolConfig): { min: number; max: number } {
  const { autoScale, nodeCount = 2, minNodes = 1, maxNodes = minNodes } = pool;
  return autoScale ? { min: minNodes, max: maxNodes } : { min: nodeCount, max: nodeCount };
}

/** Returns the pool with its default node counts filled in. */
export function withCounts<Pool extends PoolConfig>(pool: Pool): Pool {
  const { min, max } = nodeRange(pool);
  return pool.autoScale ? { ...pool, minNodes: min, maxNodes: max } : { ...pool, nodeCount: min };
}

export const mostNodes = (cluster: ClusterConfig): number => sumBy(poolsOf(cluster), (pool) => nodeRange(pool).max);

/** Returns the config key that sets a volume's `storage` and `storageClass`. */
export const keyOfVolume = (name: string): string => (name === CLAIM ? "web" : `web.volumes.${name}`);
