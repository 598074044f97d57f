// The `restore` command. For one pod at a time, it creates a new volume, tests it, and then swaps it for the old one.
import { LeaseLost } from "../../../clients/kubernetes/lease";
import { messageOf } from "../../../common/values";
import { commandLine } from "../../../common/wording";
import { podName } from "../../../core/names";
import type { Stack } from "../../../stack/open";
import { RESTORE } from "../names";
import { listVolumes, tagVolumesOrWarn } from "../volumes";
import { confirmRestore } from "./confirm";
import { advance, named, observe, openRestore, type RestoreContext, type SiteContent } from "./context";
import { swapIn, type Move, type Restore, type RestoreRequest } from "./journal";
import { discardStaged, stage } from "./staging";
import { abortSwap, canResume, isOutOfDate, recordSwap, swap, tagAsOurs, untilReady, untilSafeToSwap } from "./swap";
import { isReleaseAvailable } from "./trial";

export async function restore(stack: Stack, request: RestoreRequest, site: SiteContent): Promise<void> {
  const context = await openRestore(stack, site);
  try {
    const current = await confirmRestore(context, request);
    if (current) await carryOut(context, current);
  } finally {
    await context.lease.release();
  }
}

async function carryOut(context: RestoreContext, current: Restore): Promise<void> {
  const { journal, lease, terminal } = context;
  // The volumes are tagged before they are replaced, so that a later restore can find them.
  await tagVolumesOrWarn(context);
  await journal.save(current);
  try {
    for (const move of current.moves.filter(({ isDone }) => !isDone)) {
      await restorePod(context, move, () => lease.check().then(() => journal.save(current)));
    }
  } catch (failure) {
    // If another run has taken over the Lease, the temporary objects are now that run's, and must not be cleaned up.
    // Otherwise, a failed cleanup is ignored, because the next restore repeats it.
    if (failure instanceof LeaseLost) throw failure;
    await cleanUp(context, current).catch(() => undefined);
    const isUntouched = current.moves.every(({ replacement }) => !replacement);
    const outcome = isUntouched
      ? "This restore has changed no pod."
      : "No volume is lost. Run the same command again to go on.";
    throw new Error(`${messageOf(failure)}\n${outcome}`);
  }
  await journal.close();
  for (const line of await closingLines(context, current)) terminal.log(line);
}

async function restorePod(context: RestoreContext, move: Move, save: () => Promise<void>): Promise<void> {
  const { ordinal } = move;
  const say = (text: string): void => context.terminal.log(`${podName(context.statefulSet, ordinal)}: ${text}`);
  if (move.replacement && !canResume(context, { ...move, replacement: move.replacement }, await observe(context))) {
    say("someone has deleted its new volume or its claim, so this pod's restore starts over.");
    move.replacement = undefined;
    await advance(context, (seen) => discardStaged(context, seen));
  }
  if (move.replacement && isOutOfDate(context, move, await observe(context))) {
    say("a release has gone out since its new volume was made, so this pod's restore starts over.");
    const outOfDate = { ...move, replacement: move.replacement };
    await advance(context, (seen) => abortSwap(context, outOfDate, seen));
    move.replacement = undefined;
  }
  say("preparing the new volume.");
  const replacement = move.replacement ?? (await prepareVolume(context, move));
  const before = await advance(context, (seen) => untilSafeToSwap(context, move, seen));
  const canStart = ordinal < context.statefulSetSpec.replicas && isReleaseAvailable(context, before);
  await tagAsOurs(context, move);
  move.replacement = replacement;
  move.triedAt = before.releaseMark;
  await save();

  say("swapping the volumes.");
  await advance(context, (seen) => swap(context, { ...move, replacement }, seen));
  await recordSwap(context, { ...move, replacement });
  if (canStart) {
    say("waiting until it is ready.");
    await advance(context, (seen) => untilReady(context, ordinal, seen));
  }
  move.isDone = true;
  await save();
  say("restored.");
}

/** Creates and tests the pod's new volume under a temporary claim, and returns the name of its PersistentVolume. */
async function prepareVolume(context: RestoreContext, move: Move): Promise<string> {
  const { kind, id } = move.source;
  const retained = kind === "volume" ? (await listVolumes(context.cloud)).find((one) => one.id === id) : undefined;
  if (kind === "volume" && !retained) throw new Error(`The volume ${id} is gone.`);
  const last = await advance(context, (seen) => stage(context, move, seen, retained));
  const name = named(last.claims, RESTORE)?.spec.volumeName;
  if (!name) throw new Error("Someone has deleted the new volume's PersistentVolumeClaim.");
  return name;
}

/** Deletes a failed restore's temporary claim and any volume made for it, unless the pod is already switching to it. */
async function cleanUp(context: RestoreContext, current: Restore): Promise<void> {
  if (swapIn(current)) return;
  await advance(context, (seen) => discardStaged(context, seen));
  if (!current.moves.some(({ isDone }) => isDone)) await context.journal.close();
}

async function closingLines(context: RestoreContext, { moves }: Restore): Promise<string[]> {
  const lines = ["", "The restore is done."];
  const undo = moves.flatMap(({ ordinal, oldVolumeId }) =>
    oldVolumeId ? `  ${commandLine("restore", context.name, "--pod", ordinal, "--from", oldVolumeId)}` : [],
  );
  if (undo.length > 0) {
    const cost = "Each replaced volume is billed until you delete it: doctl compute volume delete ID";
    lines.push("To undo it:", ...undo, cost);
  }
  if (context.statefulSetSpec.replicas > 0 && !isReleaseAvailable(context, await observe(context))) {
    lines.push("No pod serves today's release of web.content yet. If they wait for it, run `pulumi up` to send it.");
  }
  return lines;
}
