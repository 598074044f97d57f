// What an `up` does to running pods, outside Pulumi's resources. A preview does none of it.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { clients } from "../clients";
import { credentialsIn } from "../clients/kubernetes/credentials";
import type { WebConfig } from "../config/schema";
import { settle } from "../runtime/sdk-internals";
import { Delivery } from "../site/delivery";
import type { Release } from "../site/release";
import { Workload } from "../site/workload";
import { edgeConf } from "./edge-conf";

/** Undefined in a preview, and in a run that has no cluster to talk to. */
export async function connect(web: WebConfig, kubeconfig: pulumi.Output<string>): Promise<Workload | undefined> {
  if (pulumi.runtime.isDryRun()) return undefined;
  const text = await settle(kubeconfig).catch(() => undefined);
  return text ? new Workload(clients().kubernetes(credentialsIn(text)), web.namespace, web.name) : undefined;
}

/** Sends the release to a pod that runs already. The StatefulSet waits for this. */
export async function sendAhead(
  web: WebConfig,
  release: Release,
  connection: Promise<Workload | undefined>,
): Promise<void> {
  const workload = await connection;
  if (workload) await new Delivery(workload, release, web).beforeRollout();
}

/** For as long as Pulumi waits for the StatefulSet, sends the release to a pod that cannot get it from another. */
export async function sendAlong(
  web: WebConfig,
  release: Release,
  connection: Promise<Workload | undefined>,
  statefulSet: pulumi.CustomResource,
): Promise<void> {
  const workload = await connection;
  const rollout = settle(statefulSet.id).then(Boolean, () => false);
  if (workload) await new Delivery(workload, release, web).duringRollout(rollout);
}

/** Pulumi grows the claims only after the rollout. A pod that needs the room for an image's files would hold that up. */
export async function growAlong(
  { storage }: WebConfig,
  connection: Promise<Workload | undefined>,
  statefulSet: pulumi.CustomResource,
): Promise<void> {
  const workload = await connection;
  if (!workload) return;
  const rollout = Promise.allSettled([settle(statefulSet.id)]);
  while (!(await Promise.race([rollout, sleep(1000, false, { ref: false })]))) {
    // A failure is tried again in the next round, and the rollout's own time limit ends the loop.
    const starting = (await workload.pods().catch(() => [])).filter(({ isServing }) => !isServing);
    await Promise.allSettled(starting.map((pod) => workload.growClaim(pod, storage, storage)));
  }
}

/** A kubelet passes a changed ConfigMap on within a minute or two, and at once if the pod itself changes. */
export async function announceEdge(
  web: WebConfig,
  connection: Promise<Workload | undefined>,
  configMap: pulumi.CustomResource,
): Promise<void> {
  const workload = await connection;
  if (!workload || !(await settle(configMap.id))) return;
  const key = "doks-nginx/edge";
  const hash = createHash("sha256").update(edgeConf(web.loadBalancer)).digest("hex").slice(0, 16);
  const behind = (await workload.pods()).filter(({ annotations }) => annotations[key] !== hash);
  // The kubelets must have heard of the ConfigMap first.
  if (behind.length > 0) await sleep(1000);
  await Promise.all(behind.map((pod) => workload.annotate(pod, { [key]: hash })));
}
