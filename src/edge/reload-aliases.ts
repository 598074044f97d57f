import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../clients/kubernetes/stateful-set";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import type { WebConfig } from "../config/schema";
import { edgeConf } from "../nginx/edge-conf";
import type { Web } from "../web";

const KEY = "doks-nginx/edge";

/**
 * Annotates the pods, so that the kubelets sync the `edge` ConfigMap now, and not within two minutes. A failure only delays it.
 * In the pod, releases/scripts/start.sh sees the change, and sends nginx a SIGHUP.
 */
export async function reloadAliases(connection: Connection, { loadBalancer }: WebConfig, web: Web): Promise<void> {
  const statefulSet = loadBalancer && (await connection);
  if (!statefulSet || !(await awaitOutput(web.edgeConfigMap.id))) return;
  const hash = createHash("sha256").update(edgeConf(loadBalancer)).digest("hex").slice(0, 16);
  const behind = (await statefulSet.pods().catch(() => [])).filter(({ annotations }) => annotations[KEY] !== hash);
  // The kubelets must have heard of the ConfigMap first.
  if (behind.length > 0) await sleep(1000);
  await Promise.allSettled(behind.map((pod) => statefulSet.annotate(pod, { [KEY]: hash })));
}
