// `pulumi up` watches the pods during a rollout, and checks the site after it. Some versions of the Kubernetes provider
// report success before a rollout has begun, and none looks at the pods in a run without a rollout.
import { isMatch } from "lodash";
import { clients } from "../../clients";
import type { Connection, StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import { repeatUntil } from "../../clients/steps";
import { asWarning, warning } from "../../common/findings";
import { seconds } from "../../common/quantities";
import { messageOf } from "../../common/values";
import type { PlanContext } from "../feature";
import { podProblems, readHealth, unfinishedRollout, whyDown, type Health } from "./read";

interface Rollout {
  readonly connection: Connection;
  /** The annotations that identify this run's pod template. */
  readonly hashes: Record<string, string>;
  /** This promise resolves when Pulumi has finished with the StatefulSet, to true if Pulumi succeeded. */
  readonly end: Promise<boolean>;
}

const POLL_MILLISECONDS = 3000;
/** How long a run with no rollout waits for a site that is down, since a new node or release may bring it back. */
const RECOVERY_SECONDS = 60;

/** Warns at once when a new pod cannot start. Some provider versions only report a timeout, ten minutes later. */
export async function watchRollout({ connection, hashes, end }: Rollout): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet) return;
  const told = new Set<string>();
  await repeatUntil(end, POLL_MILLISECONDS, async () => {
    const health = await readHealth(statefulSet).catch(() => undefined);
    // A failing pod with the old template is not reported, because this run may be the one that repairs it.
    const pods = (health?.pods ?? []).filter(
      ({ pod, down }) => down?.needsEdit && !told.has(down.fix) && pod && isMatch(pod.annotations, hashes),
    );
    if (!health?.annotations) return;
    for (const { down } of pods) told.add(down?.fix ?? "");
    warnOrThrow(podProblems({ ...health, pods }).map((problem) => asWarning({ ...problem, code: "pod-down" })));
  });
}

/** Fails the run if its own rollout does not finish or the site is left down. Other problems are only warnings. */
export async function checkSiteAfterRollout({ connection, hashes, end }: Rollout, plan: PlanContext): Promise<void> {
  const { config, surviving: before } = plan;
  const statefulSet = await connection;
  if (!statefulSet || !(await end)) return;
  const { replicas, timeout } = config.web;
  const isEdited = !isMatch(before.pods?.annotations ?? {}, hashes) || replicas > (before.web?.settings.replicas ?? 0);
  // Tells whether this run started a rollout. It has not if --target skipped the StatefulSet.
  const isOwnRollout = (health: Health): boolean =>
    isEdited && health.pods.length === replicas && isMatch(health.annotations ?? {}, hashes);

  let health: Health;
  try {
    health = await readWhenSettled(statefulSet, (seen) => {
      if (!isOwnRollout(seen)) {
        return seen.annotations && whyDown(seen) ? Math.min(RECOVERY_SECONDS, seconds(timeout)) : 0;
      }
      return seen.pods.some(({ down, isOutdated }) => down || isOutdated) ? seconds(timeout) : 0;
    });
  } catch (failure) {
    const text = `cannot tell whether the site is up. ${messageOf(failure)}`;
    return warnOrThrow([warning("cluster-unreachable", "web", text)]);
  }
  // Pulumi's runtime mocks have no cluster, so a missing StatefulSet is expected in a first run.
  if (!health.annotations && !before.web?.settings.name) return;

  const problems = [...podProblems(health), ...unfinishedRollout(health)];
  warnOrThrow(isOwnRollout(health) || whyDown(health) ? problems : problems.map(asWarning));
}

/** Polls the pods' health, and returns it once the time waited reaches `secondsFor(health)`, which may be 0. */
async function readWhenSettled(client: StatefulSetClient, secondsFor: (health: Health) => number): Promise<Health> {
  const { clock } = clients();
  const started = clock.now();
  for (let poll = 1; ; poll++) {
    const health = await readHealth(client);
    if (clock.now() - started >= secondsFor(health) * 1000) return health;
    await clock.sleep(Math.min(250 * poll, 2000));
  }
}
