// `rollback`: makes a kept release live, by the same steps as a new one. It needs no folder, and sends no file.
import { isEqual, pick } from "lodash";
import { show } from "../../common/findings";
import { seconds } from "../../common/quantities";
import { messageOf } from "../../common/values";
import { commandLine, count, inUtc } from "../../common/wording";
import { settingsFor, type Stack } from "../../deployed/stack";
import { compare, describeCounts, listServed } from "../compare";
import { isRolledBack, type Live } from "../live";
import { ReleaseLoop } from "../loop";
import { nextStep, type Goal } from "../next-step";
import { openReleases, type Releases } from "./open";

export interface RollbackRequest {
  readonly to?: string;
  readonly acrossSettings?: boolean;
}

type Target = Releases["kept"][number];

const MOST_NAMES = 20;

export async function rollback(anyStack: Stack, request: RollbackRequest): Promise<void> {
  const releases = await openReleases(anyStack);
  const { stack, live, settings } = releases;
  const { name, terminal } = stack;
  const target = choose(releases, request.to);
  if (target.id === live.to && live.step === "done") return terminal.log(`The release ${target.id} is live already.`);
  const pods = await stack.statefulSet.pods();
  if (settings !== live.settings || pods.some((pod) => pod.isReady && pod.settings !== settings)) {
    throw new Error("A rollout of new settings is unfinished. Fix or revert that edit, and run `pulumi up` first.");
  }
  if (target.settings !== settings && !request.acrossSettings) {
    const risk = `The release ${target.id} came with other settings, and today's may not hide what those hid.`;
    const anyway = commandLine("rollback", name, "--to", target.id, "--across-settings");
    throw new Error(`${risk} Revert both in Git and run \`pulumi up\`, or serve it under today's: ${anyway}`);
  }
  await terminal.confirm(await describePlan(releases, target));

  const release = { ...target, settings: live.settings };
  const goal: Goal = {
    release,
    isFolder: false,
    mayLinger: true,
    checksHome: false,
    replicas: pods.length,
    epoch: live.epoch,
  };
  const loop = new ReleaseLoop({ ...stack, seconds: seconds(settingsFor(stack, "web.timeout").web.timeout) });
  const basisOf = (record?: Live): unknown => pick(record, "epoch", "to", "settings", "published");
  const after = await loop
    .run((seen) => {
      if ([live, { ...live, to: target.id }].some((one) => isEqual(basisOf(one), basisOf(seen.live)))) {
        return nextStep(goal, seen);
      }
      throw new Error("another release has gone out since the plan was shown");
    })
    .catch((failure: unknown) => {
      throw new Error(`The rollback has stopped: ${messageOf(failure)}.\nThe site is whole. Run the command again.`);
    });

  const serving = after.pods.filter(({ isReady, volume }) => isReady && volume?.current === target.id);
  if (serving.length === 0) throw new Error(`No pod is ready to serve it. To see why: ${commandLine("status", name)}`);
  terminal.log(`The release ${target.id} is live on ${serving.map((pod) => pod.name).join(", ")}.`);
  if (after.live && isRolledBack(after.live)) {
    const undo = commandLine("rollback", name, "--to", live.published);
    terminal.log(`It stays until \`pulumi up\` publishes a new folder. To undo it: ${undo}`);
  }
}

function choose({ stack, live, kept }: Releases, wanted?: string): Target {
  const seeList = `To list them: ${commandLine("releases", stack.name)}`;
  if (wanted !== undefined) {
    const matches = kept.filter(({ id }) => id.startsWith(wanted.trim().toLowerCase()));
    if (matches.length === 1) return matches[0];
    throw new Error(
      `${show(wanted)} is the id of ${matches.length > 1 ? "several" : "none"} of the kept releases. ${seeList}`,
    );
  }
  // A rollback that was cut short goes on, and does not go one further.
  const isResumed = live.step !== "done" && live.to !== live.published;
  const earlier = live.releases.slice(live.releases.findIndex(({ id }) => id === live.to) + (isResumed ? 0 : 1));
  const target = kept.find(({ id }) => earlier.some((one) => one.id === id && (!one.isWithdrawn || id === live.to)));
  if (!target) throw new Error(`The pods keep no release from before ${live.to}. ${seeList}`);
  return target;
}

async function describePlan({ stack, live }: Releases, { id, createdAt, commit, volume }: Target): Promise<string[]> {
  const [served, wanted] = await Promise.all([listServed(stack.statefulSet), volume.list(id)]);
  const changes = compare(served?.files ?? new Map(), wanted.files);
  const origin = `published ${inUtc(createdAt)}${commit ? ` from the commit ${commit.slice(0, 12)}` : ""}`;
  const lines = Object.entries(changes).flatMap(([what, paths]) => [
    ...paths.slice(0, MOST_NAMES).map((path) => `  ${what.padEnd(7)}  ${show(path)}`),
    ...(paths.length > MOST_NAMES ? [`  ${what.padEnd(7)}  ${count(paths.length - MOST_NAMES, "more file")}`] : []),
  ]);
  if (served?.state.current === id && live.step !== "done") {
    const further = "To go further back, run the command again afterwards.";
    return [`${stack.name} gives up the unfinished release ${live.published}, and keeps ${id}, ${origin}.`, further];
  }
  return [
    `${stack.name} goes from the release ${served?.state.current ?? live.to} to ${id}, ${origin}.`,
    `That ${describeCounts(changes)}, and restarts no pod.`,
    ...lines,
    ...(changes.removed.length > 0
      ? ["Removed scripts, styles and hashed files stay served until the next release, for open tabs."]
      : []),
  ];
}
