// Decides the backup job's next step for one claim: take a snapshot, wait until it is ready, and only then prune.
const MOST_PER_VOLUME = 25;
/** The CSI driver retries, and most errors are transient. A snapshot has failed once an error has lasted this long. */
const ERROR_GRACE_MS = 20_000;
/** DigitalOcean's rate limit and a timed-out call are not failures, although they can take minutes to clear. */
const ONLY_TAKES_TIME = /\b429\b|DeadlineExceeded/;

const INHERITED = "doks-nginx/inherited-backups";
const BY_HAND = "doks-nginx/by-hand";

const isByHand = ({ metadata }) => metadata.labels[BY_HAND] === "true";
const isReady = ({ status }) => status?.readyToUse === true;
const errorOf = ({ status }) => status?.error?.message;
const isFailing = (snapshot) => errorOf(snapshot) && !ONLY_TAKES_TIME.test(errorOf(snapshot));
const newestFirst = (a, b) => Date.parse(b.status.creationTime) - Date.parse(a.status.creationTime);

/**
 * Returns { remove }, { take }, { adopt }, { wait, isHealthy } or { fail }, or undefined when the backup is done.
 * `seen` holds the time, the claim, the snapshots labelled with the claim's name, and the names of the snapshots in
 * use. `awaited` is the snapshot that this run waits for, as { name, since, lastHealthyAt }.
 */
function nextStep(settings, seen, awaited) {
  if (!awaited) return beforeTaking(settings, seen);

  const snapshot = seen.snapshots.find(({ metadata }) => metadata.name === awaited.name);
  if (!snapshot) return { fail: `${awaited.name} was deleted before it was ready` };
  if (isReady(snapshot)) return prune(settings, seen);
  // A failed VolumeSnapshot is not deleted, so that `backups` and `drift` can show its error.
  const hasFailed = isFailing(snapshot) && seen.now - awaited.lastHealthyAt > ERROR_GRACE_MS;
  if (hasFailed || seen.now - awaited.since > settings.waitMinutes * 60_000) {
    return { fail: errorOf(snapshot) ?? `${awaited.name} is not ready after ${settings.waitMinutes} minutes` };
  }
  return { wait: /\b429\b/.test(errorOf(snapshot)) ? "rate limit" : "snapshot", isHealthy: !isFailing(snapshot) };
}

function beforeTaking(settings, seen) {
  const { snapshots, now } = seen;
  const room = pruneAtSnapshotLimit(settings, seen);
  if (room) return room;

  const unready = snapshots.filter((snapshot) => !isReady(snapshot));
  const isOverdue = ({ metadata }) => now - Date.parse(metadata.creationTimestamp) > settings.waitMinutes * 60_000;
  const failed = unready.filter((snapshot) => isFailing(snapshot) || isOverdue(snapshot));
  if (failed.length > 0) return { remove: failed };
  // An earlier run's VolumeSnapshot that is not taken yet will hold current data, so this run waits for that one.
  const pending = unready.findLast(({ status }) => !status?.creationTime);
  return pending ? { adopt: pending.metadata.name } : { take: true };
}

/**
 * Returns the ready backups of the claim's volume and of the volumes that it was restored from, newest first. Backups
 * of an earlier claim with the same name are left out, because they may be the only copy of another volume.
 */
function backupsOf(claim, snapshots) {
  const inherited = claim.metadata.annotations?.[INHERITED]?.split(",") ?? [];
  const isOwn = ({ creationTimestamp }) =>
    Date.parse(creationTimestamp) >= Date.parse(claim.metadata.creationTimestamp);
  return snapshots
    .filter((one) => isReady(one) && (isOwn(one.metadata) || inherited.includes(one.metadata.name)))
    .sort(newestFirst);
}

/** Keeps the newest `keep` scheduled backups. A manual backup stays only while it is among the newest `keep` of all. */
function prune({ keep }, { claim, snapshots, inUse }) {
  const all = backupsOf(claim, snapshots);
  const scheduled = all.filter((one) => !isByHand(one));
  const surplus = [...scheduled.slice(keep), ...all.slice(keep).filter(isByHand)];
  const unused = surplus.filter(({ metadata }) => !inUse.includes(metadata.name));
  return unused.length > 0 ? { remove: unused } : undefined;
}

/**
 * At DigitalOcean's limit of snapshots per volume, picks one to delete: the oldest manual backup, or else the oldest of
 * all. A scheduled run never picks the newest backup.
 */
function pruneAtSnapshotLimit({ isScheduled }, { claim, snapshots, inUse }) {
  const all = backupsOf(claim, snapshots);
  if (all.length < MOST_PER_VOLUME) return undefined;
  const unused = all.slice(isScheduled ? 1 : 0).filter(({ metadata }) => !inUse.includes(metadata.name));
  const oldest = unused.findLast(isByHand) ?? unused.at(-1);
  return oldest && { remove: [oldest] };
}

module.exports = { BY_HAND, isReady, nextStep };
