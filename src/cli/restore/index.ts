// `restore`: one pod at a time, it makes the new volume, tries it out, and only then swaps it for the old one.
import { messageOf } from "../../runtime/values";
import { podName } from "../../site/names";
import { noteOrWarn } from "../backups/take";
import { openStack } from "../stack";
import { commandLine, confirm, waitUntil } from "../terminal";
import { Journal, type Move, type Request, type Restore } from "./journal";
import { describePlan, planMoves } from "./plan";
import { openSite, type Site } from "./site";
import { discardStaged, stage } from "./staging";
import { swap, whyNotReady, whyNotSwap } from "./swap";
import { isReleaseAtHand } from "./trial";

interface Options extends Request {
  readonly yes?: boolean;
}

export async function restore(name: string, options: Options): Promise<void> {
  const site = await openSite(await openStack(name));
  const journal = new Journal(site.workload);
  const current = await agreeOnRestore(site, journal, options);
  if (!current) return;

  // So that the volumes which are about to be replaced can be found again.
  await noteOrWarn(site.stack);
  await journal.write(current);
  try {
    for (const move of current.moves.filter(({ isDone }) => !isDone)) {
      await carryOut(site, move, () => journal.write(current));
    }
  } catch (failure) {
    const isUntouched = current.moves.every(({ replacement }) => !replacement);
    const outcome = isUntouched ? "No pod has changed." : "No volume is lost. Run the same command again to go on.";
    // If the cluster is out of reach, the next run cleans up.
    await cleanUp(site, journal, current).catch(() => undefined);
    throw new Error(`${messageOf(failure)}\n${outcome}`);
  }
  await journal.close();
  for (const line of await closingWords(site, current)) console.log(line);
}

/** Undefined if there is nothing to do. */
async function agreeOnRestore(site: Site, journal: Journal, options: Options): Promise<Restore | undefined> {
  const request = { pod: options.pod, from: options.from };
  const earlier = await journal.read();
  if (earlier && earlier.request.pod === request.pod && earlier.request.from === request.from) {
    await confirm(["This goes on with a restore that was cut short:", ...describePlan(site, earlier.moves)], options);
    return earlier;
  }
  if (earlier) await giveUp(site, journal, earlier, options);

  const { moves, skipped } = await planMoves(site, request);
  if (moves.length === 0) return void console.log(skipped.join("\n"));
  await confirm([`The restore of ${site.stack.name}:`, ...describePlan(site, moves), ...skipped], options);
  // A restore that was killed as it cleaned up, or whose namespace was deleted, may have left objects of the same names.
  await discardStaged(site);
  return { request, moves };
}

async function carryOut(site: Site, move: Move, save: () => Promise<void>): Promise<void> {
  const { ordinal } = move;
  const pod = podName(site.workload, ordinal);
  if (!move.replacement) {
    console.log(`${pod}: preparing the new volume.`);
    const replacement = await stage(site, move);
    await waitUntil(site.seconds, () => whyNotSwap(site, ordinal));
    move.replacement = replacement;
    await save();
  }
  const canStart = ordinal < site.statefulSet.spec.replicas && (await isReleaseAtHand(site));

  console.log(`${pod}: swapping the volumes.`);
  await swap(site, ordinal, move.replacement);
  await noteOrWarn(site.stack);
  if (canStart) {
    console.log(`${pod}: waiting until it is ready.`);
    await waitUntil(site.seconds, () => whyNotReady(site, ordinal));
  }
  move.isDone = true;
  await save();
  console.log(`${pod}: restored.`);
}

const halfwayIn = ({ moves }: Restore): Move | undefined =>
  moves.find(({ replacement, isDone }) => replacement && !isDone);

/** After a failure, nothing that is of no more use stays billed. */
async function cleanUp(site: Site, journal: Journal, current: Restore): Promise<void> {
  if (halfwayIn(current)) return;
  await discardStaged(site);
  if (!current.moves.some(({ isDone }) => isDone)) await journal.close();
}

async function giveUp(site: Site, journal: Journal, earlier: Restore, options: Options): Promise<void> {
  const halfway = halfwayIn(earlier);
  const plan = [
    "Another restore was cut short, and must be closed first. The pods that it has not reached stay as they are.",
  ];
  if (halfway) plan.push(`${podName(site.workload, halfway.ordinal)} is halfway, and gets its new volume.`);
  await confirm(plan, options);

  if (halfway?.replacement) await swap(site, halfway.ordinal, halfway.replacement);
  await discardStaged(site);
  await journal.close();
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
