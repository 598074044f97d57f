// Restores on dev: one replica, volumes that go with their claims, and all that can go wrong on the way.
import fs from "node:fs";
import execa from "execa";
import { findingsIn } from "../findings";
import { command, killedAfter, killedAtEachStep, listed, succeeds } from "./commands";
import { Stack } from "./stack";
import { api, cloud, EMPTY_BILL, eventually, expectServing, inPod, kubectl, object, podNames } from "./world";
import { fromPod, podIds, rolledOut, writeFiles } from "./world";

const dev = new Stack("dev");
const volumeIds = async () => (await cloud("bill")).volumes.map(({ id }: { id: string }) => id) as string[];
const leftovers = () =>
  kubectl("get", "pods,pvc,configmaps,networkpolicies,volumesnapshots,volumesnapshotcontents", "--output=name");

async function backUpWith(text: string) {
  await inPod(0, `echo ${text} > mine.txt`);
  await cloud("advance", "11m");
  await succeeds("backup", "dev");
  return (await listed("dev"))[0].id;
}

async function expectMine(text: string) {
  await expectServing(podNames(1), "/mine.txt", text);
  await expectServing(podNames(1), "/", "second");
}

async function deleteVolume(id: string) {
  const { name } = (await cloud("bill")).volumes.find((volume: { id: string }) => volume.id === id);
  await kubectl("delete", "pv", name);
  await eventually(() => api("DELETE", `volumes/${id}`));
}

let backup: string;
let firstVolume: string;
const backOut = () => succeeds("restore", "dev", "--from", firstVolume, "--yes");

beforeAll(async () => {
  await dev.init();
  writeFiles("site", { "index.html": "first", "removed.js": "of the first release" });
  dev.edit({
    "web.replicas": 1,
    "web.content": "site",
    "web.storageClass": "do-block-storage-xfs",
    "web.backups": { keep: 1 },
  });
  await dev.up();
  await rolledOut();
  [firstVolume] = await volumeIds();
});

test("with nothing to restore, or a wrong argument, nothing changes", async () => {
  for (const [exitCode, text, ...args] of [
    [1, "has no ready backup"],
    [1, "has no backup or volume", "--from", "nothing"],
    [1, "There is no pod web-7", "--pod", "7"],
    [2, "the pod's number", "--pod", "first"],
  ] as const) {
    expect(await command("restore", "dev", "--yes", ...args)).toMatchObject({
      exitCode,
      all: expect.stringContaining(text),
    });
  }
  expect(await volumeIds()).toEqual([firstVolume]);
});

test("a snapshot that is slow counts only once it is ready, and holds the files of its start", async () => {
  const earlier = await backUpWith("early");
  await cloud("snapshots", "slow");
  const waiting = backUpWith("saved");
  await eventually(async () => expect((await cloud("bill")).snapshots).toHaveLength(2));
  await inPod(0, "echo changed > mine.txt");
  expect(await listed("dev")).toMatchObject([{ ready: false }, { id: earlier, ready: true }]);
  await cloud("heal");
  backup = await waiting;
  expect(await listed("dev")).toMatchObject([{ id: backup, ready: true }]);
});

test("in a terminal it asks, and no is no", async () => {
  const { exitCode, stdout } = await execa("script", ["-qec", "npm run --silent restore -- dev", "/dev/null"], {
    input: "no\n",
    reject: false,
  });
  expect([exitCode, stdout]).toEqual([3, expect.stringMatching(/site is down[^]*Go ahead\?/)]);
  expect(await volumeIds()).toEqual([firstVolume]);
});

test("a restore that is killed at each of its steps loses nothing, and its backup is not pruned meanwhile", async () => {
  writeFiles("site", { "index.html": "second" });
  fs.rmSync("site/removed.js");
  dev.edit({ "web.storage": "2Gi" });
  await dev.up();
  await rolledOut();

  let hasBackedUp = false;
  async function afterEachKill() {
    expect(await volumeIds()).toContain(firstVolume);
    if (hasBackedUp) return;
    hasBackedUp = true;
    await backUpWith("damaged");
    expect(await listed("dev")).toMatchObject([{}, { id: backup }]);
  }
  const isOver = async () => !(await leftovers()).includes("configmap/doks-nginx-restore");
  expect(await killedAtEachStep(["restore", "dev", "--yes"], afterEachKill, isOver)).toBeGreaterThan(15);

  await expectMine("saved");
  expect(await fromPod(0, "/removed.js")).toMatchObject({ status: 404 });
  expect(await leftovers()).not.toContain("restore");
  expect(await volumeIds()).toEqual([firstVolume, expect.any(String)]);
  const { volumeName } = (await object("pvc/www-web-0")).spec;
  expect((await object(`pv/${volumeName}`)).spec.persistentVolumeReclaimPolicy).toBe("Delete");
  await dev.plansNothing("--refresh");
});

test("it is undone from the retained volume, which grows to the claim's size, also if that is cut at a step", async () => {
  dev.edit({ "web.storage": "3Gi" });
  await dev.up();
  // Another restore that was cut short comes first, and leaves no volume behind.
  const hasVolume = async () => (await volumeIds()).length === 3;
  await killedAtEachStep(["restore", "dev", "--yes"], () => Promise.resolve(), hasVolume);

  expect(await command("restore", "dev", "--from", "a-typo", "--yes")).toMatchObject({ exitCode: 1 });
  expect(await leftovers()).toContain("configmap/doks-nginx-restore");
  expect(await succeeds("restore", "dev", "--from", firstVolume, "--yes")).toContain("is closed first");
  await expectMine("damaged");
  await eventually(async () =>
    expect((await cloud("bill")).volumes).toMatchObject(Array(2).fill({ size_gigabytes: 3 })),
  );
  await dev.plansNothing("--refresh");
});

