// Explains why a pod is not ready, from the pod's status, events or log, and suggests a fix.
import { truncate } from "lodash";
import { lastWarningEvent } from "../../clients/kubernetes/api";
import type { ItemOf, Named, POD } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";

export interface Diagnosis {
  readonly cause: string;
  readonly fix: string;
  /** True if waiting will not make the pod ready, as with a bad image or a crash, so the config needs an edit. */
  readonly needsEdit?: boolean;
}

type Pod = ItemOf<typeof POD>;

const LONGEST_CAUSE = 300;
/** The config key that sets the image of each of the program's own containers. */
const IMAGE_KEYS = new Map([
  ["nginx", "web.image"],
  ["publish", "web.image"],
  ["copy", "web.content.image"],
]);

/** Returns the last line of a log, without nginx's timestamp and process id. */
const lastLineOf = (text = ""): string =>
  (text.trim().split("\n").at(-1) ?? "").replace(/^[\d/]+ [\d:]+ (\[\w+\]) \d+#\d+:/, "nginx: $1");

export async function diagnose(client: StatefulSetClient, pod?: Pod, owner?: Named): Promise<Diagnosis> {
  const { cause, ...advice } = pod ? await diagnosePod(client, pod) : await diagnoseMissingPod(client, owner);
  return { cause: truncate(cause.replace(/\s+/g, " "), { length: LONGEST_CAUSE }), ...advice };
}

async function diagnoseMissingPod(client: StatefulSetClient, owner?: Named): Promise<Diagnosis> {
  const cause = `there is no such pod${await lastWarningEvent(client.kubernetes, owner)}`;
  return { cause, fix: `See \`kubectl -n ${client.namespace} describe statefulset ${client.name}\`.` };
}

async function diagnosePod({ kubernetes, namespace }: StatefulSetClient, pod: Pod): Promise<Diagnosis> {
  const { metadata, status } = pod;
  const describe = `See \`kubectl -n ${namespace} describe pod ${metadata.name}\`.`;
  if (metadata.deletionTimestamp) return { cause: "it is terminating", fix: describe };

  const unscheduled = status.conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) {
    const cause = `Pending: ${unscheduled.message?.replace(/\s*(no new claims to deallocate, )?preemption:.*/, "")}`;
    if (/Insufficient|Too many|max volume count/.test(cause)) {
      return { cause, fix: "Add nodes, or lower web.resources.requests or web.replicas, and run `pulumi up`." };
    }
    return { cause, fix: /claim/i.test(cause) ? `See \`kubectl -n ${namespace} describe pvc\`.` : describe };
  }

  for (const { name, state, lastState } of [...status.initContainerStatuses, ...status.containerStatuses]) {
    const reason = state.waiting?.reason ?? "";
    if (/Image/.test(reason)) {
      const key = IMAGE_KEYS.get(name) ?? `the image of the container ${name}`;
      const cause = `${reason}: ${state.waiting?.message ?? name}`;
      return { cause, fix: `Fix ${key}, and run \`pulumi up --refresh\`.`, needsEdit: true };
    }
    const ended = state.terminated ?? (reason === "CrashLoopBackOff" ? lastState.terminated : undefined);
    if (ended?.exitCode) {
      const cause = `${name} exits with ${ended.exitCode}: ${lastLineOf(ended.message) || ended.reason}`;
      const logs = `\`kubectl -n ${namespace} logs ${metadata.name} -c ${name}\``;
      return { cause, fix: `Fix or revert the edit, and run \`pulumi up --refresh\`. See ${logs}.`, needsEdit: true };
    }
    if (name === "publish" && state.running) {
      const log = await kubernetes.log(namespace, metadata.name, name).catch(() => "");
      return { cause: lastLineOf(log) || "it is publishing the site", fix: "If that lasts, run `pulumi up`." };
    }
  }
  const events = await lastWarningEvent(kubernetes, pod);
  return { cause: `it is ${status.phase === "Running" ? "not ready" : "starting"}${events}`, fix: describe };
}
