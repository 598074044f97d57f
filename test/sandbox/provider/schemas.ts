// The inputs that the real provider accepts, after the schemas of the Terraform provider 2.99 that it wraps.
// These are only the checks that run before any call. The fake API has its own, which are narrower.
import { get } from "lodash";
import { z } from "zod";
import type { Props } from "./plan";

/** The engine sends this text in place of a value that a preview does not know yet. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

const text = z.string();
const filled = text.min(1);
const tags = z.array(text.regex(/^[\w:-]{1,255}$/));
const cidr = z.union([z.cidrv4(), z.cidrv6()]);
const toggle = z.strictObject({ enabled: z.boolean() });
const block = (required: z.ZodRawShape, optional: z.ZodRawShape) => z.strictObject(optional).partial().extend(required);

const pool = block(
  { name: filled, size: filled },
  {
    nodeCount: z.int(),
    autoScale: z.boolean(),
    minNodes: z.int(),
    maxNodes: z.int(),
    tags,
    labels: z.record(text, text),
    taints: z.array(
      z.strictObject({ key: text, value: text, effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]) }),
    ),
    gpuPartitionMode: z.enum(["AMD_PARTITION_MODE_SPX_NPS1", "AMD_PARTITION_MODE_DPX_NPS2"]),
  },
);

export const nodePoolInputs = pool.extend({ clusterId: filled });

export const clusterInputs = block(
  { name: filled, region: filled, version: filled, nodePool: pool },
  {
    ha: z.boolean(),
    autoUpgrade: z.boolean(),
    surgeUpgrade: z.boolean(),
    isolatedWorkers: z.boolean(),
    registryIntegration: z.boolean(),
    destroyAllAssociatedResources: z.boolean(),
    kubeconfigExpireSeconds: z.int().min(0),
    vpcUuid: text,
    workerSubnetUuid: text,
    clusterSubnet: cidr,
    serviceSubnet: cidr,
    tags,
    maintenancePolicy: block(
      {},
      { day: text.regex(/^(any|(mon|tues|wednes|thurs|fri|satur|sun)day)$/i), startTime: text },
    ),
    clusterAutoscalerConfigurations: z.array(
      block({}, { scaleDownUtilizationThreshold: z.number(), scaleDownUnneededTime: text, expanders: z.array(text) }),
    ),
    ssos: z.array(block({ enabled: z.boolean() }, { required: z.boolean(), issuerUrl: text, clientId: text })).max(1),
    controlPlaneFirewall: toggle.extend({ allowedAddresses: z.array(text) }),
    routingAgent: toggle,
    corednsAutoscaler: toggle,
    p2pOciRegistryPlugin: toggle,
    rdmaSharedDevicePlugin: toggle,
    amdGpuDevicePlugin: toggle,
    amdGpuDeviceMetricsExporterPlugin: toggle,
    amdGpuDraDriver: toggle,
    nvidiaGpuDevicePlugin: toggle,
    nvidiaGpuDraDriver: toggle,
  },
).superRefine((inputs, context) => {
  for (const vendor of ["amd", "nvidia"]) {
    const [plugin, driver] = [`${vendor}GpuDevicePlugin`, `${vendor}GpuDraDriver`];
    if (inputs[plugin] && inputs[driver]) {
      context.addIssue({ code: "custom", path: [plugin], message: `conflicts with ${driver}` });
    }
  }
});

/** The stand-in lacks the inputs of an uploaded certificate. */
export const certificateInputs = block(
  { name: filled },
  { type: z.enum(["custom", "lets_encrypt"]), domains: z.array(filled) },
);

/** The stand-in lacks the inputs that only MX, SRV and CAA records have. */
export const dnsRecordInputs = block(
  {
    domain: filled,
    name: filled,
    type: z.enum(["A", "AAAA", "CAA", "CNAME", "MX", "NS", "SOA", "SRV", "TXT"]),
    value: text,
  },
  { ttl: z.int().min(1) },
);

export const uptimeCheckInputs = block(
  { name: text, target: text },
  { type: z.enum(["ping", "http", "https"]), regions: z.array(text), enabled: z.boolean() },
);

export const uptimeAlertInputs = block(
  {
    name: text,
    checkId: text,
    type: z.enum(["latency", "down", "down_global", "ssl_expiry"]),
    notifications: z
      .array(block({}, { emails: z.array(text), slacks: z.array(z.strictObject({ channel: filled, url: filled })) }))
      .min(1),
  },
  {
    threshold: z.int(),
    comparison: z.enum(["greater_than", "less_than"]),
    period: z.enum(["2m", "3m", "5m", "10m", "15m", "30m", "1h"]),
  },
);

/** Lists why the real provider would refuse the inputs. It reads null as absent, and does not judge an unknown value. */
export function problemsIn(schema: z.ZodType, inputs: Props): string[] {
  const given: unknown = JSON.parse(JSON.stringify(inputs, (_, value: unknown) => value ?? undefined));
  return (schema.safeParse(given).error?.issues ?? [])
    .filter(({ path }) => get(given, path) !== UNKNOWN)
    .map(({ path, message }) => `${path.join(".") || "inputs"}: ${message}`);
}
