// What a release or a rollback does next, from what is observed alone. So a run that is cut short can be run again.
//
// The release is staged on the volumes first. Then it goes in while nginx runs: `add` the new names, `swap` the changed
// files, and `drop` those that are gone. So no page ever links to a file that some pod lacks.
import { maxBy } from "lodash";
import type { WebPod } from "../clients/kubernetes/stateful-set";
import { isRolledBack, markOf, type KeptRelease, type Live } from "./live";
import type { VolumeState } from "./volume";

const MOST_KEPT = 5;

export interface Goal {
  /** With the settings that it is to be served under. */
  readonly release: KeptRelease;
  /** Whether it is the folder of an `up`. If not, it is a kept release, and this is a rollback. */
  readonly isFolder: boolean;
  /** False if the new settings may no longer hide a removed file. */
  readonly mayLinger: boolean;
  /** Whose assets may linger where there is no record yet: after an image, or an earlier version of this program. */
  readonly predecessor?: string;
  readonly checksHome: boolean;
  /** Pods beyond these are about to go. */
  readonly replicas: number;
  /** For a new record. */
  readonly epoch: string;
}

export interface SeenPod extends WebPod {
  /** Undefined if it cannot be asked. */
  readonly volume?: VolumeState;
  /** By release: whether this run has staged it here, or has found that the pod cannot fetch it. */
  readonly staged: Readonly<Record<string, boolean | undefined>>;
  /** Whether its claim has still to grow to web.storage. */
  readonly isTooSmall: boolean;
}

export interface Seen {
  readonly live?: Live;
  readonly pods: readonly SeenPod[];
}

export type Step =
  | { readonly verb: "write"; readonly live: Live }
  | { readonly verb: "grow" | "fetch" | "send"; readonly id: string; readonly pods: readonly SeenPod[] }
  | { readonly verb: "follow"; readonly live: Live; readonly pods: readonly SeenPod[] };

const has = ({ volume }: SeenPod, id: string): boolean => volume?.kept.includes(id) ?? false;
const answers = ({ volume }: SeenPod): boolean => (volume?.home ?? Infinity) < 400;
const fails = ({ volume }: SeenPod): boolean => (volume?.home ?? 0) >= 400;

/** Undefined once every ready pod on the goal's settings serves it. */
export function nextStep(goal: Goal, seen: Seen): Step | undefined {
  const { live, pods } = seen;
  const release = releaseFor(goal, seen);
  const ready = pods.filter(({ isReady, settings }) => isReady && settings === release.settings);
  const published = goal.isFolder ? goal.release.id : (live?.published ?? release.id);

  if (live?.to !== release.id || live.settings !== release.settings) {
    // With new settings, the highest ordinal rolls first, and then serves the release to its peers.
    const staying = pods.filter(({ ordinal, volume }) => ordinal < goal.replicas && volume);
    const first = ready.length > 0 ? ready : staying.filter((pod) => pod === maxBy(staying, "ordinal"));
    const unstaged = first.filter(({ staged }) => !staged[release.id]);
    return stage(goal, release.id, unstaged, pods) ?? write(begin(goal, release, published, seen, ready));
  }
  if (live.published !== published) return write({ ...live, published, isRejected: false });

  const behind = ready.filter(({ volume }) => volume?.applied !== markOf(live));
  if (behind.length > 0) return catchUp(goal, live, behind, pods);
  if (live.step === "add") return write(advance(live, "swap"));
  if (live.step === "swap" && live.checksHome && live.from && ready.some(fails)) {
    return write(takeBack(live, live.from));
  }
  if (live.step === "swap") return write({ ...advance(live, "drop"), releases: keep(goal, release, live) });
  return live.step === "drop" ? write({ ...live, step: "done" }) : undefined;
}

/** A starting pod fetches the release by itself. This is for one that cannot, or has read an older record. */
export function nextStepForStartingPods(goal: Goal, { live, pods }: Seen): Step | undefined {
  if (!live) return undefined;
  const behind = pods.filter(
    ({ settings, volume, isServing }) =>
      settings === live.settings && volume && volume.applied !== markOf(live) && (volume.isWaiting || isServing),
  );
  if (behind.length === 0) return undefined;
  const holders = pods.filter((pod) => has(pod, live.to));
  const isAboutToServe = holders.length > 0 && !holders.some((pod) => pod.isServing || behind.includes(pod));
  if (isAboutToServe) return undefined;
  if (holders.some(({ isServing }) => isServing)) return catchUp(goal, live, behind, pods);
  return catchUp(goal, live, [behind.find((pod) => holders.includes(pod)) ?? behind[0]], pods);
}

