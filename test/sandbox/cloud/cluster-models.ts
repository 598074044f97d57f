// The cluster API's request bodies, and what it stores. Unknown fields are refused.
import { z } from "zod";

export const tag = z.string().regex(/^[\w:-]{1,255}$/);
const tags = z.array(tag);
const count = z.number().int().min(0).max(512);
const block = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const toggle = block({ enabled: z.boolean() });

export const poolChanges = block({
  name: z.string().min(1),
  count,
  tags,
  labels: z.record(z.string(), z.string()),
  taints: z.array(
    z.object({ key: z.string(), value: z.string(), effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]) }),
  ),
  auto_scale: z.boolean(),
  min_nodes: count,
  max_nodes: count,
});

export const newPool = poolChanges.extend({
  name: z.string().min(1),
  size: z.string(),
  gpu_partition_mode: z.string().optional(),
});

export const clusterChanges = block({
  name: z.string().min(1),
  tags,
  ha: z.boolean(),
  auto_upgrade: z.boolean(),
  surge_upgrade: z.boolean(),
  maintenance_policy: block({
    day: z.enum(["any", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]),
    start_time: z.string().regex(/^(([01]\d|2[0-3]):[0-5]\d)?$/),
    duration: z.string(),
  }),
  control_plane_firewall: block({ enabled: z.boolean(), allowed_addresses: z.array(z.string()) }),
  cluster_autoscaler_configuration: block({
    scale_down_utilization_threshold: z.number().min(0).max(1),
    scale_down_unneeded_time: z.string(),
    expanders: z.array(z.string()),
  }),
  sso: block({ enabled: z.boolean(), required: z.boolean(), issuer_url: z.string(), client_id: z.string() }),
  routing_agent: toggle,
  coredns_autoscaler: toggle,
  p2p_oci_registry_plugin: toggle,
  rdma_shared_dev_plugin: toggle,
  amd_gpu_device_plugin: toggle,
  amd_gpu_device_metrics_exporter_plugin: toggle,
  amd_gpu_dra_driver: toggle,
  nvidia_gpu_device_plugin: toggle,
  nvidia_gpu_dra_driver: toggle,
});

export const newCluster = clusterChanges.extend({
  name: z.string().min(1),
  region: z.string(),
  version: z.string(),
  node_pools: z.array(newPool).min(1),
  vpc_uuid: z.guid().optional(),
  worker_subnet_uuid: z.guid().optional(),
  cluster_subnet: z.string().optional(),
  service_subnet: z.string().optional(),
  isolated_workers: z.boolean().optional(),
});

export type Pool = z.infer<typeof newPool> & {
  id: string;
  count: number;
  nodes: { id: string; name: string; status: { state: "provisioning" | "running" | "draining" } }[];
};

export type Cluster = Omit<z.infer<typeof newCluster>, "node_pools"> & {
  id: string;
  endpoint: string;
  node_pools: Pool[];
  registry_enabled: boolean;
  status: { state: "provisioning" | "running" | "upgrading" };
};
