// What the backup job does next for one claim. It takes a snapshot, waits until that is ready, and only then prunes.
const MOST_PER_VOLUME = 25;
/** The driver keeps trying, and most errors pass. One that has stood for this long counts as a failure. */
const PATIENCE = 20_000;
/** These pass by themselves, but may take minutes: DigitalOcean's rate limit, and a call that was too slow. */
const ONLY_TAKES_TIME = /\b429\b|DeadlineExceeded/;

const isReady = ({ status }) => status?.readyToUse === true;
const errorOf = ({ status }) => status?.error?.message;
const isFailing = (snapshot) => errorOf(snapshot) && !ONLY_TAKES_TIME.test(errorOf(snapshot));
const newestFirst = (a, b) => Date.parse(b.status.creationTime) - Date.parse(a.status.creationTime);

/**
 * `seen` has the time, the claim's `snapshots`, and the names of those that are `inUse`.
 * `awaited` is this run's own, once it has one: its `name`, `since` when, and when it was `lastHopeful`.
 * Gives one of { free }, { take }, { adopt }, { wait, isHopeful } and { fail }, or undefined when it is done.
 */
function nextStep(settings, seen, awaited) {
  if (!awaited) return beforeTaking(settings, seen);

  const snapshot = seen.snapshots.find(({ metadata }) => metadata.name === awaited.name);
  if (!snapshot) return { fail: `${awaited.name} was deleted before it was ready` };
  if (isReady(snapshot)) return prune(settings, seen);
  // A snapshot that fails is left where it is, so that `backups` and `drift` can say why.
  const hasFailed = isFailing(snapshot) && seen.now - awaited.lastHopeful > PATIENCE;
  if (hasFailed || seen.now - awaited.since > settings.waitMinutes * 60_000) {
    return { fail: errorOf(snapshot) ?? `${awaited.name} is not ready after ${settings.waitMinutes} minutes` };
  }
  return { wait: /\b429\b/.test(errorOf(snapshot)) ? "rate limit" : "snapshot", isHopeful: !isFailing(snapshot) };
}

function beforeTaking(settings, seen) {
  const { snapshots, now } = seen;
  // A run that was killed before it had pruned can leave no room for another snapshot.
  const makeRoom = snapshots.filter(isReady).length >= MOST_PER_VOLUME && prune(settings, seen);
  if (makeRoom) return makeRoom;

  const unready = snapshots.filter((snapshot) => !isReady(snapshot));
  const isOverdue = ({ metadata }) => now - Date.parse(metadata.creationTimestamp) > settings.waitMinutes * 60_000;
  const hopeless = unready.filter((snapshot) => isFailing(snapshot) || isOverdue(snapshot));
  if (hopeless.length > 0) return { free: hopeless };
  // One that DigitalOcean has still to take is as new as any that this run could ask for.
  const pending = unready.findLast(({ status }) => !status?.creationTime);
  return pending ? { adopt: pending.metadata.name } : { take: true };
}

function prune({ keep }, { snapshots, inUse }) {
  const [, ...older] = snapshots.filter(isReady).sort(newestFirst);
  const isInUse = ({ metadata }) => inUse.includes(metadata.name);
  // Beside the newest and those in use, one place must stay free for the next snapshot.
  const room = Math.min(keep - 1, MOST_PER_VOLUME - 2 - older.filter(isInUse).length);
  const surplus = older.slice(Math.max(room, 0)).filter((snapshot) => !isInUse(snapshot));
  return surplus.length > 0 ? { free: surplus } : undefined;
}

module.exports = { isReady, nextStep };
