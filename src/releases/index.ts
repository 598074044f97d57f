// The two moments at which `up` sends a folder to a pod.
import type { Connection } from "../clients/kubernetes/stateful-set";
import { Delivery, type DeliveryArgs } from "./delivery";
import type { Release } from "./release";

export { releaseOf } from "./release";

/** The rollout waits for this, so a failed upload leaves the old site served. */
export async function uploadToRunningPod(connection: Connection, args: DeliveryArgs, release?: Release): Promise<void> {
  const statefulSet = release && (await connection);
  if (statefulSet) await new Delivery(statefulSet, release, args).beforeRollout();
}

/** For as long as the rollout lasts, to a pod that cannot fetch the release from a peer. */
export async function uploadToStartingPods(
  connection: Connection,
  args: DeliveryArgs,
  { rolloutStart, rollout }: { rolloutStart: Promise<unknown>; rollout: Promise<boolean> },
  release?: Release,
): Promise<void> {
  await rolloutStart;
  const statefulSet = release && (await connection);
  if (statefulSet) await new Delivery(statefulSet, release, args).duringRollout(rollout);
}
