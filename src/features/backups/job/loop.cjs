// The backup job's loop. `kubernetes` and `clock` have the interfaces of src/clients, and `log` prints a line.
const { BY_HAND, isReady, nextStep } = require("./next-step.cjs");

const SNAPSHOT_API = "snapshot.storage.k8s.io/v1";
const BACKUP_OF = "doks-nginx/backup-of";
const RESTORE = "doks-nginx-restore";

const ignoring = (status, call) =>
  call.then(
    (answer) => answer ?? true,
    (failure) => (failure.status === status ? undefined : Promise.reject(failure)),
  );

/** Backs up each of the site's PersistentVolumeClaims. Returns true if every backup succeeded. */
async function takeBackups(env, { kubernetes, clock, log }) {
  const { NAMESPACE: namespace, CLAIM_PREFIX: claimPrefix, SNAPSHOT_CLASS: snapshotClass } = env;
  // A Job that the CronJob starts has its scheduled time as a name suffix. A Job that is started by hand does not.
  const isScheduled = /^doks-nginx-backup-\d{8}$/.test(env.JOB_NAME);
  const settings = { keep: Number(env.KEEP), waitMinutes: Number(env.WAIT_MINUTES), isScheduled };
  const claims = kubernetes.objects({ apiVersion: "v1", name: "PersistentVolumeClaim" }, namespace);
  const configMaps = kubernetes.objects({ apiVersion: "v1", name: "ConfigMap" }, namespace);
  const snapshots = kubernetes.objects({ apiVersion: SNAPSHOT_API, name: "VolumeSnapshot" }, namespace);
  const contents = kubernetes.objects({ apiVersion: SNAPSHOT_API, name: "VolumeSnapshotContent" });

  async function observe(claim) {
    const own = (await snapshots.list({ [BACKUP_OF]: claim })).filter(
      ({ metadata, spec }) => spec.volumeSnapshotClassName === snapshotClass && !metadata.deletionTimestamp,
    );
    // A snapshot is in use if a restore lists it in its ConfigMap, or if a pending claim has it as its dataSource.
    const restore = await ignoring(404, configMaps.read(RESTORE));
    const allClaims = await claims.list();
    const filling = allClaims.filter(({ status }) => status.phase === "Pending");
    const current = allClaims.find(({ metadata }) => metadata.name === claim);
    if (!current) throw new Error("the claim was deleted");
    const inUse = [
      ...(restore?.data?.snapshots?.split(",") ?? []),
      ...filling.map(({ spec }) => spec.dataSource?.name),
    ];
    return { claim: current, snapshots: own, inUse, now: clock.now() };
  }

  async function take(claim) {
    const name = `${claim}-${new Date(clock.now()).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}`;
    const spec = { volumeSnapshotClassName: snapshotClass, source: { persistentVolumeClaimName: claim } };
    const labels = { [BACKUP_OF]: claim, [BY_HAND]: String(!isScheduled) };
    // A 409 means that an earlier attempt of this request has already created the VolumeSnapshot.
    await ignoring(409, snapshots.create(name, { metadata: { labels }, spec }));
    return name;
  }

  /** The Retain policy would leave the snapshot billed at DigitalOcean, so the policy is set to Delete first. */
  async function deleteSnapshot({ metadata }) {
    const content = `snapcontent-${metadata.uid}`;
    await ignoring(404, contents.patch(content, { spec: { deletionPolicy: "Delete" } }));
    await ignoring(404, snapshots.delete(metadata.name));
    // The VolumeSnapshotContent exists until the CSI driver has deleted the snapshot at DigitalOcean.
    for (let poll = 1; await ignoring(404, contents.delete(content)); poll++) {
      if (poll === 120) throw new Error(`DigitalOcean has not deleted ${metadata.name} yet`);
      await clock.sleep(1000);
    }
  }

  async function backUp(claim, say) {
    let awaited;
    for (let poll = 1; ; poll++) {
      const seen = await observe(claim);
      const step = nextStep(settings, seen, awaited);
      if (seen.snapshots.some((one) => one.metadata.name === awaited?.name && isReady(one))) {
        say(`${awaited.name} is ready`);
      }
      if (!step) return;
      if (step.fail) throw new Error(step.fail);
      for (const snapshot of step.remove ?? []) {
        await deleteSnapshot(snapshot);
        say(`removed ${snapshot.metadata.name}`);
      }
      if (step.take || step.adopt) {
        awaited = { name: step.adopt ?? (await take(claim)), since: seen.now, lastHealthyAt: seen.now };
        if (step.take) say(`taking ${awaited.name}`);
      }
      if (step.isHealthy) awaited.lastHealthyAt = seen.now;
      if (step.wait === "rate limit")
        say("waiting, since DigitalOcean takes one snapshot of a volume every 10 minutes");
      if (step.wait) await clock.sleep(Math.min(poll * 500, 5000));
    }
  }

  const names = (await claims.list())
    .filter(({ metadata, status }) => status.phase === "Bound" && !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name)
    .filter((name) => name.startsWith(claimPrefix) && /^\d+$/.test(name.slice(claimPrefix.length)));
  if (names.length === 0) log("The site has no volume to back up.");

  const results = names.map(async (claim) => {
    const said = new Set();
    function say(text) {
      if (!said.has(text)) log(`${claim}: ${text}`);
      said.add(text);
    }
    try {
      await backUp(claim, say);
      return true;
    } catch (failure) {
      say(`failed: ${failure.message}`);
      return false;
    }
  });
  return (await Promise.all(results)).every(Boolean);
}

module.exports = { takeBackups };
