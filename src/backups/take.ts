// `backup`: runs the CronJob's own job now, and follows its log.
import { CONFLICT, ifFound, ignoring, NOT_FOUND } from "../clients/errors";
import { CRON_JOB, hasCondition, JOB, POD, type ItemOf } from "../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { runSteps } from "../clients/steps";
import { commandLine } from "../common/wording";
import { asDeployed, type DeployedStack, type Stack } from "../deployed/stack";
import { BACKUP, JOB_MINUTES } from "./names";
import { claimsOf, tagVolumesOrWarn } from "./volumes";

type Job = ItemOf<typeof JOB>;

/** The name is fixed, so that a second run follows the first one's job, and starts no other beside it. */
const JOB_NAME = `${BACKUP}-now`;
const NOT_STARTED = 400;

const hasEnded = (job: Job): boolean => hasCondition(job, "Complete") || hasCondition(job, "Failed");

export async function takeBackup(anyStack: Stack): Promise<void> {
  const stack = asDeployed(anyStack);
  const { name, statefulSet, kubernetes, terminal } = stack;
  const cronJob = await ifFound(kubernetes.objects(CRON_JOB, statefulSet.namespace).read(BACKUP));
  if (!cronJob) throw new Error(`Backups are off in ${name}. Set web.backups to true, and run \`pulumi up\` first.`);
  if (!(await claimsOf(statefulSet)).some(({ status }) => status.phase === "Bound")) {
    throw new Error(`The site of ${name} has no volume to back up.`);
  }
  await tagVolumesOrWarn(stack);

  const jobs = kubernetes.objects(JOB, statefulSet.namespace);
  const remove = (job: Job): Promise<void> => ignoring([NOT_FOUND, CONFLICT], jobs.delete(JOB_NAME, job.metadata.uid));
  const earlier = await ifFound(jobs.read(JOB_NAME));
  if (earlier && hasEnded(earlier)) await remove(earlier);
  else if (earlier) terminal.log("A backup is under way already. Following that one.");
  const { metadata, spec } = cronJob.spec.jobTemplate;
  await ignoring([CONFLICT], jobs.create(JOB_NAME, { metadata, spec: { ...spec, ttlSecondsAfterFinished: 3600 } }));

  const job = await follow(stack);
  if (hasCondition(job, "Failed")) {
    throw new Error("The backup has failed. Nothing is pruned after a failure.");
  }
  await remove(job);
  terminal.log(`The backup is ready. To list all: ${commandLine("backups", name)}`);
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
