// Decides the next step of a release or a rollback from observations alone, so an interrupted run can be repeated.
//
// The release is staged on the volumes first. It then goes live while nginx runs: `add` the new names, `swap` the rules
// and the changed files, and `drop` the removed files. So no page or redirect ever leads to a file that some pod lacks.
import { maxBy } from "lodash";
import type { WebPod } from "../../../clients/kubernetes/stateful-set";
import { show } from "../../../common/findings";
import type { ContentSource } from "../read";
import { hasBundle, NO_BUNDLE } from "./bundle";
import { isRolledBack, markOf, rulesOf, type Live } from "./live";
import { advance, begin, keep, staleIn, takeBack, withConverted, type Goal, type WantedRelease } from "./record";
import type { VolumeState } from "./volume";

export interface ObservedPod extends WebPod, ContentSource {
  /** The state of the pod's volume. It is undefined if no command could be run in the pod. */
  readonly volume?: VolumeState;
  /** This maps a release's id to how complete the pod's copy was after this run uploaded or fetched it. */
  readonly staged: Readonly<Record<string, VolumeState["staged"] | undefined>>;
  /** This maps each release's id to its files that were deleted or edited when this run last looked. */
  readonly damaged: Readonly<Record<string, readonly string[] | undefined>>;
  /** The pod's nginx has accepted the compiled rules with this hash. */
  readonly tested?: string;
  /** This is true if the pod's PersistentVolumeClaim is still smaller than web.storage. */
  readonly isTooSmall: boolean;
  /** This is true if a command in the pod has just timed out, so that another would probably hang too. */
  readonly isSilent: boolean;
}

type Pods = readonly ObservedPod[];

export interface ReleaseObservation {
  readonly live?: Live;
  readonly pods: Pods;
}

type Staged = Pick<WantedRelease, "id" | "rules">;

export type ReleaseStep =
  | { readonly verb: "write"; readonly live: Live }
  | (Staged & { readonly verb: "grow" | "fetch" | "send" | "test" | "check"; readonly pods: Pods })
  | { readonly verb: "follow"; readonly live: Live; readonly pods: Pods };

const has = (pod: ObservedPod, release: Staged): boolean =>
  Boolean(pod.volume?.kept.includes(release.id)) && hasBundle(pod.volume?.rules, release.rules);
const liveRelease = (live: Live): Staged => ({ id: live.to, rules: rulesOf(live, live.to) });
const answers = ({ volume }: ObservedPod): boolean => (volume?.home ?? Infinity) < 400;
const fails = ({ volume }: ObservedPod): boolean => (volume?.home ?? 0) >= 400;
const hasFolder = (goal: Goal, id: string): boolean => goal.isFolder && goal.release.id === id;
const write = (live: Live): ReleaseStep => ({ verb: "write", live });

/** Returns the pods that lack a full copy of the release. An edited copy will do if no folder can repair it. */
const unstagedAmong = (pods: Pods, goal: Goal, id: string): ObservedPod[] =>
  pods.filter(({ staged }) => staged[id] !== "whole" && (staged[id] !== "damaged" || hasFolder(goal, id)));

/** Returns the next step, or undefined once every ready pod with the goal's settings serves the whole release. */
export function nextStep(goal: Goal, seen: ReleaseObservation): ReleaseStep | undefined {
  const { live, pods } = seen;
  const { release, published } = wantedBy(goal, seen);
  const ready = pods.filter(({ isReady, settings }) => isReady && settings === release.settings);
  const hasOtherRules = rulesOf(live, live?.to) !== release.rules;

  if (live?.to !== release.id || live.settings !== release.settings || hasOtherRules) {
    // If no ready pod has the new nginx config, upload to the highest ordinal. It rolls first and supplies the rest.
    const staying = pods.filter(({ ordinal, volume, isSilent }) => ordinal < goal.replicas && volume && !isSilent);
    const first = ready.length > 0 ? ready : staying.filter((pod) => pod === maxBy(staying, "ordinal"));
    const staging = stage(goal, release, unstagedAmong(first, goal, release.id), pods);
    if (staging) return staging;
    const isUntested = ready.length > 0 && !ready.some(({ tested }) => tested === release.rules);
    if (hasOtherRules && release.rules !== NO_BUNDLE && isUntested) {
      return { ...release, verb: "test", pods: [ready[0]] };
    }
    const old = pods.find(({ settings, volume }) => settings && settings !== release.settings && volume?.current);
    const serving = {
      from: ready.at(0)?.volume?.current,
      isRestart: ready.length === 0,
      answersHome: ready.some(answers),
      outgoing: old?.settings && old.volume?.current ? { settings: old.settings, id: old.volume.current } : undefined,
    };
    return write(begin(goal, release, published, serving, live));
  }
  if (live.published !== published) return write({ ...live, published, isRejected: false });

  const behind = ready.filter(({ volume }) => volume?.applied !== markOf(live));
  if (behind.length > 0) return catchUp(goal, live, behind, pods);
  if (live.step === "add") return write(advance(live, "swap"));
  // The home page is checked after both `swap` and `drop`, since / may redirect to a page that only `drop` removes.
  if (live.step !== "done" && live.checksHome && live.from && ready.some(fails)) {
    return write(takeBack(live, live.from));
  }
  if (live.step === "swap") return write({ ...advance(live, "drop"), releases: keep(goal, release, live) });
  if (live.step === "drop") return write({ ...live, step: "done" });

  const { id, rules } = release;
  const unchecked = ready.filter(({ damaged }) => !damaged[id]);
  if (unchecked.length > 0) return { ...release, verb: "check", pods: unchecked };
  const damaged = ready.filter((pod) => pod.damaged[id]?.length || !hasBundle(pod.volume?.rules, rules));
  return stage(goal, release, unstagedAmong(damaged, goal, release.id), pods);
}

