// The `backup` command starts a Job from the backup CronJob's template, and follows its log.
import { uniq } from "lodash";
import { CONFLICT, ifFound, ignoring, NOT_FOUND } from "../../clients/errors";
import { CRON_JOB, hasCondition, JOB, POD, type ItemOf } from "../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { runSteps } from "../../clients/steps";
import { format } from "../../common/findings";
import { commandLine } from "../../common/wording";
import { podName } from "../../core/names";
import { readHealth } from "../../stack/health/read";
import { asDeployed, type DeployedStack, type Stack } from "../../stack/open";
import { BACKUP, JOB_MINUTES } from "./names";
import { unfinishedRestore } from "./restore/journal";
import { readBackupObjects } from "./snapshots";
import { tagVolumesOrWarn } from "./volumes";

type Job = ItemOf<typeof JOB>;

/** The Job's name is fixed, so that a second `backup` command follows the running Job instead of starting another. */
const JOB_NAME = `${BACKUP}-now`;
const NOT_STARTED = 400;

const hasEnded = (job: Job): boolean => hasCondition(job, "Complete") || hasCondition(job, "Failed");

export async function takeBackup(anyStack: Stack): Promise<void> {
  const stack = asDeployed(anyStack);
  const { name, statefulSet, kubernetes, terminal } = stack;
  const cronJob = await ifFound(kubernetes.objects(CRON_JOB, statefulSet.namespace).read(BACKUP));
  if (!cronJob) throw new Error(`Backups are off in ${name}. Set web.backups to true, and run \`pulumi up\` first.`);
  const health = await readHealth(statefulSet);
  // No backup is taken during an unfinished restore, because the restore may be replacing a pod's volume.
  for (const finding of await unfinishedRestore(statefulSet, name)) {
    throw new Error(`${format(finding)}\nNo backup was taken.`);
  }
  const claims = await statefulSet.claims();
  if (!claims.some(({ status }) => status.phase === "Bound")) {
    throw new Error(`The site of ${name} has no volume to back up.`);
  }
  await tagVolumesOrWarn(stack);

  const pods = uniq([...health.pods, ...claims].map(({ ordinal }) => podName(statefulSet, ordinal)));
  // Snapshots taken before this command may lack the current files, so they do not count as the new backup.
  const earlier = (await readBackupObjects(statefulSet)).objects.filter(({ id }) => id).map(({ name }) => name);
  const isOwn = await runJob(stack, cronJob);
  let missed = await withoutNewBackup(earlier, pods, statefulSet);
  if (missed.length > 0 && !isOwn) {
    terminal.log("That backup is from before this command. Taking another.");
    await runJob(stack, cronJob);
    missed = await withoutNewBackup(earlier, pods, statefulSet);
  }
  if (missed.length > 0) {
    throw new Error(`No backup was taken of ${missed.join(", ")}. To see why: ${commandLine("status", name)}`);
  }
  terminal.log(`The backup is ready. To list all: ${commandLine("backups", name)}`);
}

/** Starts the Job unless it is running, and follows it to its end. Returns true if this call started the Job. */
async function runJob(stack: DeployedStack, cronJob: ItemOf<typeof CRON_JOB>): Promise<boolean> {
  const jobs = stack.kubernetes.objects(JOB, stack.statefulSet.namespace);
  const remove = (job: Job): Promise<void> => ignoring([NOT_FOUND, CONFLICT], jobs.delete(JOB_NAME, job.metadata.uid));
  const earlier = await ifFound(jobs.read(JOB_NAME));
  if (earlier && hasEnded(earlier)) await remove(earlier);
  else if (earlier) stack.terminal.log("A backup is under way already. This command follows it.");
  const { metadata, spec } = cronJob.spec.jobTemplate;
  await ignoring([CONFLICT], jobs.create(JOB_NAME, { metadata, spec: { ...spec, ttlSecondsAfterFinished: 3600 } }));

  const job = await follow(stack);
  if (hasCondition(job, "Failed")) throw new Error("The backup has failed. Nothing is pruned after a failure.");
  await remove(job);
  return job.metadata.uid !== earlier?.metadata.uid;
}

/** Returns the pods that got no new backup. The job skips a pod whose PersistentVolumeClaim is not bound. */
async function withoutNewBackup(earlier: string[], pods: string[], statefulSet: StatefulSetClient): Promise<string[]> {
  const { objects } = await readBackupObjects(statefulSet);
  const taken = objects.filter(({ isReady, name }) => isReady && !earlier.includes(name));
  return pods.filter((pod) => !taken.some(({ ordinal }) => podName(statefulSet, ordinal) === pod));
}

async function follow(stack: DeployedStack): Promise<Job> {
  const { statefulSet, kubernetes, terminal } = stack;
  const shown = new Set<string>();
  async function currentJob(): Promise<Job> {
    const job = await ifFound(kubernetes.objects(JOB, statefulSet.namespace).read(JOB_NAME));
    if (!job) throw new Error("Someone has deleted the backup's job.");
    return job;
  }

  await runSteps(stack, (JOB_MINUTES + 1) * 60, async () => {
    const job = await currentJob();
    const pod = (await podsOf(job, statefulSet)).at(-1);
    const log =
      pod && (await ignoring([NOT_STARTED, NOT_FOUND], kubernetes.log(statefulSet.namespace, pod.metadata.name)));
    for (const line of log?.split("\n").slice(0, -1) ?? []) {
      if (!shown.has(line)) terminal.log(line);
      shown.add(line);
    }
    if (hasEnded(job)) return undefined;
    return log ? { reason: "not every snapshot is ready" } : { reason: "the job has not started", about: pod ?? job };
  });
  return currentJob();
}

export function podsOf(job: Job, { kubernetes, namespace }: StatefulSetClient): Promise<ItemOf<typeof POD>[]> {
  return kubernetes.objects(POD, namespace).list({ "batch.kubernetes.io/controller-uid": job.metadata.uid });
}