/** A rollback holds against an `up` of the same folder, for as long as a pod has that release, and so does a rejection. */
function releaseFor({ release, isFolder, checksHome, replicas }: Goal, { live, pods }: Seen): KeptRelease {
  if (!isFolder || live?.published !== release.id) return release;
  const held = live.releases.find(({ id }) => id === live.to);
  const isLost = pods.length >= Math.max(replicas, 1) && pods.every((pod) => pod.volume && !has(pod, live.to));
  const holds = isRolledBack(live) || (live.isRejected && checksHome);
  return held && holds && !isLost ? { ...held, settings: live.isRejected ? live.settings : release.settings } : release;
}

function catchUp(goal: Goal, live: Live, behind: readonly SeenPod[], all: readonly SeenPod[]): Step {
  const lacking = behind.filter((pod) => !has(pod, live.to));
  return stage(goal, live.to, lacking, all) ?? { verb: "follow", live, pods: behind };
}

/** The folder is sent to one pod, and to another only if that cannot fetch it from its peers. */
function stage(goal: Goal, id: string, pods: readonly SeenPod[], all: readonly SeenPod[]): Step | undefined {
  if (pods.length === 0) return undefined;
  const small = pods.filter(({ isTooSmall }) => isTooSmall);
  if (small.length > 0) return { verb: "grow", id, pods: small };

  const canSend = goal.isFolder && goal.release.id === id;
  const untried = pods.filter(({ staged }) => staged[id] !== false);
  const isServed = all.some((pod) => pod.isServing && has(pod, id));
  if (untried.length > 0 && (isServed || !canSend)) return { verb: "fetch", id, pods: untried };
  if (canSend) return { verb: "send", id, pods: pods.slice(0, 1) };
  throw new Error(
    `${pods[0].name} no longer has all files of the release ${id} as they were, and gets them from no peer.`,
  );
}

const write = (live: Live): Step => ({ verb: "write", live });
const advance = (live: Live, step: Live["step"]): Live => ({ ...live, step, sequence: live.sequence + 1 });

function begin(goal: Goal, release: KeptRelease, published: string, { live, pods }: Seen, ready: SeenPod[]): Live {
  const isSameSettings = live?.settings === release.settings;
  // An unfinished release has left this much in place.
  const isAdding = live?.step === "add";
  const served = isAdding ? live.from : live?.to;
  const lingeredBefore = goal.mayLinger ? (isAdding ? live.lingeredBefore : live?.lingering) : undefined;
  const lingering = served === release.id ? lingeredBefore : live ? served : goal.predecessor;
  const old = pods.find(({ settings, volume }) => settings && settings !== release.settings && volume?.current);
  const outgoing =
    old?.settings && old.volume?.current ? { settings: old.settings, id: old.volume.current } : undefined;
  const from = ready.at(0)?.volume?.current;
  const isRestart = ready.length === 0;
  const hasWayBack = from !== release.id && live?.releases.some(({ id }) => id === from);
  return {
    epoch: live?.epoch ?? goal.epoch,
    sequence: (live?.sequence ?? 0) + 1,
    // A pod that starts takes all three steps at once.
    step: isRestart ? "drop" : "add",
    from,
    to: release.id,
    settings: release.settings,
    outgoing: outgoing ?? (isSameSettings ? live.outgoing : undefined),
    lingering: goal.mayLinger ? lingering : undefined,
    lingeredBefore,
    published,
    isRejected: live?.isRejected && live.published === published && release.id !== published,
    checksHome: goal.checksHome && release.id === published && hasWayBack && ready.some(answers),
    releases: isRestart ? keep(goal, release, live) : (live?.releases ?? []),
  };
}

function takeBack(live: Live, to: string): Live {
  return {
    ...advance(live, "add"),
    from: live.to,
    to,
    lingering: live.lingeredBefore,
    isRejected: true,
    checksHome: false,
  };
}

/** A folder that is published comes first. A release that is live again keeps its place and its time. */
function keep({ isFolder, release: wanted }: Goal, release: KeptRelease, live?: Live): KeptRelease[] {
  const { releases = [] } = live ?? {};
  const isNew = isFolder && wanted.id === release.id && releases.at(0)?.id !== release.id;
  if (isNew) {
    const servedId = live?.to === release.id ? live.from : live?.to;
    const others = releases.filter(({ id }) => id !== release.id);
    const served = others.findIndex(({ id }) => id === servedId);
    const marked = others.map((one, index) => (index > served ? one : { ...one, isWithdrawn: index < served }));
    // The one that is served stays, however many have been taken back since.
    const last = Math.max(served, MOST_KEPT - 2);
    return [release, ...marked.filter((_, index) => index < MOST_KEPT - 2 || index === last)];
  }
  return releases.map((one) => (one.id === release.id ? { ...one, settings: release.settings } : one));
}
