// These pure functions compute the next data of the ConfigMap doks-nginx-live, for each step of a release or rollback.
import { isMatch, pick, uniqBy, without } from "lodash";
import { releasesIn, type KeptRelease, type Live } from "./live";

const MOST_KEPT = 5;
const LINGERING_SECONDS = 24 * 3600;

/** `rules` is the hash of the release's compiled rules. */
export type WantedRelease = KeptRelease & { readonly rules: string };

export interface Goal {
  /** The release to serve. Its `settings` field is the `settingsHash` of the pods that are to serve it. */
  readonly release: WantedRelease;
  /** This is true when `up` publishes a folder, and false when `rollback` returns to a release on the volumes. */
  readonly isFolder: boolean;
  /** `rollback` sets this id when it abandons an unfinished release, so that the next `up` does not retry it. */
  readonly published?: string;
  /** Whether removed assets may stay served. This is false if the new web.nginx may expose a file that was hidden. */
  readonly mayLinger: boolean;
  /** This is false if the new web.nginx may expose hidden files of the release that the site is rolled back to. */
  readonly mayKeepRollback: boolean;
  /** The release whose removed assets stay served if doks-nginx-live does not exist yet, as after image content. */
  readonly predecessor?: string;
  readonly checksHome: boolean;
  /** Pods with this ordinal or a higher one are about to be removed by a scale-down. */
  readonly replicas: number;
  /** This random id is stored in the ConfigMap doks-nginx-live if this run creates it. */
  readonly epoch: string;
  /** This is the time of the run, in milliseconds. */
  readonly now: number;
  readonly dialect?: string;
  /** This maps the id of each release that another program version published to its converted form. */
  readonly converted?: Readonly<Record<string, WantedRelease | undefined>>;
}

/** Describes what the pods serve when a release begins. */
interface Serving extends Pick<Live, "from" | "outgoing"> {
  /** This is true if no ready pod has the release's nginx config, so each pod switches when the rollout restarts it. */
  readonly isRestart: boolean;
  readonly answersHome: boolean;
}

export const advance = (live: Live, step: Live["step"]): Live => ({ ...live, step, sequence: live.sequence + 1 });

export const staleIn = (live: Live, dialect?: string): string[] =>
  live.dialect === dialect ? live.stale : releasesIn(live);

/** Replaces another program version's release with its converted form, keeping its time, commit and list position. */
export function withConverted(live: Live, staleId: string, { id, files, bytes, settings, rules }: WantedRelease): Live {
  const renamed = <Id extends string | undefined>(one: Id): Id | string => (one === staleId ? id : one);
  const releases = live.releases.map((one) =>
    one.id === staleId
      ? { ...one, id, files, bytes, settings, formerId: id === staleId ? one.formerId : staleId }
      : one,
  );
  return {
    ...live,
    to: renamed(live.to),
    from: renamed(live.from),
    published: renamed(live.published),
    lingering: renamed(live.lingering),
    lingeredBefore: renamed(live.lingeredBefore),
    releases: uniqBy(releases, "id"),
    rules: { ...live.rules, [id]: rules },
    stale: without(live.stale, staleId),
  };
}

