import { camelCase, get, isUndefined, mapKeys, mapValues, omitBy, snakeCase } from "lodash";
import semver from "semver";
import type { Cluster } from "../cloud/cluster-models";
import { call, nullIfEmpty, poll, unlessGone } from "./api";
import {
  CLUSTERS,
  DEFAULT_POOL_TAG,
  newPool,
  POOL_FIELDS,
  poolChanges,
  poolState,
  unlessEmpty,
  updatePool,
  visibleTags,
} from "./node-pool";
import type { Props, ResourceKind } from "./plan";
import { clusterInputs } from "./schemas";

/** Blocks of settings: their names in the SDK and in the API. */
const STICKY_BLOCKS = {
  controlPlaneFirewall: "control_plane_firewall",
  routingAgent: "routing_agent",
  corednsAutoscaler: "coredns_autoscaler",
  p2pOciRegistryPlugin: "p2p_oci_registry_plugin",
  rdmaSharedDevicePlugin: "rdma_shared_dev_plugin",
  amdGpuDevicePlugin: "amd_gpu_device_plugin",
  amdGpuDeviceMetricsExporterPlugin: "amd_gpu_device_metrics_exporter_plugin",
  amdGpuDraDriver: "amd_gpu_dra_driver",
  nvidiaGpuDevicePlugin: "nvidia_gpu_device_plugin",
  nvidiaGpuDraDriver: "nvidia_gpu_dra_driver",
} as const;
const NETWORK = ["vpcUuid", "workerSubnetUuid", "clusterSubnet", "serviceSubnet"];
const NOT_IN_PUT = /^(nodePool\.|version|registryIntegration|destroyAllAssociatedResources|kubeconfigExpireSeconds)/;

const toApi = (block: unknown): object | undefined => (block ? mapKeys(block, (_, key) => snakeCase(key)) : undefined);
const toSdk = (block?: object) => (block ? mapKeys(block, (_, key) => camelCase(key)) : null);
const each = <Value>(names: string[], value: Value) => Object.fromEntries(names.map((name) => [name, value]));
const getCluster = async (id: string) =>
  (await call<{ kubernetes_cluster: Cluster }>("GET", `${CLUSTERS}/${id}`)).kubernetes_cluster;
const setRegistry = (id: string, on: unknown) =>
  call(on ? "POST" : "DELETE", "/v2/kubernetes/registry", { cluster_uuids: [id] });

/** In a block that is present, the real provider sends a field that is left out as its zero value. */
const withZeros = (block: unknown, zeros: object): object | undefined =>
  block ? { ...zeros, ...toApi(block) } : undefined;
const AUTOSCALER_ZEROS = { scale_down_utilization_threshold: 0, scale_down_unneeded_time: "", expanders: [] };

export function clusterSettings(props: Props) {
  const firewall = props.controlPlaneFirewall && {
    ...toApi(props.controlPlaneFirewall),
    allowed_addresses: nullIfEmpty(get(props, "controlPlaneFirewall.allowedAddresses")),
  };
  return {
    name: props.name,
    ha: props.ha,
    auto_upgrade: props.autoUpgrade ?? false,
    tags: unlessEmpty(props.tags),
    maintenance_policy: withZeros(props.maintenancePolicy, { start_time: "", duration: "" }),
    cluster_autoscaler_configuration: withZeros(get(props, "clusterAutoscalerConfigurations.0"), AUTOSCALER_ZEROS),
    sso: withZeros(get(props, "ssos.0"), { required: false }),
    ...Object.fromEntries(Object.entries(STICKY_BLOCKS).map(([input, field]) => [field, toApi(props[input])])),
    control_plane_firewall: firewall || undefined,
  };
}

/** The real provider's PUT has every block, with nulls in one that the cluster lacks, and never a false surge_upgrade. */
function clusterChanges(props: Props, changed: string[]) {
  // A removed autoscaler block is sent as zeros, and read back as a block of zeros.
  const noAutoscaler = changed.includes("clusterAutoscalerConfigurations")
    ? AUTOSCALER_ZEROS
    : mapValues(AUTOSCALER_ZEROS, () => null);
  return {
    ...each(Object.values(STICKY_BLOCKS), { enabled: null }),
    control_plane_firewall: { enabled: null, allowed_addresses: null },
    cluster_autoscaler_configuration: noAutoscaler,
    ...omitBy(clusterSettings(props), isUndefined),
    surge_upgrade: props.surgeUpgrade || undefined,
  };
}

async function newKubeConfig({ id, region, name }: Cluster, seconds: unknown) {
  const route = `${CLUSTERS}/${id}/credentials?expiry_seconds=${Number(seconds ?? 0)}`;
  const { server, certificate_authority_data, token, expires_at } = await call<Record<string, string>>("GET", route);
  const context = `do-${region}-${name}`;
  const rawConfig = JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: context, cluster: { server, "certificate-authority-data": certificate_authority_data } }],
    users: [{ name: `${context}-admin`, user: { token } }],
    contexts: [{ name: context, context: { cluster: context, user: `${context}-admin` } }],
    "current-context": context,
  });
  return { host: server, clusterCaCertificate: certificate_authority_data, token, expiresAt: expires_at, rawConfig };
}

