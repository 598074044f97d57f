// The cluster as a restore's next step sees it.
import { ifFound } from "../../clients/errors";
import * as kinds from "../../clients/kubernetes/kinds";
import type { ItemOf, Named } from "../../clients/kubernetes/kinds";
import { runSteps, type Step } from "../../clients/steps";
import { markOf, readLive } from "../../releases/live";
import type { RestoreContext } from "./context";

export interface Observed {
  readonly pods: readonly ItemOf<typeof kinds.POD>[];
  readonly claims: readonly ItemOf<typeof kinds.VOLUME_CLAIM>[];
  readonly persistentVolumes: readonly ItemOf<typeof kinds.PERSISTENT_VOLUME>[];
  readonly snapshots: readonly ItemOf<typeof kinds.SNAPSHOT>[];
  readonly contents: readonly ItemOf<typeof kinds.SNAPSHOT_CONTENT>[];
  readonly networkPolicies: readonly Named[];
  /** Changes with each step of a release or a rollback. */
  readonly releaseMark: string;
}

export const named = <Item extends Named>(items: readonly Item[], name: string | undefined): Item | undefined =>
  items.find(({ metadata }) => metadata.name === name);

export async function observe({ kubernetes, statefulSet }: RestoreContext): Promise<Observed> {
  const { namespace } = statefulSet;
  const [live, pods, persistentVolumes, networkPolicies, snapshots = [], contents = []] = await Promise.all([
    readLive(statefulSet),
    kubernetes.objects(kinds.POD, namespace).list(),
    kubernetes.objects(kinds.PERSISTENT_VOLUME).list(),
    kubernetes.objects(kinds.NETWORK_POLICY, namespace).list(),
    ifFound(kubernetes.objects(kinds.SNAPSHOT, namespace).list()),
    ifFound(kubernetes.objects(kinds.SNAPSHOT_CONTENT).list()),
  ]);
  // Last, so that a claim which a pod or a volume names is in the list unless it is gone.
  const claims = await kubernetes.objects(kinds.VOLUME_CLAIM, namespace).list();
  return {
    pods,
    claims,
    persistentVolumes,
    snapshots,
    contents,
    networkPolicies,
    releaseMark: live ? markOf(live) : "",
  };
}

/** Takes steps until there is none, or another run takes the Lease. Gives what it observed last. */
export async function advance(
  context: RestoreContext,
  nextStep: (seen: Observed) => Step | undefined,
): Promise<Observed> {
  let seen!: Observed;
  await runSteps(context, context.seconds, async () => {
    seen = await observe(context);
    await context.lease.check();
    return nextStep(seen);
  });
  return seen;
}
