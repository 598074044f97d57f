// Some providers say of a pod that cannot start only that the rollout has timed out, ten minutes later. This says why, at once.
import { setTimeout as sleep } from "node:timers/promises";
import { isMatch } from "lodash";
import type { Connection } from "../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import type { Web } from "../web";
import { podProblems, readHealth } from "./read";

const POLL_MILLISECONDS = 3000;

export async function watchRollout(connection: Connection, { rollout, templateHashes }: Web): Promise<void> {
  const statefulSet = await connection;
  const told = new Set<string>();
  // The timer is unref'd, so that the process can exit if Pulumi never answers.
  while (
    statefulSet &&
    !(await Promise.race([rollout.then(() => true), sleep(POLL_MILLISECONDS, false, { ref: false })]))
  ) {
    const health = await readHealth(statefulSet).catch(() => undefined);
    // A pod with the template before may be the very one that this run repairs.
    const pods = (health?.pods ?? []).filter(
      ({ pod, down }) => down?.needsEdit && !told.has(down.fix) && pod && isMatch(pod.annotations, templateHashes),
    );
    if (!health?.annotations || pods.length === 0) continue;
    for (const { down } of pods) told.add(down?.fix ?? "");
    warnOrThrow(
      podProblems({ ...health, pods }).map((problem) => ({ ...problem, level: "warning", code: "pod-down" })),
    );
  }
}
