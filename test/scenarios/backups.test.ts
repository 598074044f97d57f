// prod's backups: taken, pruned, noticed when they fail, and restored after each kind of loss.
import execa from "execa";
import { findingsIn } from "../findings";
import { command, listed, succeeds } from "./commands";
import { Stack } from "./stack";
import { api, apply, cloud, during, eventually, fromPod, get, inPod, kubectl, leaveData } from "./world";
import { liveCluster, object, rolledOut, writeFiles } from "./world";

const prod = new Stack("prod");
const JOB = "system:serviceaccount:web:doks-nginx-backup";
let expectData: () => Promise<void>;

const billed = async () => (await cloud("bill")).snapshots.map(({ id }: { id: string }) => id) as string[];
const readyPods = async () =>
  (await listed("prod")).filter(({ kind, ready }) => kind === "backup" && ready).map(({ pod }) => pod);

async function backUp() {
  await cloud("advance", "11m");
  return succeeds("backup", "prod");
}

async function release(text: string) {
  writeFiles("site", { "index.html": text });
  await prod.up();
  await rolledOut();
}

beforeAll(async () => {
  await prod.init();
  prod.edit({ "web.content": "site", "web.loadBalancer": true, "web.backups": { keep: 2 } });
  await release("first");
  expectData = await leaveData(3);
});

test("the schedule takes a snapshot of each claim, that of an earlier replica too", async () => {
  const soon = new Date(Date.now() + 80_000);
  const schedule = `${soon.getUTCMinutes()} ${soon.getUTCHours()} * * *`;
  const revert = prod.edit({ "web.replicas": 2, "web.backups.schedule": schedule });
  await prod.up();
  await eventually(
    async () => expect((await object("cronjob/doks-nginx-backup")).status.lastSuccessfulTime).toBeDefined(),
    150,
  );
  expect(await listed("prod")).toMatchObject([0, 1, 2].map((pod) => ({ pod, ready: true, sizeGiB: 1 })));
  expect(await billed()).toHaveLength(3);
  revert();
  await prod.up();
});

test("the job may not touch a snapshot that a person made, nor read a Secret", async () => {
  await cloud("advance", "11m");
  await apply({
    apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshot",
    metadata: { name: "mine", labels: { "doks-nginx/backup-of": "www-web-0" } },
    spec: { source: { persistentVolumeClaimName: "www-web-0" } },
  });
  await kubectl("wait", "volumesnapshot/mine", "--for=jsonpath={.status.readyToUse}=true");
  const content = `volumesnapshotcontent/snapcontent-${(await object("volumesnapshot/mine")).metadata.uid}`;
  const asJob = (...args: string[]) => execa("kubectl", ["--namespace=web", `--as=${JOB}`, ...args], { reject: false });
  const route = `/apis/snapshot.storage.k8s.io/v1/${content.replace("/", "s/")}`;
  expect((await asJob("delete", "--raw", route)).stderr).toContain("ValidatingAdmissionPolicy");
  for (const question of ["get secrets", "delete pvc", "create pods", "list volumesnapshotcontents"]) {
    expect([question, (await asJob("auth", "can-i", ...question.split(" "))).stdout]).toEqual([question, "no"]);
  }
  await expect(inPod(0, "ls /var/run/secrets/kubernetes.io")).rejects.toThrow("No such file");
});

test("a backup within ten minutes of the last waits, and pruning frees the oldest at DigitalOcean", async () => {
  const [first] = await listed("prod");
  const waiting = succeeds("backup", "prod");
  await eventually(async () => expect(await kubectl("get", "volumesnapshots", "--output=json")).toContain("429"));
  await eventually(async () =>
    expect(await kubectl("logs", "job/doks-nginx-backup-now")).toContain("every 10 minutes"),
  );
  await cloud("advance", "11m");
  expect(await waiting).toContain("www-web-0: waiting");

  expect(await backUp()).toContain("removed");
  expect(await readyPods()).toEqual([0, 0, 1, 1, 2, 2]);
  expect(await billed()).toHaveLength(6 + 1);
  expect(await billed()).not.toContain(first.id);
  await kubectl("delete", "volumesnapshot/mine");
});

test("while new snapshots fail, none is pruned, and drift says whose and why", async () => {
  expect(await command("drift", "prod")).toMatchObject({ exitCode: 0 });
  prod.edit({ "web.backups.keep": 1 });
  await prod.up();
  const before = await billed();
  await cloud("snapshots", "fail");
  await cloud("advance", "2d");
  for (let night = 0; night < 2; night++) {
    expect(await command("backup", "prod")).toMatchObject({
      exitCode: 1,
      all: expect.stringMatching(/www-web-1: failed: .*500/),
    });
  }
  expect(await billed()).toEqual(before);
  expect((await listed("prod")).filter(({ ready }) => !ready).map(({ pod }) => pod)).toEqual([0, 1, 2]);

  const { exitCode, stdout } = await command("drift", "prod");
  expect([exitCode, findingsIn(stdout)]).toEqual([1, [0, 1, 2].map((pod) => `backup-overdue web-${pod}`)]);
  expect(stdout).toMatch(/: backups overdue\n[^]*web-0: .* 2 days old.* has failed: .*500/);
});

