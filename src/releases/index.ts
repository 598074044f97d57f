// What `up` does with a folder: before the rollout, if there is one, and during it.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { clients } from "../clients";
import { ifFound } from "../clients/errors";
import { NAMESPACE } from "../clients/kubernetes/kinds";
import type { Connection } from "../clients/kubernetes/stateful-set";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import { error, warning } from "../common/findings";
import { seconds } from "../common/quantities";
import { messageOf } from "../common/values";
import type { Folder } from "./folder";
import { commitOf } from "./git";
import { deleteLive, readLive } from "./live";
import { ReleaseLoop } from "./loop";
import { nextStep, nextStepForStartingPods, type Goal } from "./next-step";
import { notesOn } from "./notes";
import { releaseOf, type Release } from "./release";

export interface FolderPlan extends Pick<Goal, "mayLinger" | "predecessor" | "checksHome"> {
  readonly release: Release;
}

interface WebSettings {
  readonly replicas: number;
  readonly storage: string;
  readonly timeout: string;
}

interface Desired {
  readonly settings: string;
  /** False if this run has left the ConfigMap `desired` as it was, as --target does. */
  readonly isApplied: Promise<boolean>;
}

export interface Publishing {
  readonly loop: ReleaseLoop;
  readonly goal: Goal;
}

const KEY = "web.content";
const terminal = {
  log: (line: string): void => void pulumi.log.info(line),
  warn: (line: string): void => warnOrThrow([warning("upload-failed", KEY, line)]),
};

function asRefusal(failure: unknown): never {
  const text = `could not finish the release (${messageOf(failure)}). The site is whole, and the next \`pulumi up\` goes on.`;
  throw refusal(error("upload-failed", KEY, text));
}

export const readRelease = (folder: Folder | undefined): Promise<Release | undefined> =>
  releaseOf(folder).catch((failure: unknown) =>
    Promise.reject(refusal(error("content-refused", KEY, messageOf(failure)))),
  );

/** The rollout waits for this, so a failed upload leaves the old site served. Undefined if the run publishes no folder. */
export async function publishToRunningPods(
  connection: Connection,
  { replicas, storage, timeout }: WebSettings,
  { settings, isApplied }: Desired,
  plan?: FolderPlan,
): Promise<Publishing | undefined> {
  const statefulSet = plan && (await isApplied) && (await connection);
  // Pulumi's runtime mocks have no cluster behind them.
  if (!statefulSet || !(await ifFound(statefulSet.kubernetes.objects(NAMESPACE).read(statefulSet.namespace)))) return;

  const { clock } = clients();
  const { id, folder } = plan.release;
  const [createdAt, commit] = [new Date(clock.now()), commitOf(folder.root)];
  const release = { id, createdAt, commit, files: folder.files.length, bytes: folder.bytes, settings };
  const goal = { ...plan, release, isFolder: true, replicas, epoch: randomUUID().slice(0, 8) };
  const up = { release: plan.release, storage };
  const loop = new ReleaseLoop({ statefulSet, clock, terminal, seconds: seconds(timeout), up });

  const before = await readLive(statefulSet).catch(asRefusal);
  const { live, pods } = await loop.run((seen) => nextStep(goal, seen)).catch(asRefusal);
  warnOrThrow(live ? notesOn(live, pulumi.getStack()) : []);
  if (live?.to === id && (before?.to !== id || before.step !== "done")) {
    const serving = pods.filter(({ isReady, volume }) => isReady && volume?.current === id).map(({ name }) => name);
    const where = serving.length > 0 ? `It is live on ${serving.join(", ")}.` : "Each pod takes it as it starts.";
    terminal.log(`Published the release ${id}. ${where}`);
  }
  return { loop, goal };
}

/**
 * To a pod that cannot fetch the release from a peer: during the rollout, and then during `lookAtSite`.
 * Some providers end a rollout before its pods have started, and that look waits for them.
 */
export async function publishToStartingPods(
  publishing: Promise<Publishing | undefined>,
  rollout: Promise<boolean>,
  lookAtSite: () => Promise<void>,
): Promise<void> {
  const { loop, goal } = (await publishing) ?? {};
  if (!loop || !goal) return lookAtSite();
  const help = (): Promise<unknown> =>
    loop.run((seen) => nextStep(goal, seen) ?? nextStepForStartingPods(goal, seen)).catch(asRefusal);
  async function helpUntil(end: Promise<unknown>): Promise<void> {
    // The timer is unref'd, so that the process can exit if Pulumi never answers.
    while (!(await Promise.race([end.then(() => true), sleep(1000, false, { ref: false })]))) await help();
  }

  await helpUntil(rollout);
  if (!(await rollout)) return;
  await help();
  await helpUntil(lookAtSite());
}

/** Once the pods serve an image or the starter page, the record of the folder's releases describes nothing. */
export async function forgetReleases(
  connection: Connection,
  leavesFolder: boolean,
  rollout: Promise<boolean>,
): Promise<void> {
  const statefulSet = leavesFolder && (await rollout) && (await connection);
  if (statefulSet && !(await statefulSet.readSource())?.isFolder) await deleteLive(statefulSet);
}
