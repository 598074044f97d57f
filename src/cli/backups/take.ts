// `backup`: runs the CronJob's own job now, and follows its log.
import { BACKUP, JOB_MINUTES } from "../../backups/names";
import { claimsOf, noteVolumes, notNoted } from "../../backups/volumes";
import { hasCondition, POD, type ItemOf } from "../../runtime/kubernetes-kinds";
import { messageOf } from "../../runtime/values";
import type { Workload } from "../../site/workload";
import { complaintAbout, CRON_JOB, JOB } from "../kinds";
import { openStack, workloadOf, type Stack } from "../stack";
import { commandLine, waitUntil } from "../terminal";

/** The name is fixed, so that a second run follows the first one's job, and starts no other beside it. */
const JOB_NAME = `${BACKUP}-now`;

const hasEnded = (job: ItemOf<typeof JOB>): boolean => hasCondition(job, "Complete") || hasCondition(job, "Failed");

export async function takeBackup(name: string): Promise<void> {
  const stack = await openStack(name);
  const workload = workloadOf(stack);
  const { kubernetes, namespace } = workload;
  const cronJob = await kubernetes.objects(CRON_JOB, namespace).get(BACKUP);
  if (!cronJob) throw new Error(`Backups are off in ${name}. Set web.backups to true, and run \`pulumi up\` first.`);
  if (!(await claimsOf(workload)).some(({ status }) => status.phase === "Bound")) {
    throw new Error(`The site of ${name} has no volume to back up.`);
  }
  await noteOrWarn(stack);

  const jobs = kubernetes.objects(JOB, namespace);
  const earlier = await jobs.get(JOB_NAME);
  if (earlier && hasEnded(earlier)) await jobs.delete(JOB_NAME, earlier.metadata.uid);
  else if (earlier) console.log("A backup is under way already. Following that one.");
  const { metadata, spec } = cronJob.spec.jobTemplate;
  await jobs.create({ metadata: { ...metadata, name: JOB_NAME }, spec: { ...spec, ttlSecondsAfterFinished: 3600 } });

  const job = await follow(workload);
  if (hasCondition(job, "Failed")) {
    throw new Error("The backup has failed. A volume that it failed for keeps all its earlier backups.");
  }
  await jobs.delete(JOB_NAME, job.metadata.uid);
  console.log(`The backup is ready. To list all: ${commandLine("backups", name)}`);
}

async function follow({ kubernetes, namespace }: Workload): Promise<ItemOf<typeof JOB>> {
  const shown = new Set<string>();
  async function currentJob(): Promise<ItemOf<typeof JOB>> {
    const job = await kubernetes.objects(JOB, namespace).get(JOB_NAME);
    if (!job) throw new Error("Someone has deleted the backup's job.");
    return job;
  }

  await waitUntil((JOB_MINUTES + 1) * 60, async () => {
    const job = await currentJob();
    const pod = (await podsOf(job, { kubernetes, namespace })).at(-1);
    const log = pod && pod.status.phase !== "Pending" ? await kubernetes.logOf(namespace, pod.metadata.name) : "";
    for (const line of log.split("\n").slice(0, -1)) {
      if (!shown.has(line)) console.log(line);
      shown.add(line);
    }
    if (hasEnded(job)) return undefined;
    return log
      ? "not every snapshot is ready"
      : `the job has not started${await complaintAbout(kubernetes, pod ?? job)}`;
  });
  return currentJob();
}

export function podsOf(
  job: ItemOf<typeof JOB>,
  { kubernetes, namespace }: Pick<Workload, "kubernetes" | "namespace">,
): Promise<ItemOf<typeof POD>[]> {
  return kubernetes.objects(POD, namespace).list({ "batch.kubernetes.io/controller-uid": job.metadata.uid });
}

/** The ledger matters only once the cluster is lost, so a failure to write it stops nothing. */
export async function noteOrWarn(stack: Stack): Promise<void> {
  await noteVolumes(workloadOf(stack), stack.cloud, stack.owner).catch((failure: unknown) =>
    console.error(`Warning: ${notNoted(messageOf(failure))}`),
  );
}
