import { type Finding, warning } from "../../../common/findings";
import type { ClusterConfig, Settings } from "../../config/schema";
import { compareWanted } from "../version";
import { blockOf, type Edit, IN_PLACE, rebuilds, type Row, type Rows, type SwitchOff, TAGS, TO_DEFAULT } from "./row";

const OFF = { enabled: false };
const AUTOSCALER_DEFAULTS = { scaleDownUtilizationThreshold: 0.5, scaleDownUnneededTime: "10m", expanders: ["random"] };

const AUTOSCALER: Row = { ...IN_PLACE, removal: { does: "reset", value: [AUTOSCALER_DEFAULTS] } };
const NETWORK: Row = { ...rebuilds("the cluster"), removal: { does: "nothing" } };
const MAINTENANCE: Row = { ...IN_PLACE, onImport: "read back in another spelling" };
const NOT_A_SETTING: Pick<Row, "onImport"> = { onImport: "not a setting of the cluster" };
const WRITE_ONLY: Row = { ...IN_PLACE, onImport: "never read back" };

const switchOnOnly = (because: string): Row => ({ change: { does: "switch on only", because }, removal: TO_DEFAULT });

function toggle(removal: Partial<SwitchOff> = {}): Row {
  return { ...IN_PLACE, removal: { does: "switch off", value: () => OFF, ...removal } };
}

function* cannotBeUndone({ key, to }: Edit): Iterable<Finding> {
  const text = "DigitalOcean cannot switch this off again, and bills it for the life of the cluster.";
  if (to === true) yield warning("irreversible", key, text);
}

export const STACK_ROWS: Rows<Omit<Settings, "cluster" | "web">> = {
  protect: { ...IN_PLACE, note: "The run that drops it is still guarded." },
};

export const CLUSTER_ROWS: Rows<Omit<ClusterConfig, "nodePool" | "nodePools">> = {
  name: IN_PLACE,
  region: rebuilds("the cluster"),
  version: { change: { does: "upgrade" }, removal: { does: "nothing" } },
  ha: { ...switchOnOnly("DigitalOcean cannot switch this off, and goes on billing it"), check: cannotBeUndone },
  autoUpgrade: IN_PLACE,
  surgeUpgrade: switchOnOnly("the provider cannot switch this off"),
  "maintenancePolicy.day": MAINTENANCE,
  "maintenancePolicy.startTime": MAINTENANCE,
  tags: TAGS,
  "clusterAutoscalerConfigurations[].scaleDownUtilizationThreshold": AUTOSCALER,
  "clusterAutoscalerConfigurations[].scaleDownUnneededTime": AUTOSCALER,
  "clusterAutoscalerConfigurations[].expanders": AUTOSCALER,

  registryIntegration: WRITE_ONLY,
  "routingAgent.enabled": toggle(),
  "corednsAutoscaler.enabled": toggle({ value: (version) => ({ enabled: compareWanted("1.36", version) <= 0 }) }),
  "p2pOciRegistryPlugin.enabled": toggle(),
  "rdmaSharedDevicePlugin.enabled": toggle({ comesWithGpus: true }),
  "amdGpuDevicePlugin.enabled": toggle({ comesWithGpus: true, conflictsWith: "amdGpuDraDriver" }),
  "amdGpuDeviceMetricsExporterPlugin.enabled": toggle({ comesWithGpus: true }),
  "amdGpuDraDriver.enabled": toggle({ comesWithGpus: true, conflictsWith: "amdGpuDevicePlugin" }),
  "nvidiaGpuDevicePlugin.enabled": toggle({ comesWithGpus: true, conflictsWith: "nvidiaGpuDraDriver" }),
  "nvidiaGpuDraDriver.enabled": toggle({ comesWithGpus: true, conflictsWith: "nvidiaGpuDevicePlugin" }),

  "controlPlaneFirewall.enabled": toggle({
    value: () => ({ ...OFF, allowedAddresses: [] }),
    exposes: "every address can reach the API server again",
  }),
  "controlPlaneFirewall.allowedAddresses": { ...IN_PLACE, note: "Never empty while on." },
  "ssos[].enabled": toggle({ value: () => [OFF], exposes: "the cluster no longer asks for single sign-on" }),
  "ssos[].required": IN_PLACE,
  "ssos[].issuerUrl": IN_PLACE,
  "ssos[].clientId": IN_PLACE,
  vpcUuid: NETWORK,
  workerSubnetUuid: NETWORK,
  clusterSubnet: NETWORK,
  serviceSubnet: NETWORK,
  isolatedWorkers: rebuilds("the cluster"),

  destroyAllAssociatedResources: WRITE_ONLY,
  kubeconfigExpireSeconds: { ...WRITE_ONLY, note: "From the next token." },
  credentials: { ...IN_PLACE, ...NOT_A_SETTING },
  // `importId` and `existing` select a cluster, so the guards compare cluster ids instead of these values.
  importId: { ...IN_PLACE, ...NOT_A_SETTING, note: "Refused while managing another." },
  existing: { ...rebuilds("the namespace"), ...NOT_A_SETTING, note: "Refused if the stack has a cluster of its own." },
};

/** The cluster's on/off options by name, such as routingAgent. The provider leaves one on if its key is removed. */
export const TOGGLES = new Map<string, SwitchOff>();
for (const [key, { removal }] of Object.entries(CLUSTER_ROWS)) {
  if (removal.does === "switch off") TOGGLES.set(blockOf(key), removal);
}
