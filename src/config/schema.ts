// Every config key, with its default. docs/configuration.md explains them.
import { z } from "zod";
import { UPSTREAM } from "../nginx/proxy";
import * as field from "./fields";
import { flag, list, oneOf, section, text, wholeNumber } from "./fields";
import { readSchedule } from "./schedule";

/** Of every config key. It is fixed, so that a copy of the project under another name keeps its settings. */
export const PREFIX = "doks-nginx";

const toggle = section({ enabled: flag }).optional();
const effect = oneOf("NoSchedule", "PreferNoSchedule", "NoExecute");
const NAME = /^\w[\w.-]{0,254}$/;
const NAME_FIX = "Use lower-case letters, digits and dashes.";
const name = text(NAME, NAME_FIX);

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
  nodePools: field
    .dictionary(
      NAME,
      NAME_FIX,
      z.preprocess((value) => (field.isBlank(value) ? {} : value), pool),
    )
    .default({}),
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
      clientId: field
        .scalar("Use the client's id, in quotes.", (id, raw) => (typeof raw === "string" ? id : undefined))
        .optional(),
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

/** `false` says outright what leaving the key out would mean. A protected stack asks for that. */
function orFalse<T>(schema: field.Field<T>): field.Field<T> {
  const isFalse = (value: unknown): boolean =>
    value === false || (typeof value === "string" && /^\s*false\s*$/i.test(value));
  return z.preprocess((value) => (isFalse(value) ? undefined : value), schema);
}

const content = section({
  folder: text(/^[^\0]{1,1000}$/, "Use the path of a folder in the project.").optional(),
  image: field.image.optional(),
  path: text(/^\/[^\0]{1,1000}$/, "Use the absolute path of a folder in the image.").optional(),
});

const loadBalancer = section({
  hostname: orFalse(field.hostname.optional()).optional(),
  aliases: list(field.hostname, 50)
    .transform((names) => [...new Set(names)])
    .default([]),
  takeOverFrom: list(field.ipAddress, 50).default([]),
  certificateName: text(/^\S.{0,254}$/, "Use the name of a certificate in the account.").optional(),
  sizeUnit: wholeNumber(1, 100).default(1),
});

const backups = section({
  schedule: field
    .scalar('Use the five fields of a cron schedule in UTC, such as "0 3 * * *", with 0 for Sunday.', readSchedule)
    .default("0 3 * * *"),
  keep: wholeNumber(
    1,
    24,
    "DigitalOcean holds 25 snapshots of a volume, and a new one comes before the oldest goes.",
  ).default(7),
});

const alerts = section({
  emails: list(field.lowerCase(/^[^\s@,;]{1,64}@[a-z0-9.-]{1,250}\.[a-z]{2,63}$/, "Use one email address."), 20)
    .transform((all) => [...new Set(all)])
    .default([]),
  slackChannel: text(/^[#@]?[^\s#@]{1,80}$/, 'Use the channel\'s name in quotes, as in "#ops".').optional(),
});

/** `true` stands for a block with its defaults, and `false` for none. */
function blockOrSwitch(value: unknown): unknown {
  const isOn = flag.safeParse(value).data;
  if (isOn === undefined) return value;
  return isOn ? {} : undefined;
}

const web = section({
  // Kubernetes appends 11 characters to a StatefulSet's name, in a label of at most 63.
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
    // No CPU limit by default: it would throttle nginx on an idle node.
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
  content: orFalse(
    z.preprocess((value) => (typeof value === "string" ? { folder: value } : value), content).optional(),
  ).optional(),
  fallback: orFalse(field.page.optional()).optional(),
  imagePullSecrets: list(
    field.lowerCase(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, "Use the name of a Secret."),
    20,
  ).default([]),
  // Blank lines at its start stay, so that the line numbers in messages are true.
  nginx: orFalse(
    field
      .scalar("Use nginx directives as one text of at most 65,536 bytes.", (value, raw) =>
        typeof raw === "string" && Buffer.byteLength(value) <= 65_536
          ? raw.trimEnd().replaceAll("\r\n", "\n")
          : undefined,
      )
      .default(""),
  ).default(""),
  proxy: list(
    section({
      path: text(
        /^\/(?!.*\/\/)(?!(.*\/)?\.\.?(\/|$))(?!\/)[\w./~@:+-]{0,200}$/,
        "Use the start of a path, such as /api/, with no star.",
      ),
      to: text(UPSTREAM, "Use http://SERVICE.NAMESPACE:PORT, for a Service of this cluster."),
    }),
    50,
  ).default([]),
  loadBalancer: z.preprocess(blockOrSwitch, loadBalancer.optional()).optional(),
  backups: z.preprocess(blockOrSwitch, backups.optional()).optional(),
  alerts: z.preprocess(blockOrSwitch, alerts.optional()).optional(),
});

export const settingsSchema = section({
  protect: flag.default(true),
  cluster: cluster.prefault({}),
  web: web.prefault({}),
  // A key of its own, since one secret makes a whole object secret.
  slackWebhookUrl: field.secretUrl.optional(),
});

export type Settings = z.output<typeof settingsSchema>;
export type ClusterConfig = Settings["cluster"];
export type WebConfig = Settings["web"];
export type BackupsConfig = z.output<typeof backups>;
export type PoolConfig = z.output<typeof pool>;
/** A pool with its name, and the config key that it stands under. */
export type NamedPool = PoolConfig & { readonly name: string; readonly key: string };

export function poolsOf({ nodePool, nodePools }: ClusterConfig): NamedPool[] {
  const others = Object.entries(nodePools).map(([name, pool]) => ({ ...pool, name, key: `cluster.nodePools.${name}` }));
  return [{ ...nodePool, key: "cluster.nodePool" }, ...others];
}

export function nodeRange({ autoScale, nodeCount = 2, minNodes = 1, maxNodes = minNodes }: PoolConfig): {
  min: number;
  max: number;
} {
  return autoScale ? { min: minNodes, max: maxNodes } : { min: nodeCount, max: nodeCount };
}

/** The pool with the counts that it leaves to their defaults written out. */
export function withCounts<Pool extends PoolConfig>(pool: Pool): Pool {
  const { min, max } = nodeRange(pool);
  return pool.autoScale ? { ...pool, minNodes: min, maxNodes: max } : { ...pool, nodeCount: min };
}

export const mostNodes = (cluster: ClusterConfig): number =>
  poolsOf(cluster).reduce((sum, pool) => sum + nodeRange(pool).max, 0);
