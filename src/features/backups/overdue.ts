// Finds the pods whose newest ready backup is older than the schedule allows, and explains the cause.
import { maxBy } from "lodash";
import { FORBIDDEN, ifFound, ignoring } from "../../clients/errors";
import { lastWarningEvent } from "../../clients/kubernetes/api";
import { CRON_JOB, hasCondition, JOB, type ItemOf } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { error, type Finding } from "../../common/findings";
import { ageOf, inUtc } from "../../common/wording";
import { podName } from "../../core/names";
import type { DeployedStack } from "../../stack/open";
import { BACKUP, JOB_MINUTES } from "./names";
import { lastRunBefore } from "./schedule";
import {
  isBackupOf,
  listSnapshots,
  readBackupObjects,
  whyMissing,
  type BackupObject,
  type Snapshot,
} from "./snapshots";
import { podsOf } from "./take";

export async function overdueBackups(
  stack: Pick<DeployedStack, "statefulSet" | "cloud" | "clock">,
): Promise<Finding[]> {
  const { statefulSet, cloud, clock } = stack;
  const cronJob = await ifFound(statefulSet.kubernetes.objects(CRON_JOB, statefulSet.namespace).read(BACKUP));
  // A missing CronJob is not reported here, because `pulumi preview` already shows it.
  if (!cronJob) return [];
  const [claims, { objects }] = await Promise.all([statefulSet.claims(), readBackupObjects(statefulSet)]);
  // A VolumeSnapshot stays ready after its snapshot is deleted at DigitalOcean, so DigitalOcean's list is checked too.
  // The check is skipped if the API token may not list snapshots.
  const snapshots = await ignoring([FORBIDDEN], listSnapshots(cloud));
  const ids = snapshots?.map(({ id }) => id);
  const isGood = ({ isReady, id = "" }: BackupObject): boolean => isReady && (ids?.includes(id) ?? true);
  // `due` is the latest scheduled time whose Job must have ended by now. Each pod needs a backup at least that new.
  const due = lastRunBefore(cronJob.spec.schedule, new Date(clock.now() - JOB_MINUTES * 60_000));

  const findings: Finding[] = [];
  for (const claim of claims.filter(({ status }) => status.phase === "Bound")) {
    const { metadata, ordinal } = claim;
    const backups = objects.filter((object) => isBackupOf(claim, object));
    const newestGood = maxBy(backups.filter(isGood), "createdAt");
    const isTooNew = metadata.creationTimestamp > due || cronJob.metadata.creationTimestamp > due;
    // A claim or CronJob newer than `due` needs no backup yet, unless a backup is ready or is older than `due`.
    const awaitsItsFirst = isTooNew && !backups.some(({ isReady, createdAt }) => isReady || createdAt < due);
    if (newestGood ? newestGood.createdAt >= due : awaitsItsFirst) continue;

    const newest = maxBy(backups, "createdAt");
    const why =
      newest && newest !== newestGood
        ? whatIsWrongWith(newest, snapshots)
        : await whyNoneWasTaken(statefulSet, cronJob);
    const has = newestGood
      ? `its newest ready backup is ${ageOf(newestGood.createdAt, clock.now())} old`
      : "it has no ready backup";
    const text = `${has}, but one was due at ${inUtc(due)}. ${why}`;
    findings.push(error("backup-overdue", podName(statefulSet, ordinal), text));
  }
  return findings;
}

function whatIsWrongWith({ name, isReady, error }: BackupObject, snapshots: Snapshot[] = []): string {
  if (isReady) return `${name} ${whyMissing(snapshots)}.`;
  return error ? `${name} has failed: ${error.replace(/\s+/g, " ")}` : `${name} has not become ready.`;
}

async function whyNoneWasTaken(statefulSet: StatefulSetClient, cronJob: ItemOf<typeof CRON_JOB>): Promise<string> {
  if (cronJob.spec.suspend) return `Someone has suspended the CronJob ${BACKUP}.`;
  const { kubernetes, namespace } = statefulSet;
  const jobs = await kubernetes.objects(JOB, namespace).list({ "app.kubernetes.io/name": BACKUP });
  const job = maxBy(jobs, ({ metadata }) => metadata.creationTimestamp);
  if (!job || hasCondition(job, "Complete")) return `The CronJob ${BACKUP} has not run since then.`;

  const pod = (await podsOf(job, statefulSet)).at(-1);
  const lastLogLine = pod?.status.containerStatuses.at(0)?.state.terminated?.message?.trim().split("\n").at(-1);
  const details = lastLogLine ? ` (${lastLogLine})` : await lastWarningEvent(kubernetes, pod ?? job);
  return `The job ${job.metadata.name} ${hasCondition(job, "Failed") ? "has failed" : "has not ended"}${details}.`;
}
