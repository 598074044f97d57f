// Shows the plan of a new restore, or of the rest of an interrupted restore, and asks the user to confirm it.
import { isEqual } from "lodash";
import { runSteps } from "../../../clients/steps";
import { ageOf } from "../../../common/wording";
import { podName } from "../../../core/names";
import { readBackupObjects } from "../snapshots";
import { listVolumes } from "../volumes";
import { advance, observe, type RestoreContext } from "./context";
import { swapIn, type Restore, type RestoreRequest } from "./journal";
import { checkRequest, describeRestore, planMoves } from "./plan";
import { discardStaged } from "./staging";
import { abortSwap, canAbort, canResume, recordSwap, swap } from "./swap";

/** An interrupted restore older than this is not resumed: the same command then probably means a new data loss. */
const HOURS_TO_RESUME = 24;

/** Returns the confirmed restore with the Lease held, or undefined if there is nothing to restore. */
export async function confirmRestore(context: RestoreContext, request: RestoreRequest): Promise<Restore | undefined> {
  const hasSwapped = await finishInterruptedSwap(context, request);
  for (;;) {
    const before = await basisOfPlan(context);
    const { earlier } = before;
    const isResumed = earlier && isResumedBy(context, request, earlier);
    const { restore, plan } = isResumed
      ? { restore: earlier, plan: await describeResumption(context, earlier) }
      : await proposeToStart(context, request, earlier);
    if (!restore) return void context.terminal.log(plan.join("\n"));

    await context.terminal.confirm(plan, hasSwapped ? "Nothing else has changed." : undefined);
    await context.lease.acquire(context.secondsPerStep, context.terminal);
    if (isEqual(await basisOfPlan(context), before)) {
      if (!isResumed) await closeEarlier(context, earlier);
      return restore;
    }
    await context.lease.release();
    context.terminal.log("The site or its backups have changed meanwhile, so here is a new plan.");
    context.statefulSetSpec = (await context.statefulSet.read())?.spec ?? context.statefulSetSpec;
  }
}

/** Reads the restore plan's inputs, to detect whether they change while the confirmation prompt is open. */
async function basisOfPlan(context: RestoreContext): Promise<{ earlier?: Restore; objects: unknown[] }> {
  const { journal, statefulSet } = context;
  const [earlier, live, claims, { objects }] = await Promise.all([
    journal.read(),
    statefulSet.read(),
    statefulSet.claims(),
    readBackupObjects(statefulSet),
  ]);
  const backups = objects.map(({ name, isReady }) => [name, isReady]);
  return { earlier, objects: [live?.spec, claims.map(({ spec }) => spec), backups] };
}

function isResumedBy({ clock }: RestoreContext, { pod, from }: RestoreRequest, earlier: Restore): boolean {
  const isRecent = clock.now() - earlier.startedAt.getTime() < HOURS_TO_RESUME * 3_600_000;
  return isRecent && earlier.request.pod === pod && earlier.request.from === from;
}

async function describeResumption(context: RestoreContext, { startedAt, moves }: Restore): Promise<string[]> {
  const title = `This goes on with the restore that began ${ageOf(startedAt, context.clock.now())} ago:`;
  return [title, ...(await describeRestore(context, moves))];
}

async function proposeToStart(
  context: RestoreContext,
  request: RestoreRequest,
  earlier: Restore | undefined,
): Promise<{ restore?: Restore; plan: string[] }> {
  const { moves, notes } = await planMoves(context, request);
  const restore = { request, moves, startedAt: new Date(context.clock.now()) };
  if (moves.length === 0 && !earlier) return { plan: notes };

  const plan = [`The restore of ${context.name}:`, ...(await describeRestore(context, moves)), ...notes];
  if (earlier) {
    plan.push("Another restore is unfinished, and is closed first. The pods that it has not reached stay as they are.");
  }
  return { restore, plan };
}

/**
 * Finishes replacing a pod's volume if an interrupted restore has already deleted the pod's old claim, and so cannot be
 * undone. Returns true if a volume was replaced.
 */
async function finishInterruptedSwap(context: RestoreContext, request: RestoreRequest): Promise<boolean> {
  const { journal, terminal } = context;
  const earlier = await journal.read();
  if (!earlier || isResumedBy(context, request, earlier)) return false;
  const now = await observe(context);
  const move = swapIn(earlier);
  if (!move || !canResume(context, move, now) || canAbort(context, move, now)) return false;

  // The request is validated first, so that a wrong argument changes nothing.
  await checkRequest(context, request);
  const pod = podName(context.statefulSet, move.ordinal);
  await terminal.confirm([
    `Another restore is unfinished, and has gone too far with ${pod} to turn back.`,
    `${pod} restarts on the other restore's volume, unless it already has. Then you see the plan of this restore.`,
  ]);
  await context.lease.acquire(context.secondsPerStep, terminal);
  // The other restore may still have been running, and may have finished while this run waited for the Lease.
  if (!isEqual(await journal.read(), earlier)) return context.lease.release().then(() => false);
  await advance(context, (seen) => swap(context, move, seen));
  await runSteps(context, context.secondsPerStep, async () => {
    const old = (await listVolumes(context.cloud)).find(({ id }) => id === move.oldVolumeId);
    return old?.droplet_ids?.length ? { reason: "the old volume is still attached" } : undefined;
  });
  await recordSwap(context, move);
  move.isDone = true;
  await journal.save(earlier);
  await context.lease.release();
  const kept = move.oldVolumeId ? ` Its earlier files stay on a retained volume (${move.oldVolumeId}).` : "";
  terminal.log(`${pod} has the other restore's volume now.${kept}\n`);
  return true;
}

async function closeEarlier(context: RestoreContext, earlier: Restore | undefined): Promise<void> {
  if (earlier) {
    const now = await observe(context);
    const move = swapIn(earlier);
    if (move && canResume(context, move, now)) {
      const nextStep = canAbort(context, move, now) ? abortSwap : swap;
      await advance(context, (seen) => nextStep(context, move, seen));
    }
  }
  // Deleting the namespace erases a restore's progress but can leave its VolumeSnapshotContent, so always clean up.
  await advance(context, (seen) => discardStaged(context, seen));
}