describe("a restore that is cut in its swap is backed out of", () => {
  test("with no restart, while the pod has its claim", async () => {
    const before = [await podIds(), await volumeIds()];
    await killedAfter(/claimRef.*www-web-0/, ["restore", "dev", "--from", backup, "--yes"]);
    expect(await backOut()).toContain("No pod restarts");
    await eventually(async () => expect([await podIds(), await volumeIds()]).toEqual(before));
    expect(await leftovers()).not.toContain("restore");
  });

  test("by a second swap and with a plan that says so, once the claim is deleted", async () => {
    await killedAfter(/DELETE .*claims.www-web-0/, ["restore", "dev", "--from", backup, "--yes"]);
    const [copy] = (await volumeIds()).slice(-1);
    expect(await backOut()).toMatch(/too far with web-0[^]*stay on a retained[^]*web-0 gets the retained volume/);
    await expectMine("damaged");
    await deleteVolume(copy);
  });

  test("with the new volume kept, once the pod has used that and has lost its claim", async () => {
    await killedAfter(/DELETE .*pods.web-0/, ["restore", "dev", "--from", backup, "--yes"]);
    const [used] = (await volumeIds()).slice(-1);
    await eventually(() => expectMine("saved"));
    await kubectl("delete", "pvc/www-web-0", "--wait=false");
    await kubectl("delete", "pod/web-0");
    await eventually(async () => expect((await volumeIds()).at(-1)).not.toBe(used));
    const [empty] = (await volumeIds()).slice(-1);
    await dev.up();
    await backOut();
    expect(await volumeIds()).toContain(used);
    for (const id of [used, empty]) await deleteVolume(id);
  });
});

test("a plan that another restore overtakes before the answer is made anew", async () => {
  const asking = execa("script", ["-qec", "npm run --silent restore -- dev", "/dev/null"], { reject: false });
  let shown = "";
  asking.stdout!.on("data", (chunk) => (shown += chunk));
  const questions = (count: number) =>
    eventually(() => Promise.resolve(expect(shown.match(/Go ahead\?/g)).toHaveLength(count)));
  await questions(1);
  await killedAfter(/POST .*configmaps/, ["restore", "dev", "--pod", "0", "--yes"]);
  asking.stdin!.write("yes\n");
  await questions(2);
  asking.stdin!.end("no\n");
  expect([(await asking).exitCode, shown]).toEqual([3, expect.stringMatching(/new plan[^]*is closed first/)]);
  await backOut();
});

test("of two restores at once, the later takes over, and the pod gets that one's backup", async () => {
  await backUpWith("wanted");
  const [{ id }, retained] = await listed("dev");
  const first = command("restore", "dev", "--from", retained.id, "--yes");
  await eventually(() => kubectl("get", "pvc/doks-nginx-restore"));
  await succeeds("restore", "dev", "--from", id, "--yes");
  expect(await first).toMatchObject({ exitCode: 1, all: expect.stringContaining("has taken over") });
  await expectMine("wanted");

  // Were it another stack's, the volume would be taken from its owner.
  for (const { name } of (await api("GET", "tags")).tags.filter(({ name }: { name: string }) =>
    name.endsWith(retained.id),
  )) {
    await api("DELETE", `tags/${name}`);
    await api("POST", "tags", { name: name.replace(":dev:", ":prod:") });
  }
  expect(await command("restore", "dev", "--pod", "0", "--from", retained.id, "--yes")).toMatchObject({
    exitCode: 1,
    all: expect.stringContaining("not this stack's"),
  });
});

test("a backup that someone has deleted at DigitalOcean is neither restored nor counted", async () => {
  const id = await backUpWith("last");
  await api("DELETE", `snapshots/${id}`);
  expect(await listed("dev")).toMatchObject([{ id, ready: false }, { kind: "volume" }]);
  expect(await command("restore", "dev", "--from", id, "--yes")).toMatchObject({ exitCode: 1 });
  await cloud("advance", "2d");
  expect(await command("drift", "dev")).toMatchObject({
    exitCode: 1,
    all: expect.stringContaining("deleted at DigitalOcean"),
  });
});

test("a backup outlives a rebuild, and one of another file system costs no claim", async () => {
  backup = await backUpWith("xfs");
  dev.edit({ "web.namespace": "other", "web.storageClass": "do-block-storage", "web.timeout": "30s" });
  await dev.up();
  const restoring = () => command("restore", "dev", "--pod", "0", "--from", backup, "--yes");
  expect(await restoring()).toMatchObject({ exitCode: 1, all: expect.stringContaining("holds xfs") });

  // With no record of its file system, it takes the trial to find that out.
  for (const { name } of (await api("GET", "tags")).tags) {
    if (name.includes(":xfs:")) await api("DELETE", `tags/${name}`);
  }
  const before = await volumeIds();
  expect(await restoring()).toMatchObject({
    exitCode: 1,
    all: expect.stringMatching(/not mounted[^]*has changed no pod/),
  });
  await eventually(async () => expect(await volumeIds()).toEqual(before));
  await expectServing(podNames(1, "web", "nginx.other.svc.cluster.local"), "/", "second");
});

test("a new cluster would cost dev its backups, which the preview says, and a destroy leaves nothing billed", async () => {
  const revert = dev.edit({ "cluster.region": "fra1" });
  expect(findingsIn(await dev.pulumi("preview").finally(revert))).toContain(
    "backups-deleted cluster.destroyAllAssociatedResources",
  );
  await dev.destroy();
  expect(await cloud("bill")).toEqual(EMPTY_BILL);
});
