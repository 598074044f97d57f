// `restore`: one pod at a time, it makes the new volume, tries it out, and only then swaps it for the old one.
import { messageOf } from "../../runtime/values";
import { podName } from "../../site/names";
import { noteOrWarn } from "../backups/take";
import { openStack } from "../stack";
import { commandLine, waitUntil } from "../terminal";
import { agreeOnRestore, type Options } from "./agreement";
import { halfwayIn, TAKEN_OVER, type Move, type Restore } from "./journal";
import { openSite, type Site } from "./site";
import { discardStaged, stage } from "./staging";
import { isStillOpen, swap, whyNotReady, whyNotSwap } from "./swap";
import { isReleaseAtHand } from "./trial";

export async function restore(name: string, options: Options): Promise<void> {
  const site = await openSite(await openStack(name));
  const { journal } = site;
  const current = await agreeOnRestore(site, options);
  if (!current) return;

  // So that the volumes which are about to be replaced can be found again.
  await noteOrWarn(site.stack);
  await journal.open(current);
  try {
    for (const move of current.moves.filter(({ isDone }) => !isDone)) {
      await carryOut(site, move, () => journal.save(current));
    }
  } catch (failure) {
    // If another run has taken over, what is staged is that one's. If the cluster is out of reach, the next run cleans up.
    if (await journal.isTakenOver().catch(() => false)) throw new Error(TAKEN_OVER);
    await cleanUp(site, current).catch(() => undefined);
    const isUntouched = current.moves.every(({ replacement }) => !replacement);
    const outcome = isUntouched
      ? "This restore has changed no pod."
      : "No volume is lost. Run the same command again to go on.";
    throw new Error(`${messageOf(failure)}\n${outcome}`);
  }
  await journal.close();
  for (const line of await closingWords(site, current)) console.log(line);
}

async function carryOut(site: Site, move: Move, save: () => Promise<void>): Promise<void> {
  const { ordinal } = move;
  const pod = podName(site.workload, ordinal);
  if (move.replacement && !(await isStillOpen(site, { ...move, replacement: move.replacement }))) {
    console.log(`${pod}: someone has deleted its new volume or its claim, so it starts over.`);
    move.replacement = undefined;
    await discardStaged(site);
  }
  console.log(`${pod}: preparing the new volume.`);
  const replacement = move.replacement ?? (await stage(site, move));
  await waitUntil(site.seconds, () => whyNotSwap(site, move));
  move.replacement = replacement;
  await save();
  const canStart = ordinal < site.statefulSet.spec.replicas && (await isReleaseAtHand(site));

  console.log(`${pod}: swapping the volumes.`);
  await swap(site, { ...move, replacement });
  await noteOrWarn(site.stack);
  if (canStart) {
    console.log(`${pod}: waiting until it is ready.`);
    await waitUntil(site.seconds, () => whyNotReady(site, ordinal));
  }
  move.isDone = true;
  await save();
  console.log(`${pod}: restored.`);
}

/** After a failure, nothing that is of no more use stays billed. */
async function cleanUp(site: Site, current: Restore): Promise<void> {
  if (halfwayIn(current)) return;
  await discardStaged(site);
  if (!current.moves.some(({ isDone }) => isDone)) await site.journal.close();
}

async function closingWords(site: Site, { moves }: Restore): Promise<string[]> {
  const lines = ["", "The restore is done."];
  const undo = moves.flatMap(({ ordinal, oldVolumeId }) =>
    oldVolumeId ? `  ${commandLine("restore", site.stack.name, "--pod", ordinal, "--from", oldVolumeId)}` : [],
  );
  if (undo.length > 0) {
    lines.push(
      "To undo it:",
      ...undo,
      "Those volumes are billed until you delete them: doctl compute volume delete ID",
    );
  }
  if (site.statefulSet.spec.replicas > 0 && !(await isReleaseAtHand(site))) {
    lines.push("No pod serves today's release of web.content yet. If they wait for it, run `pulumi up` to send it.");
  }
  return lines;
}