export function begin(goal: Goal, release: WantedRelease, published: string, serving: Serving, stored?: Live): Live {
  const { from, isRestart, outgoing } = serving;
  let live = stored && { ...stored, stale: staleIn(stored, goal.dialect) };
  for (const id of live?.stale ?? []) {
    if (live && goal.converted?.[id]?.id === release.id) live = withConverted(live, id, release);
  }
  const hasWayBack = from !== release.id && live?.releases.some(({ id }) => id === from);
  // Undoing a rollback skips the home page check, because the published release has passed it already.
  const isUndo = !goal.isFolder && release.id === published;
  const next = {
    epoch: live?.epoch ?? goal.epoch,
    sequence: (live?.sequence ?? 0) + 1,
    // A restarted pod runs `add`, `swap` and `drop` before nginx starts, so a rollout begins at the last step.
    step: isRestart ? ("drop" as const) : ("add" as const),
    from,
    to: release.id,
    settings: release.settings,
    outgoing: outgoingAfter(release, outgoing, stored),
    ...(goal.mayLinger && lingeringAfter(goal, release.id, live)),
    published,
    isRejected: live?.isRejected && live.published === published && release.id !== published,
    checksHome: goal.checksHome && !isUndo && hasWayBack && serving.answersHome,
    releases: isRestart ? keep(goal, release, live) : (live?.releases ?? []),
    // `rollback` leaves an earlier program version's ConfigMap in that version's format, which has no rule hashes.
    rules: goal.dialect ? { ...live?.rules, [release.id]: release.rules } : {},
    dialect: goal.dialect,
    stale: without(live?.stale, release.id),
  };
  const known = releasesIn(next);
  return { ...next, rules: pick(next.rules, known), stale: next.stale.filter((id) => known.includes(id)) };
}

/** Returns the release for pods that have not rolled yet, with the rules compiled for their own program version. */
function outgoingAfter({ settings }: WantedRelease, seen: Live["outgoing"], live?: Live): Live["outgoing"] {
  if (!seen) return live?.settings === settings ? live.outgoing : undefined;
  return isMatch(live?.outgoing ?? {}, seen) ? live?.outgoing : { ...seen, rules: live?.rules[seen.id] };
}

type Lingering = Pick<Live, "lingering" | "lingersUntil" | "lingeredBefore" | "lingeredBeforeUntil">;

function lingeringAfter({ now, predecessor }: Goal, id: string, live?: Live): Lingering {
  const aDayAfter = (time: number): number => Math.floor(time / 1000) + LINGERING_SECONDS;
  if (!live) return { lingering: predecessor, lingersUntil: aDayAfter(now) };
  // If the last release stopped at the step `add`, the one before it is still served, and so are its removed assets.
  const [served, lingeredBefore, until] =
    live.step === "add"
      ? [live.from, live.lingeredBefore, live.lingeredBeforeUntil]
      : [live.to, live.lingering, live.lingersUntil];
  // Earlier program versions stored no expiry time for removed assets, so assume a day after the newest release.
  const lingeredBeforeUntil = until ?? aDayAfter(live.releases.at(0)?.createdAt.getTime() ?? now);
  const before = { lingeredBefore, lingeredBeforeUntil };
  return served === id
    ? { ...before, lingering: lingeredBefore, lingersUntil: lingeredBeforeUntil }
    : { ...before, lingering: served, lingersUntil: aDayAfter(now) };
}

/** Rolls back a release that broke the home page. If that release is the published folder, it is marked as rejected. */
export function takeBack(live: Live, to: string): Live {
  const isFolder = live.to === live.published;
  return {
    ...advance(live, "add"),
    from: live.to,
    to,
    lingering: live.lingeredBefore,
    lingersUntil: live.lingeredBeforeUntil,
    isRejected: isFolder || live.isRejected,
    checksHome: false,
    releases: live.releases.filter(({ id }) => !isFolder || id !== live.to),
  };
}

/** Returns the releases to keep for rollback. A new one goes first. One that is rolled back to keeps its position. */
export function keep({ isFolder, release: wanted }: Goal, release: KeptRelease, live?: Live): KeptRelease[] {
  const { releases = [] } = live ?? {};
  const isNew = isFolder && wanted.id === release.id && releases.at(0)?.id !== release.id;
  if (isNew) {
    const servedId = live?.to === release.id ? live.from : live?.to;
    const others = releases.filter(({ id }) => id !== release.id);
    const served = others.findIndex(({ id }) => id === servedId);
    const marked = others.map((one, index) => (index > served ? one : { ...one, isWithdrawn: index < served }));
    // The served release is always kept, however many newer releases have been rolled back.
    const last = Math.max(served, MOST_KEPT - 2);
    return [release, ...marked.filter((_, index) => index < MOST_KEPT - 2 || index === last)];
  }
  return releases.map((one) => (one.id === release.id ? { ...one, settings: release.settings } : one));
}
