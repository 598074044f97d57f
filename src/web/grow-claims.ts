import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../clients/kubernetes/stateful-set";
import type { WebConfig } from "../config/schema";
import type { Web } from ".";
import type { Desired } from "./desired";

/** Pulumi grows the claims only after the rollout. A pod that needs the room for an image's files would hold that up. */
export async function growClaims(
  connection: Connection,
  { content, storage }: WebConfig,
  desired: Desired,
  web: Web,
): Promise<void> {
  const statefulSet = content?.image && (await desired.isApplied) && (await connection);
  if (!statefulSet) return;
  while (!(await Promise.race([web.rollout.then(() => true), sleep(1000, false, { ref: false })]))) {
    // A failure is tried again in the next round, and the rollout's own time limit ends the loop.
    const starting = (await statefulSet.pods().catch(() => [])).filter(({ isServing }) => !isServing);
    await Promise.allSettled(starting.map((pod) => statefulSet.growClaim(pod, storage)));
  }
}
