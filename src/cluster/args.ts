// Turns the config into the SDK's arguments. The provider drops some removals on the floor, so they are spelled out.
import type * as digitalocean from "@pulumi/digitalocean";
import type { Config } from "../config";
import { NETWORK, nodeRange, type ClusterConfig, type PoolConfig } from "../config/schema";
import type { ManagedPlan } from "./plan";
import { compareWanted } from "./version";

type ClusterArgs = digitalocean.KubernetesClusterArgs;

export const SWITCHES = [
  "routingAgent",
  "corednsAutoscaler",
  "p2pOciRegistryPlugin",
  "rdmaSharedDevicePlugin",
  "amdGpuDevicePlugin",
  "amdGpuDeviceMetricsExporterPlugin",
  "amdGpuDraDriver",
  "nvidiaGpuDevicePlugin",
  "nvidiaGpuDraDriver",
] as const;
/** Left out of the inputs, these keep their value and make no diff. */
export const STICKY = [...SWITCHES, "ssos", ...NETWORK] as const;
export const NOT_READ_BACK = [
  "registryIntegration",
  "destroyAllAssociatedResources",
  "kubeconfigExpireSeconds",
] as const;
/** The provider never sends an empty list of tags or labels, so the last one could not be removed. This one stands in. */
export const PLACEHOLDER = "doks-nginx";
const AUTOSCALER_DEFAULTS = {
  scaleDownUtilizationThreshold: 0.5,
  scaleDownUnneededTime: "10m",
  expanders: ["random" as const],
};

const orPlaceholder = (tags: string[]): string[] => (tags.length > 0 ? tags : [PLACEHOLDER]);

function poolArgs(pool: PoolConfig, mayStayEmpty: boolean): PoolConfig {
  const { min, max } = nodeRange(pool);
  const hasLabels = Object.keys(pool.labels).length > 0;
  return {
    ...pool,
    ...(pool.autoScale ? { minNodes: min, maxNodes: max } : { nodeCount: min }),
    labels: hasLabels || mayStayEmpty ? pool.labels : { [PLACEHOLDER]: "true" },
  };
}

export function extraPoolArgs(name: string, pool: PoolConfig): Omit<digitalocean.KubernetesNodePoolArgs, "clusterId"> {
  return { ...poolArgs(pool, false), name, tags: orPlaceholder(pool.tags) };
}

export function clusterArgs({ cluster, clusterName }: Config, { version, before }: ManagedPlan): ClusterArgs {
  const { nodePools, credentials, importId, existing, ...sdk } = cluster;
  const isEmpty = (key: string): boolean => before?.empty.includes(key) ?? false;
  const has = (key: string): boolean => before !== undefined && !isEmpty(key);
  const wasGiven = (key: string): boolean => before?.given.includes(key) ?? false;
  const orElse = <T>(list: T[], fallback: T | false | undefined): T[] | undefined =>
    list.length > 0 ? list : fallback ? [fallback] : undefined;
  const isDefaultOn = (key: string): boolean =>
    key === "corednsAutoscaler" && compareWanted("1.36", before?.version ?? version.slug) <= 0;
  const switches = SWITCHES.filter(wasGiven).map((key) => [key, sdk[key] ?? { enabled: isDefaultOn(key) }] as const);

  return {
    ...sdk,
    ...Object.fromEntries(switches),
    name: clusterName,
    version: version.slug,
    nodePool: { ...poolArgs(sdk.nodePool, isEmpty("nodePool.labels")), name: sdk.nodePool.name },
    tags: isEmpty("tags") ? sdk.tags : orPlaceholder(sdk.tags),
    controlPlaneFirewall:
      sdk.controlPlaneFirewall ?? (has("controlPlaneFirewall") ? { enabled: false, allowedAddresses: [] } : undefined),
    clusterAutoscalerConfigurations: orElse(
      sdk.clusterAutoscalerConfigurations,
      has("clusterAutoscalerConfigurations") && AUTOSCALER_DEFAULTS,
    ),
    ssos: orElse(sdk.ssos, wasGiven("ssos") && { enabled: false }),
  };
}

/** The SDK's fields that the config lacks, at any depth. */
type Lacking<Sdk, Ours> = Sdk extends readonly (infer Item)[]
  ? Lacking<Item, Ours extends readonly (infer Own)[] ? Own : never>
  : Sdk extends Promise<unknown> | { apply: unknown } | string | number | boolean | undefined
    ? never
    : string extends keyof Sdk
      ? never
      : {
          [Key in keyof Sdk]-?: Key extends keyof NonNullable<Ours> ? Lacking<Sdk[Key], NonNullable<Ours>[Key]> : Key;
        }[keyof Sdk];
type SetByDigitalOcean = "id" | "nodes" | "actualNodeCount" | "duration";
type Covered<Fields extends SetByDigitalOcean> = Fields;
/** These stop compiling, and name the field, when the SDK gains one that cannot be set in the config. */
export type ClusterFieldsAreCovered = Covered<Lacking<ClusterArgs, ClusterConfig>>;
export type PoolFieldsAreCovered = Covered<
  Lacking<Omit<digitalocean.KubernetesNodePoolArgs, "clusterId" | "name">, PoolConfig>
>;