test("a deleted file comes back beside today's release, even while a snapshot of its claim is stuck", async () => {
  await release("second");
  await inPod(1, "rm mine.txt; echo later > later.txt");
  const others = await kubectl("get", "pod/web-0", "pod/web-2", "--output=jsonpath={..uid}");

  expect(await command("restore", "prod", "--pod", "1")).toMatchObject({
    exitCode: 2,
    all: expect.stringContaining("--yes"),
  });
  const [{ id: ofAnother }] = await listed("prod").then((all) => all.filter(({ pod, ready }) => pod === 0 && ready));
  expect((await command("restore", "prod", "--pod", "1", "--from", ofAnother)).all).toContain("another pod, web-0");
  const printed = await succeeds("restore", "prod", "--pod", "1", "--yes");
  await expectData();
  expect([(await fromPod(1)).text, (await fromPod(1, "/later.txt")).status]).toEqual(["second", 404]);
  expect(await kubectl("get", "pod/web-0", "pod/web-2", "--output=jsonpath={..uid}")).toBe(others);
  await prod.plansNothing("--refresh");

  // As it says to undo it.
  const [, name, args] = /npm run (\w+) -- (.*)/.exec(printed)!;
  await succeeds(name, ...args.split(" "), "--yes");
  expect([await inPod(1, "cat later.txt"), (await fromPod(1, "/mine.txt")).status]).toEqual(["later", 404]);
  expect(await succeeds(name, ...args.split(" "), "--yes")).toContain("has that volume already");
  await cloud("heal");
  // Taken any later, the other pods' stuck snapshots would hold the next backup up for ten minutes.
  await kubectl("wait", "volumesnapshots", "--all", "--for=jsonpath={.status.readyToUse}=true");
});

test("all pods are restored onto volumes that have grown since, and no request is lost", async () => {
  await inPod(1, "echo data-1 > mine.txt");
  await backUp();
  expect(await readyPods()).toEqual([0, 1, 2]);
  prod.edit({ "web.storage": "3Gi" });
  await prod.up();
  for (let pod = 0; pod < 3; pod++) await inPod(pod, "rm mine.txt");

  const { url } = await prod.outputs();
  const answers = await during(
    () => succeeds("restore", "prod", "--yes"),
    async () => (await get(url)).text,
  );
  expect([answers.length > 100, new Set(answers)]).toEqual([true, new Set(["second"])]);
  await expectData();
  expect((await object("pvc")).items).toMatchObject(Array(3).fill({ status: { capacity: { storage: "3Gi" } } }));
  expect(await command("drift", "prod")).toMatchObject({ exitCode: 0 });
});

test("Recover from a deleted namespace", async () => {
  const before = await billed();
  await kubectl("delete", "namespace/web");
  await prod.refresh();
  await prod.up();
  await rolledOut();
  await succeeds("restore", "prod", "--yes");
  await expectData();

  // What has outlived the namespace is never pruned.
  await backUp();
  expect(await billed()).toEqual(expect.arrayContaining(before));
  expect(await readyPods()).toEqual([0, 0, 1, 1, 2, 2]);
});

test("after the loss of the cluster, each pod gets its own backup in a new one", async () => {
  await api("DELETE", `kubernetes/clusters/${(await liveCluster()).id}`);
  for (const { id } of (await cloud("bill")).volumes) await api("DELETE", `volumes/${id}`);
  expect(await readyPods()).toEqual([0, 0, 1, 1, 2, 2]);

  prod.env.PULUMI_K8S_DELETE_UNREACHABLE = "true";
  await prod.refresh();
  prod.env = {};
  await prod.up();
  await rolledOut();
  await succeeds("restore", "prod", "--yes");
  await expectData();
  await prod.plansNothing("--refresh");
});

test("switching backups off keeps them, and so does tearing prod down", async () => {
  await backUp();
  const before = await billed();
  prod.edit({ "web.backups": undefined });
  expect(findingsIn(await prod.pulumi("up", "--yes"))).toEqual(["backups-off web.backups"]);
  expect((await prod.pulumi("up", "--yes")).match(/^ {4}warning: .*\[no-backups\]/gm)).toHaveLength(1);
  expect(await command("backup", "prod")).toMatchObject({ exitCode: 1, all: expect.stringContaining("web.backups") });

  prod.edit({ protect: false });
  await prod.up();
  await prod.destroy();
  expect(await billed()).toEqual(before);
  expect(await readyPods()).toHaveLength(9);
});
