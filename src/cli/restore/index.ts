// `restore`: one pod at a time, it makes the new volume, tries it out, and only then swaps it for the old one.
import { messageOf } from "../../runtime/values";
import { podName } from "../../site/names";
import { noteOrWarn } from "../backups/take";
import { openStack } from "../stack";
import { ageOf, commandLine, confirm, waitUntil } from "../terminal";
import { Journal, type Move, type Request, type Restore } from "./journal";
import { describePlan, planMoves } from "./plan";
import { openSite, type Site } from "./site";
import { discardStaged, stage } from "./staging";
import { swap, whyNotReady, whyNotSwap } from "./swap";
import { isReleaseAtHand } from "./trial";

interface Options extends Request {
  readonly yes?: boolean;
}

/** After this long, the same command means a new incident, which must not get the backups of the last one. */
const HOURS_TO_RESUME = 24;

export async function restore(name: string, options: Options): Promise<void> {
  const site = await openSite(await openStack(name));
  const journal = new Journal(site.workload);
  const request = { pod: options.pod, from: options.from };
  const earlier = await journal.read();
  const current =
    earlier && isResumedBy(request, earlier)
      ? await agreeToResume(site, earlier, options)
      : await agreeToStart(site, journal, { request, earlier }, options);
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
    if (await journal.isTakenOver().catch(() => false)) {
      throw new Error("Another restore has taken over from this one.");
    }
    await cleanUp(site, journal, current).catch(() => undefined);
    const isUntouched = current.moves.every(({ replacement }) => !replacement);
    const outcome = isUntouched ? "No pod has changed." : "No volume is lost. Run the same command again to go on.";
    throw new Error(`${messageOf(failure)}\n${outcome}`);
  }
  await journal.close();
  for (const line of await closingWords(site, current)) console.log(line);
}

function isResumedBy({ pod, from }: Request, { request, startedAt }: Restore): boolean {
  return request.pod === pod && request.from === from && Date.now() - startedAt.getTime() < HOURS_TO_RESUME * 3_600_000;
}

async function agreeToResume(site: Site, earlier: Restore, options: Options): Promise<Restore> {
  const title = `This goes on with the restore that began ${ageOf(earlier.startedAt)} ago:`;
  await confirm([title, ...(await describePlan(site, earlier.moves))], options);
  return earlier;
}

/** Undefined if there is nothing to do. */
async function agreeToStart(
  site: Site,
  journal: Journal,
  { request, earlier }: { request: Request; earlier?: Restore },
  options: Options,
): Promise<Restore | undefined> {
  const { notes, ...planned } = await planMoves(site, request);
  let { moves } = planned;
  if (moves.length === 0 && !earlier) return void console.log(notes.join("\n"));

  const halfway = earlier && halfwayIn(earlier);
  const plan = [`The restore of ${site.stack.name}:`, ...(await describePlan(site, moves)), ...notes];
  if (earlier) {
    plan.push("Another restore is unfinished, and is closed first. The pods that it has not reached stay as they are.");
  }
  if (halfway) plan.push(`That one has ${podName(site.workload, halfway.ordinal)} halfway, and finishes its swap.`);
  await confirm(plan, options);

  if (earlier) await journal.open(earlier);
  if (halfway?.replacement && (await site.persistentVolumes.get(halfway.replacement))) {
    await waitUntil(site.seconds, () => whyNotSwap(site, halfway));
    await swap(site, halfway.ordinal, halfway.replacement);
    // That pod has another volume now.
    moves = (await planMoves(site, request)).moves;
  }
  // A restore whose namespace was deleted has left no journal, but may have left an object outside it.
  await discardStaged(site);
  return { request, moves, startedAt: new Date() };
}

async function carryOut(site: Site, move: Move, save: () => Promise<void>): Promise<void> {
  const { ordinal } = move;
  const pod = podName(site.workload, ordinal);
  if (move.replacement && !(await site.persistentVolumes.get(move.replacement))) {
    console.log(`${pod}: someone has deleted its new volume.`);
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
  await swap(site, ordinal, replacement);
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