/** Returns the next step for a starting pod that cannot fetch the release, or has mounted a stale doks-nginx-live. */
export function nextStepForStartingPods(goal: Goal, { live, pods }: ReleaseObservation): ReleaseStep | undefined {
  if (!live) return undefined;
  const reachable = pods.filter(({ isSilent, settings }) => !isSilent && settings === live.settings);
  const behind = reachable.filter(
    ({ volume, isServing }) => volume && volume.applied !== markOf(live) && (volume.isWaiting || isServing),
  );
  if (behind.length === 0) return undefined;
  const holders = pods.filter((pod) => has(pod, liveRelease(live)));
  const isAboutToServe = holders.length > 0 && !holders.some((pod) => pod.isServing || behind.includes(pod));
  if (isAboutToServe) return undefined;
  if (holders.some(({ isServing }) => isServing)) return catchUp(goal, live, behind, pods);
  return catchUp(goal, live, [behind.find((pod) => holders.includes(pod)) ?? behind[0]], pods);
}

/** Returns the next step in converting another program version's releases, which starts once every pod has rolled. */
export function nextStepForStaleReleases(goal: Goal, { live, pods }: ReleaseObservation): ReleaseStep | undefined {
  if (!live || live.dialect !== goal.dialect || pods.some(({ settings }) => settings !== live.settings)) {
    return undefined;
  }
  for (const id of live.stale) {
    const release = goal.converted?.[id];
    const holders = pods.filter(({ isReady, volume }) => isReady && volume?.kept.includes(id));
    if (!release || holders.length === 0) continue;
    const untried = holders.filter(({ staged }) => !staged[release.id]);
    if (untried.length > 0) return { ...release, verb: "send", pods: untried };
    return write({ ...advance(withConverted(live, id, release), "drop"), checksHome: false });
  }
  return undefined;
}

/** Returns the release to serve. Deploying the same folder again does not undo a rollback while a pod has its files. */
function wantedBy(goal: Goal, { live, pods }: ReleaseObservation): { release: WantedRelease; published: string } {
  const { release, isFolder, checksHome, replicas, converted = {} } = goal;
  if (!isFolder) return { release, published: goal.published ?? live?.published ?? release.id };
  const folder = { release, published: release.id };
  if (!live || (converted[live.published]?.id ?? live.published) !== release.id) return folder;

  const kept = live.releases.find(({ id }) => id === live.to);
  const isLost =
    pods.length >= Math.max(replicas, 1) && pods.every(({ volume }) => volume?.kept.includes(live.to) === false);
  if (!kept || isLost) return folder;
  const held = { ...kept, ...liveRelease(live), settings: live.settings };
  if (live.isRejected) return checksHome ? { release: held, published: live.published } : folder;
  if (!isRolledBack(live)) return folder;

  const rolledBack = `the site is rolled back to ${live.to}`;
  if (live.settings !== release.settings && !goal.mayKeepRollback) {
    throw new Error(`${rolledBack}, and the new settings may serve files of it that are hidden now`);
  }
  const current = staleIn(live, goal.dialect).includes(live.to) ? converted[live.to] : held;
  if (!current) throw new Error(`${rolledBack}, and no running pod has that release to convert it`);
  return { release: { ...current, settings: release.settings }, published: release.id };
}

function catchUp(goal: Goal, live: Live, behind: Pods, all: Pods): ReleaseStep {
  const release = liveRelease(live);
  // A pod that has the release may still lack the room to make it live.
  const lacking = behind.filter((pod) => !has(pod, release) || pod.isTooSmall);
  return stage(goal, release, lacking, all) ?? { verb: "follow", live, pods: behind };
}

/** The folder is uploaded to one pod, and to another only if that pod cannot fetch the release from its peers. */
function stage(goal: Goal, release: Staged, pods: Pods, all: Pods): ReleaseStep | undefined {
  const { id, rules } = release;
  if (pods.length === 0) return undefined;
  const small = pods.filter(({ isTooSmall }) => isTooSmall);
  if (small.length > 0) return { verb: "grow", id, rules, pods: small };

  const isConverted = Object.values(goal.converted ?? {}).some((one) => one?.id === id);
  const canSend = hasFolder(goal, id) || isConverted;
  const untried = pods.filter(({ staged }) => (staged[id] ?? "whole") === "whole");
  const isServed = all.some((pod) => pod.isServing && has(pod, release));
  if (untried.length > 0 && (isServed || !canSend)) return { verb: "fetch", id, rules, pods: untried };
  if (canSend) return { verb: "send", id, rules, pods: pods.slice(0, 1) };
  const [{ name, damaged }] = pods;
  const what = damaged[id]?.length ? `${show(damaged[id][0])} of the release ${id}` : `the release ${id}`;
  throw new Error(`${name} no longer has ${what}, and gets it from no peer`);
}
