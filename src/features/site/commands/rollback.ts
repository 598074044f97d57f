// `rollback` serves an earlier release that is still on the volumes, by the same steps as a new one but with no upload.
import { isEqual, pick } from "lodash";
import { format, show, showSome } from "../../../common/findings";
import { seconds } from "../../../common/quantities";
import { commandLine, count, inUtc } from "../../../common/wording";
import { settingsFor, type Stack } from "../../../stack/open";
import { contentSourceOf } from "../read";
import { changedRules, compare, describeCounts, readServed } from "../releases/compare";
import { isRolledBack, rulesOf, type Live } from "../releases/live";
import { reasonOf, ReleaseLoop } from "../releases/loop";
import { nextStep, type ReleaseObservation } from "../releases/next-step";
import { describeLingering, howToAllow, isAllowed, unrepairedIn } from "../releases/notes";
import type { Goal } from "../releases/record";
import { listRules } from "../rules-files/source";
import { withheldAmong } from "../rules-files/withhold";
import { openReleases, type Releases } from "./open";

type RollbackTarget = Releases["kept"][number];

const MOST_LINES = 20;

export interface RollbackRequest {
  readonly to?: string;
  readonly acrossSettings?: boolean;
}

export async function rollback(anyStack: Stack, request: RollbackRequest): Promise<void> {
  const releases = await openReleases(anyStack);
  const { stack, live, settings, desired, kept } = releases;
  const { name, terminal } = stack;
  const wanted = request.to?.trim().toLowerCase();
  const served = kept.find(({ id }) => id === live.to);

  // The next two cases, an `up` that never went live and a release that no pod has, change no served file.
  // They only update the ConfigMap doks-nginx-live.
  if (served && live.step === "done" && wanted === undefined && desired && desired !== live.published) {
    await terminal.confirm(describeGivingUp(name, desired, served));
    return tell(releases, served, await moveTo(releases, served, desired));
  }
  const wantsLostRelease = wanted && live.published.startsWith(wanted) && !kept.some((one) => isNamed(one, wanted));
  if (served && isRolledBack(live) && wantsLostRelease) {
    const plan = `No pod has the release ${live.published}. ${name} ends its rollback, and keeps ${served.id} for now.`;
    await terminal.confirm([plan]);
    await moveTo(releases, served, served.id);
    return terminal.log("The rollback has ended. To publish your folder, run `pulumi up`.");
  }

  const target = choose(releases, wanted);
  if (target.id === live.to && live.step === "done") return terminal.log(`The release ${target.id} is live already.`);
  const pods = await stack.statefulSet.pods();
  const hasOutdatedPod = pods.some((pod) => pod.isReady && contentSourceOf(pod.command).settings !== settings);
  if (settings !== live.settings || hasOutdatedPod) {
    throw new Error("A rollout of new settings is unfinished. Fix or revert that edit, and run `pulumi up` first.");
  }
  if (live.stale.includes(target.id)) {
    throw new Error(
      `An upgrade was cut short before it had converted the release ${target.id}. Run \`pulumi up\` first.`,
    );
  }
  if (target.settings !== settings && !request.acrossSettings) {
    const risk = `The release ${target.id} came with other settings, and today's settings may serve files that were hidden then.`;
    const anyway = commandLine("rollback", name, "--to", target.id, "--across-settings");
    throw new Error(
      `${risk} Revert both in Git and run \`pulumi up\`, or serve the release under today's settings: ${anyway}`,
    );
  }
  await terminal.confirm(await planRollback(releases, target));
  tell(releases, target, await moveTo(releases, target));
}

/** Makes the target live and returns the last observation. If the target breaks the home page, the pods go back. */
async function moveTo(releases: Releases, target: RollbackTarget, published?: string): Promise<ReleaseObservation> {
  const { stack, live } = releases;
  const { settings, epoch, dialect } = live;
  const goalFor = (id: string): Goal => ({
    release: { ...(live.releases.find((one) => one.id === id) ?? target), settings, rules: rulesOf(live, id) },
    ...{ isFolder: false, mayLinger: true, mayKeepRollback: true, checksHome: !isAllowed("no-home-page") },
    ...{ published, replicas: 0, epoch, dialect, now: stack.clock.now() },
  });
  const basisOf = (record?: Live): unknown => pick(record, "epoch", "to", "settings", "published");
  const expected = [live, { ...live, to: target.id, published: published ?? live.published }].map(basisOf);

  const loop = new ReleaseLoop({ ...stack, seconds: seconds(settingsFor(stack, "web.timeout").web.timeout) });
  return loop
    .run((seen) => {
      if (!expected.some((one) => isEqual(one, basisOf(seen.live)))) {
        throw new Error("another release has gone out since the plan was shown");
      }
      const now = seen.live ?? live;
      const isTakenBack = now.from === target.id && now.sequence > live.sequence;
      const step = nextStep(goalFor(isTakenBack ? now.to : target.id), seen);
      if (step?.verb === "write") expected.push(basisOf(step.live));
      return step;
    })
    .catch((failure: unknown) => {
      throw new Error(`The rollback has stopped: ${reasonOf(failure)}.\nThe site still works. Run the command again.`);
    });
}