export async function clusterState(live: Cluster, state: Props): Promise<Props> {
  // Of several with the tag, the real provider takes the last.
  const pool = live.node_pools.findLast(({ tags }) => tags?.includes(DEFAULT_POOL_TAG));
  const tokenIsGood = Date.parse(String(get(state, "kubeConfigs.0.expiresAt"))) > Date.now();
  return {
    ...state,
    ...Object.fromEntries(NETWORK.map((name) => [name, get(live, snakeCase(name), "")])),
    ...mapValues(STICKY_BLOCKS, (field) => toSdk(live[field])),
    controlPlaneFirewall: toSdk(
      live.control_plane_firewall && { allowed_addresses: [], ...live.control_plane_firewall },
    ),
    id: live.id,
    name: live.name,
    region: live.region,
    version: live.version,
    endpoint: live.endpoint,
    status: live.status.state,
    clusterUrn: `do:kubernetes:${live.id}`,
    ha: live.ha,
    autoUpgrade: live.auto_upgrade ?? false,
    surgeUpgrade: live.surge_upgrade ?? false,
    isolatedWorkers: live.isolated_workers ?? false,
    tags: visibleTags(live.tags),
    maintenancePolicy: toSdk(live.maintenance_policy),
    clusterAutoscalerConfigurations: [live.cluster_autoscaler_configuration ?? []].flat().map(toSdk),
    ssos: [live.sso ?? []].flat().map(toSdk),
    nodePool: pool ? poolState(pool, Boolean(get(state, "nodePool.nodeCount"))) : (state.nodePool ?? null),
    kubeConfigs: tokenIsGood ? state.kubeConfigs : [await newKubeConfig(live, state.kubeconfigExpireSeconds)],
  };
}

export const cluster: ResourceKind = {
  schema: clusterInputs,
  fields: {
    name: {},
    version: {},
    region: { replaces: true },
    isolatedWorkers: { replaces: true },
    ...each(NETWORK, { replaces: true, sticky: true }),
    ...each(["ha", "ssos", "maintenancePolicy.day", "maintenancePolicy.startTime", ...Object.keys(STICKY_BLOCKS)], {
      sticky: true,
    }),
    ...each(["autoUpgrade", "surgeUpgrade", "tags", "clusterAutoscalerConfigurations"], {}),
    ...each(["registryIntegration", "destroyAllAssociatedResources", "kubeconfigExpireSeconds"], {}),
    ...mapKeys(POOL_FIELDS, (_, name) => `nodePool.${name}`),
  },
  defaults: { surgeUpgrade: true },
  alsoReplaces(state, planned) {
    const [from, to] = [state, planned].map(
      ({ version }) => semver.parse(String(version)) ?? semver.coerce(String(version)),
    );
    return from && to && semver.lt(to, from) ? ["version"] : [];
  },
  async create(inputs) {
    const { kubernetes_cluster } = await call<{ kubernetes_cluster: Cluster }>("POST", CLUSTERS, {
      ...clusterSettings(inputs),
      surge_upgrade: inputs.surgeUpgrade ?? false,
      ...Object.fromEntries(
        [...NETWORK, "region", "version", "isolatedWorkers"].map((name) => [
          snakeCase(name),
          inputs[name] || undefined,
        ]),
      ),
      node_pools: [newPool(inputs.nodePool, DEFAULT_POOL_TAG)],
    });
    const { id } = kubernetes_cluster;
    await poll(async () => (await getCluster(id)).status.state === "running");
    if (inputs.registryIntegration) await setRegistry(id, true);
    return id;
  },
  async adopt(id) {
    const { node_pools } = await getCluster(id);
    if (node_pools.some(({ tags }) => tags?.includes(DEFAULT_POOL_TAG))) return;
    if (node_pools.length > 1) {
      throw new Error(`Cluster contains multiple node pools. Manually add the \`${DEFAULT_POOL_TAG}\` tag to one.`);
    }
    await call("PUT", `${CLUSTERS}/${id}/node_pools/${node_pools[0].id}`, {
      tags: [...(node_pools[0].tags ?? []), DEFAULT_POOL_TAG],
    });
  },
  async read(id, state) {
    const live = await getCluster(id).catch(unlessGone);
    return live && clusterState(live, state);
  },
  async update(id, planned, changed) {
    if (changed.some((path) => !NOT_IN_PUT.test(path))) {
      await call("PUT", `${CLUSTERS}/${id}`, clusterChanges(planned, changed));
    }
    if (changed.some((path) => path.startsWith("nodePool."))) {
      await updatePool(id, String(get(planned, "nodePool.id")), poolChanges(planned.nodePool, DEFAULT_POOL_TAG));
    }
    if (changed.includes("version")) await call("POST", `${CLUSTERS}/${id}/upgrade`, { version: planned.version });
    if (changed.includes("registryIntegration")) await setRegistry(id, planned.registryIntegration);
  },
  async delete(id, { destroyAllAssociatedResources }) {
    const withAssociated = `${CLUSTERS}/${id}/destroy_with_associated_resources`;
    if (destroyAllAssociatedResources) await call("GET", withAssociated);
    await call("DELETE", destroyAllAssociatedResources ? `${withAssociated}/dangerous` : `${CLUSTERS}/${id}`).catch(
      unlessGone,
    );
  },
};
