// The ConfigMap `edge` holds the nginx configuration that depends on the load balancer. It is updated in place and the
// running pods reload it, so a new alias causes no rollout.
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import { isEqual } from "lodash";
import type { Connection } from "../../clients/kubernetes/stateful-set";
import { PRIVATE_RANGES } from "../../common/networks";
import { sha256 } from "../../common/values";
import type { PodPatch } from "../../core/args";
import { awaitOutput } from "../../core/sdk-internals";
import type { CreateContext, Created } from "../../stack/feature";
import type { LoadBalancerConfig, Routes } from "./keys";
import { ALIASES, type DeployedEdge, listAnnotations, ROUTED_HOSTS, TRUSTED_PROXIES } from "./read";

const POD_ANNOTATION = "doks-nginx/edge";

function edgeConf(loadBalancer: LoadBalancerConfig | undefined): string {
  if (!loadBalancer) return "";
  const { hostname, aliases, trustedProxies } = loadBalancer;
  // nginx trusts X-Forwarded-For from private ranges, because the load balancer's requests arrive through a node.
  const lines = [...PRIVATE_RANGES, ...trustedProxies].map((range) => `set_real_ip_from ${range};`);
  // With real_ip_recursive, nginx takes the last untrusted address in X-Forwarded-For as the client's. A visitor who
  // bypasses the trusted proxy cannot forge that address, because the load balancer appends it.
  if (trustedProxies.length > 0) lines.push("real_ip_recursive on;");
  if (aliases.length > 0) {
    lines.push(`server { listen 80; server_name ${aliases.join(" ")}; return 301 https://${hostname}$request_uri; }`);
  }
  return `${lines.join("\n")}\n`;
}

export function createEdgeConfigMap(
  loadBalancer: LoadBalancerConfig | undefined,
  { hosts }: Routes,
  deployed: DeployedEdge,
  { metadata, provider, connection }: CreateContext,
): Created & { patch: PodPatch } {
  const conf = edgeConf(loadBalancer);
  const { aliases = [], trustedProxies = [] } = loadBalancer ?? {};
  const lists = { [ALIASES]: aliases, [ROUTED_HOSTS]: hosts, [TRUSTED_PROXIES]: trustedProxies };
  const annotations = { ...metadata.annotations, ...listAnnotations(lists) };
  // An earlier version's ConfigMap lacks the ALIASES annotation. To avoid a diff, it is added when an alias changes.
  const keepsAliases = aliases.length > 0 && isEqual(aliases, deployed.aliases);
  const ignoreChanges = keepsAliases ? [`metadata.annotations["${ALIASES}"]`] : [];
  const inputs = { metadata: { ...metadata, annotations }, data: { "edge.conf": conf } };
  const configMap = new ConfigMap("edge", inputs, { provider, ignoreChanges });
  return {
    resources: [configMap],
    patch: { template: { spec: { volumes: [{ name: "edge", configMap: { name: configMap.metadata.name } }] } } },
    steps: () => (loadBalancer ? [syncToPods(connection, configMap, sha256(conf, 16))] : []),
  };
}

/**
 * Annotates the pods, which makes each kubelet sync the ConfigMap at once instead of within two minutes. The pod's
 * start.sh then sees the new file and reloads nginx. A failure here only delays the reload.
 */
async function syncToPods(connection: Connection, configMap: ConfigMap, hash: string): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet || !(await awaitOutput(configMap.id))) return;
  const pods = await statefulSet.pods().catch(() => []);
  const behind = pods.filter(({ annotations }) => annotations[POD_ANNOTATION] !== hash);
  // The pause lets the kubelets' caches receive the new ConfigMap first.
  if (behind.length > 0) await sleep(1000);
  await Promise.allSettled(behind.map((pod) => statefulSet.annotate(pod, { [POD_ANNOTATION]: hash })));
}