function tell({ stack: { name, terminal } }: Releases, { id }: RollbackTarget, after: ReleaseObservation): void {
  const { live, pods } = after;
  if (live?.to !== id) {
    const anyway = howToAllow("no-home-page", commandLine("rollback", name, "--to", id));
    throw new Error(`With the release ${id}, / stopped answering, so the site went back to ${live?.to}. ${anyway}`);
  }
  const serving = pods.filter(({ isReady, volume }) => isReady && volume?.current === id);
  if (serving.length === 0) {
    throw new Error(`No pod is ready to serve the release. To see why: ${commandLine("status", name)}`);
  }
  terminal.log(`The release ${id} is live on ${serving.map((pod) => pod.name).join(", ")}.`);
  for (const pod of pods.filter((one) => !serving.includes(one))) {
    terminal.warn(`${pod.name} is not ready. It takes the release by itself once it runs again.`);
  }
  for (const finding of unrepairedIn(after)) terminal.warn(format(finding));
  const lingering = describeLingering(after);
  if (lingering) terminal.log(lingering);
  if (isRolledBack(live)) {
    const undo = commandLine("rollback", name, "--to", live.published);
    terminal.log(`The rollback holds until \`pulumi up\` publishes a new folder. To undo it: ${undo}`);
  }
}

const isNamed = ({ id, formerId }: RollbackTarget, start: string): boolean =>
  id.startsWith(start) || Boolean(formerId?.startsWith(start));

function choose({ stack, live, kept }: Releases, wanted?: string): RollbackTarget {
  const seeList = `To list them: ${commandLine("releases", stack.name)}`;
  if (wanted !== undefined) {
    const matches = kept.filter((one) => isNamed(one, wanted));
    if (matches.length === 1) return matches[0];
    const howMany = matches.length > 1 ? "several" : "none";
    throw new Error(`${show(wanted)} is the id of ${howMany} of the kept releases. ${seeList}`);
  }
  // An interrupted rollback resumes with the same target, instead of going back by one more release.
  const isResumed = live.step !== "done" && live.to !== live.published;
  const earlier = live.releases.slice(live.releases.findIndex(({ id }) => id === live.to) + (isResumed ? 0 : 1));
  const target = kept.find(({ id }) => earlier.some((one) => one.id === id && (!one.isWithdrawn || id === live.to)));
  if (!target) throw new Error(`The pods keep no release from before ${live.to}. ${seeList}`);
  return target;
}

const originOf = ({ createdAt, commit }: RollbackTarget): string =>
  `published ${inUtc(createdAt)}${commit ? ` from the commit ${commit.slice(0, 12)}` : ""}`;

const describeGivingUp = (stack: string, unfinished: string, target: RollbackTarget): string[] => [
  `${stack} gives up the unfinished release ${unfinished}, and keeps ${target.id}, ${originOf(target)}.`,
  "To go further back, run the command again afterwards.",
];

function indented(lines: readonly string[], more: string): string[] {
  const rest = lines.length > MOST_LINES ? [`and ${count(lines.length - MOST_LINES, more)}`] : [];
  return [...lines.slice(0, MOST_LINES), ...rest].map((line) => `  ${line}`);
}

/** Returns the lines that describe a rollback. It throws if that would publish a file that the live _redirects hide. */
async function planRollback({ stack, live }: Releases, target: RollbackTarget): Promise<string[]> {
  const { id, volume } = target;
  const [served, { files }, rules] = await Promise.all([
    readServed(stack.statefulSet, live),
    volume.list(id),
    // If this pod lacks the target's _redirects and _headers, the plan omits them. The pod gets them from a peer later.
    volume.readRules(rulesOf(live, id)).catch(() => undefined),
  ]);
  if (served?.state.current === id && live.step !== "done") return describeGivingUp(stack.name, live.published, target);

  const changes = compare(served?.files ?? new Map(), files);
  // The published release, and both releases of an unfinished switch, are known to expose no hidden file.
  const isChecked = id === live.published || (live.step !== "done" && [live.from, live.to].includes(id));
  if (!isChecked && live.dialect && served && !served.rules && changes.added.length > 0) {
    throw new Error(
      "The live rules could not be read, so a rollback might publish a file that they withhold. Try again, or run `pulumi up` to repair the pod.",
    );
  }
  const exposed = isChecked ? [] : withheldAmong(changes.added, served?.rules?.redirects ?? [], {});
  if (exposed.length > 0 && !isAllowed("withheld-file-published")) {
    const anyway = howToAllow("withheld-file-published", commandLine("rollback", stack.name, "--to", id));
    throw new Error(`The release ${id} would publish ${showSome(exposed)}, which the live rules withhold. ${anyway}`);
  }

  const fileLine = (what: string) => (path: string) => `${what.padEnd(7)}  ${show(path)}`;
  const ruleLines = served?.rules && rules ? changedRules(listRules(served.rules), listRules(rules)) : [];
  return [
    `${stack.name} goes from the release ${served?.state.current ?? live.to} to ${id}, ${originOf(target)}.`,
    `That ${describeCounts(changes)}, and restarts no pod.`,
    ...Object.entries(changes).flatMap(([what, paths]) => indented(paths.map(fileLine(what)), `more ${what} file`)),
    ...(ruleLines.length > 0 ? ["These rules change:", ...indented(ruleLines, "more rule")] : []),
  ];
}
