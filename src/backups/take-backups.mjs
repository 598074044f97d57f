// The backup job. For each of the site's claims, it takes a snapshot, waits until that is ready, and only then prunes.
// It runs in the plain Node.js image, so it can use no package.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const { CLAIM_PREFIX, KEEP, SNAPSHOT_CLASS, WAIT_MINUTES, KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT } =
  process.env;
const fromAccount = (name) => fs.readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, "utf8");

const CORE = `/api/v1/namespaces/${fromAccount("namespace")}`;
const SNAPSHOTS = `/apis/snapshot.storage.k8s.io/v1/namespaces/${fromAccount("namespace")}/volumesnapshots`;
const CONTENTS = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents";
const BACKUP_OF = "doks-nginx/backup-of";
const RESTORE = "doks-nginx-restore";

const MOST_PER_VOLUME = 25;
const WAIT = WAIT_MINUTES * 60_000;
/** The driver keeps trying, and most errors pass. One that has stood for this long counts as a failure. */
const PATIENCE = 20_000;
/** These pass by themselves, but may take minutes: DigitalOcean's rate limit, and a call that was too slow. */
const ONLY_TAKES_TIME = /\b429\b|DeadlineExceeded/;

const isReady = ({ status }) => status?.readyToUse === true;
const errorOf = ({ status }) => status?.error?.message;
const isFailing = (snapshot) => errorOf(snapshot) && !ONLY_TAKES_TIME.test(errorOf(snapshot));
const isOverdue = ({ metadata }) => Date.now() - Date.parse(metadata.creationTimestamp) > WAIT;
const newestFirst = (a, b) => Date.parse(b.status.creationTime) - Date.parse(a.status.creationTime);

/** Undefined for an object that is not there. The API server is away for minutes while the cluster is upgraded. */
async function call(method, path, body) {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  for (let attempt = 1; ; attempt++) {
    const { status, text } = await fetch(`https://${KUBERNETES_SERVICE_HOST}:${KUBERNETES_SERVICE_PORT}${path}`, {
      method,
      headers: { authorization: `Bearer ${fromAccount("token")}`, "content-type": type },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    })
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch((failure) => ({ status: 503, text: failure.cause?.message ?? failure.message }));
    if (status === 404 && method !== "POST") return undefined;
    if (status < 300 || (status === 409 && method === "POST")) return JSON.parse(text);
    if ((status < 500 && status !== 429) || attempt === 20) throw new Error(`${method} ${path}: ${status} ${text}`);
    await sleep(attempt * 2000);
  }
}

/** Only those that this job has made. */
async function snapshotsOf(claim) {
  const { items } = await call("GET", `${SNAPSHOTS}?labelSelector=${encodeURIComponent(`${BACKUP_OF}=${claim}`)}`);
  return items.filter(
    ({ metadata, spec }) => spec.volumeSnapshotClassName === SNAPSHOT_CLASS && !metadata.deletionTimestamp,
  );
}

async function backUp(claim) {
  const earlier = await snapshotsOf(claim);
  // A run that was killed before it had pruned can leave no room for another snapshot.
  if (earlier.filter(isReady).length >= MOST_PER_VOLUME) await prune(claim);

  let pending;
  for (const snapshot of earlier.filter((snapshot) => !isReady(snapshot))) {
    if (isFailing(snapshot) || isOverdue(snapshot)) await free(snapshot);
    // One that DigitalOcean has still to take is as new as any that this run could ask for.
    else if (!snapshot.status?.creationTime) pending = snapshot.metadata.name;
  }
  await untilReady(claim, pending ?? (await take(claim)));
  await prune(claim);
}

async function take(claim) {
  const name = `${claim}-${new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}`;
  await call("POST", SNAPSHOTS, {
    apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshot",
    metadata: { name, labels: { [BACKUP_OF]: claim } },
    spec: { volumeSnapshotClassName: SNAPSHOT_CLASS, source: { persistentVolumeClaimName: claim } },
  });
  console.log(`${claim}: taking ${name}`);
  return name;
}

/** A snapshot that fails is left where it is, so that `backups` and `drift` can say why. */
async function untilReady(claim, name) {
  const started = Date.now();
  let lastHopeful = started;
  let hasExplained = false;
  for (let poll = 1; ; poll++) {
    await sleep(Math.min(poll * 500, 5000));
    const snapshot = (await snapshotsOf(claim)).find(({ metadata }) => metadata.name === name);
    if (!snapshot) throw new Error(`${name} was deleted before it was ready`);
    if (isReady(snapshot)) return console.log(`${claim}: ${name} is ready`);

    if (!isFailing(snapshot)) lastHopeful = Date.now();
    if (Date.now() - lastHopeful > PATIENCE || Date.now() - started > WAIT) {
      throw new Error(errorOf(snapshot) ?? `${name} is not ready after ${WAIT_MINUTES} minutes`);
    }
    if (!hasExplained && /\b429\b/.test(errorOf(snapshot))) {
      console.log(`${claim}: waiting, since DigitalOcean takes one snapshot of a volume every 10 minutes`);
      hasExplained = true;
    }
  }
}

async function prune(claim) {
  const [, ...older] = (await snapshotsOf(claim)).filter(isReady).sort(newestFirst);
  const inUse = await snapshotsInUse();
  const isInUse = ({ metadata }) => inUse.includes(metadata.name);
  // Beside the newest and those in use, one place must stay free for the next snapshot.
  const room = Math.min(KEEP - 1, MOST_PER_VOLUME - 2 - older.filter(isInUse).length);
  for (const snapshot of older.slice(Math.max(room, 0))) {
    if (!isInUse(snapshot)) await free(snapshot);
  }
}

/** By the restore command, which lists them in its ConfigMap, or by a claim that someone is making from one. */
async function snapshotsInUse() {
  const restore = await call("GET", `${CORE}/configmaps/${RESTORE}`);
  const { items } = await call("GET", `${CORE}/persistentvolumeclaims`);
  const filling = items.filter(({ status }) => status.phase === "Pending");
  return [...(restore?.data?.snapshots?.split(",") ?? []), ...filling.map(({ spec }) => spec.dataSource?.name)];
}

/** Under our class, DigitalOcean would keep a deleted snapshot, and bill it. So its content's policy changes first. */
async function free({ metadata, spec }) {
  const content = `${CONTENTS}/snapcontent-${metadata.uid}`;
  await call("PATCH", content, { spec: { deletionPolicy: "Delete" } });
  await call("DELETE", `${SNAPSHOTS}/${metadata.name}`);
  // The content stays until the driver has deleted the snapshot.
  for (let poll = 1; await call("DELETE", content); poll++) {
    if (poll === 120) throw new Error(`DigitalOcean has not deleted ${metadata.name} yet`);
    await sleep(1000);
  }
  console.log(`${spec.source.persistentVolumeClaimName}: removed ${metadata.name}`);
}

const { items } = await call("GET", `${CORE}/persistentvolumeclaims`);
const claims = items
  .filter(({ metadata, status }) => status.phase === "Bound" && !metadata.deletionTimestamp)
  .map(({ metadata }) => metadata.name)
  .filter((name) => name.startsWith(CLAIM_PREFIX) && /^\d+$/.test(name.slice(CLAIM_PREFIX.length)));
if (claims.length === 0) console.log("The site has no volume to back up.");

await Promise.all(
  claims.map((claim) =>
    backUp(claim).catch((failure) => {
      console.log(`${claim}: failed: ${failure.message}`);
      process.exitCode = 1;
    }),
  ),
);
