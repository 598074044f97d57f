// `up` ends by looking at the site. Some providers report success before a rollout has begun, and none looks without one.
import * as pulumi from "@pulumi/pulumi";
import { isMatch } from "lodash";
import { clients } from "../clients";
import type { Connection, StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { cloudOf } from "../cluster/account";
import { warning, type Finding } from "../common/findings";
import { seconds } from "../common/quantities";
import { messageOf } from "../common/values";
import type { Config } from "../config";
import type { Deployed } from "../deployed";
import type { Web } from "../web";
import { overdueBackups } from "./overdue-backups";
import { podProblems, readHealth, unfinishedRestore, unfinishedRollout, whyDown, type Health } from "./read";

/** For a site that is down in a run which changes no pod. That run may have given the pods a node, or their release. */
const RECOVERY_SECONDS = 60;

const asWarning = (finding: Finding): Finding => ({ ...finding, level: "warning" });

/** Fails a run whose own rollout does not finish, and any run that leaves the site down. The rest are warnings. */
export async function checkSiteAfterRollout(
  connection: Connection,
  config: Config,
  before: Deployed,
  web: Web,
): Promise<void> {
  const statefulSet = await connection;
  if (!statefulSet || !(await web.rollout)) return;
  const { replicas, timeout } = config.web;
  const isEdited =
    !isMatch(before.published?.annotations ?? {}, web.templateHashes) ||
    replicas > (before.web?.settings.replicas ?? 0);
  // With --target, the run may have left the StatefulSet out.
  const isOwnRollout = (health: Health): boolean =>
    isEdited && health.pods.length === replicas && isMatch(health.annotations ?? {}, web.templateHashes);

  let health: Health;
  try {
    health = await readWhenSettled(statefulSet, (seen) => {
      if (!isOwnRollout(seen)) {
        return seen.annotations && whyDown(seen) ? Math.min(RECOVERY_SECONDS, seconds(timeout)) : 0;
      }
      return seen.pods.some(({ down, isOutdated }) => down || isOutdated) ? seconds(timeout) : 0;
    });
  } catch (failure) {
    return warnOrThrow([
      warning("cluster-unreachable", "web", `cannot tell whether the site is up. ${messageOf(failure)}`),
    ]);
  }
  // Pulumi's mocks have no cluster behind them.
  if (!health.annotations && !before.web?.settings.name) return;

  const problems = [...podProblems(health), ...unfinishedRollout(health)];
  const stack = { statefulSet, cloud: await cloudOf(config), clock: clients().clock };
  const overdue = config.web.backups ? await overdueBackups(stack).catch(() => []) : [];
  warnOrThrow([
    ...[...unfinishedRestore(health, pulumi.getStack()), ...overdue].map(asWarning),
    ...(isOwnRollout(health) || whyDown(health) ? problems : problems.map(asWarning)),
  ]);
}

/** `secondsFor` says how long the reading is worth waiting out. */
async function readWhenSettled(
  statefulSet: StatefulSetClient,
  secondsFor: (health: Health) => number,
): Promise<Health> {
  const { clock } = clients();
  const started = clock.now();
  for (let poll = 1; ; poll++) {
    const health = await readHealth(statefulSet);
    if (clock.now() - started >= secondsFor(health) * 1000) return health;
    await clock.sleep(Math.min(250 * poll, 2000));
  }
}
