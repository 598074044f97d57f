// What the user agrees to: a new restore, or the rest of one that was cut short.
import isEqual from "lodash/isEqual";
import { claimsOf, listVolumes } from "../../backups/volumes";
import { podName } from "../../site/names";
import { noteOrWarn } from "../backups/take";
import { ageOf, confirm, waitUntil } from "../terminal";
import { halfwayIn, type Halfway, type Request, type Restore } from "./journal";
import { describePlan, planMoves } from "./plan";
import type { Site } from "./site";
import { discardStaged } from "./staging";
import { callOff, canCallOff, isStillOpen, swap } from "./swap";

export interface Options extends Request {
  readonly yes?: boolean;
}

interface Proposal {
  readonly restore: Restore;
  readonly plan: string[];
  readonly hasWork: boolean;
}

/** After this long, the same command means a new incident, which must not get the backups of the last one. */
const HOURS_TO_RESUME = 24;

/** Undefined if there is nothing to do. */
export async function agreeOnRestore(site: Site, options: Options): Promise<Restore | undefined> {
  const request = { pod: options.pod, from: options.from };
  const hasSwapped = await finishCutSwap(site, request, options);
  for (;;) {
    const before = await progressOf(site);
    const { earlier } = before;
    const isResumed = earlier && isResumedBy(request, earlier);
    const { restore, plan, hasWork } = await (isResumed
      ? proposeToResume(site, earlier)
      : proposeToStart(site, request, earlier));
    if (!hasWork) return void console.log(plan.join("\n"));

    await confirm(plan, options, hasSwapped ? "Nothing else has changed." : undefined);
    if (isEqual(await progressOf(site), before)) {
      if (!isResumed) await clearAway(site, earlier);
      return restore;
    }
    console.log("The volumes have changed meanwhile, so here is a new plan.");
  }
}

/** What a plan rests on, and another restore can change while the question waits for its answer. */
async function progressOf({ journal, workload }: Site): Promise<{ earlier?: Restore; volumes: unknown[] }> {
  return { earlier: await journal.read(), volumes: (await claimsOf(workload)).map(({ spec }) => spec.volumeName) };
}

function isResumedBy({ pod, from }: Request, { request, startedAt }: Restore): boolean {
  return request.pod === pod && request.from === from && Date.now() - startedAt.getTime() < HOURS_TO_RESUME * 3_600_000;
}

async function proposeToResume(site: Site, earlier: Restore): Promise<Proposal> {
  const title = `This goes on with the restore that began ${ageOf(earlier.startedAt)} ago:`;
  return { restore: earlier, plan: [title, ...(await describePlan(site, earlier.moves))], hasWork: true };
}

async function proposeToStart(site: Site, request: Request, earlier: Restore | undefined): Promise<Proposal> {
  const { moves, notes } = await planMoves(site, request);
  const restore = { request, moves, startedAt: new Date() };
  if (moves.length === 0 && !earlier) return { restore, plan: notes, hasWork: false };

  const plan = [`The restore of ${site.stack.name}:`, ...(await describePlan(site, moves)), ...notes];
  if (earlier) {
    plan.push("Another restore is unfinished, and is closed first. The pods that it has not reached stay as they are.");
  }
  return { restore, plan, hasWork: true };
}

async function swapUnderWay(site: Site, earlier: Restore): Promise<Halfway | undefined> {
  const halfway = halfwayIn(earlier);
  return halfway && (await isStillOpen(site, halfway)) ? halfway : undefined;
}

/** If another restore has deleted a pod's claim, no plan holds until that pod has its new one. Tells if so. */
async function finishCutSwap(site: Site, request: Request, options: Options): Promise<boolean> {
  const earlier = await site.journal.read();
  if (!earlier || isResumedBy(request, earlier)) return false;
  const halfway = await swapUnderWay(site, earlier);
  if (!halfway || (await canCallOff(site, halfway))) return false;

  // A wrong argument must change nothing.
  await planMoves(site, request);
  const pod = podName(site.workload, halfway.ordinal);
  await confirm(
    [
      `Another restore is unfinished, and has gone too far with ${pod} to turn back.`,
      `${pod} restarts on that one's volume, if it has not yet. Then you see the plan of this restore.`,
    ],
    options,
  );
  await site.journal.open(earlier);
  await swap(site, halfway);
  await waitUntil(site.seconds, async () => {
    const old = (await listVolumes(site.stack.cloud)).find(({ id }) => id === halfway.oldVolumeId);
    return old?.droplet_ids?.length ? "the old volume is still attached" : undefined;
  });
  await noteOrWarn(site.stack);
  halfway.isDone = true;
  await site.journal.save(earlier);
  const kept = halfway.oldVolumeId ? ` Its earlier files stay on a retained volume (${halfway.oldVolumeId}).` : "";
  console.log(`${pod} has the other restore's volume now.${kept}\n`);
  return true;
}

async function clearAway(site: Site, earlier: Restore | undefined): Promise<void> {
  if (earlier) {
    await site.journal.open(earlier);
    const halfway = await swapUnderWay(site, earlier);
    if (halfway) await ((await canCallOff(site, halfway)) ? callOff(site, halfway) : swap(site, halfway));
  }
  // A restore whose namespace was deleted has left no journal, but may have left an object outside it.
  await discardStaged(site);
}
