// prod's backups and restores, for what needs real pods and controllers. `npm test` has each step and each refusal.
import fs from "node:fs";
import execa from "execa";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { findingsIn } from "../mocks/findings";
import { command, killedAfter, listed, succeeds } from "./commands";
import { Stack } from "./stack";
import {
  api,
  apply,
  cloud,
  during,
  eventually,
  fromPod,
  get,
  inPod,
  kubectl,
  leaveData,
  liveCluster,
  object,
  rolledOut,
  writeFiles,
} from "./world";

const prod = new Stack("prod");
const JOB = "system:serviceaccount:web:doks-nginx-backup";
let expectData: (upTo?: number) => Promise<void>;

const billed = async () => (await cloud("bill")).snapshots.map(({ id }: { id: string }) => id) as string[];
const readyPods = async () =>
  (await listed("prod")).filter(({ kind, ready }) => kind === "backup" && ready).map(({ pod }) => pod);

beforeAll(async () => {
  await prod.init();
  writeFiles("site", { "index.html": "first", "removed.3f2a9c1b.js": "of the first release" });
  prod.edit({
    "web.replicas": 2,
    "web.content": "site",
    "web.loadBalancer": true,
    "web.backups": { keep: 1, schedule: DISTANT_SCHEDULE },
  });
  await prod.up();
  expectData = await leaveData(2);
});

test("the schedule takes a snapshot of each claim", async () => {
  // The controller then catches up on the run that it has missed.
  const status = { lastScheduleTime: new Date(Date.now() - 25 * 3_600_000).toISOString() };
  await kubectl("patch", "cronjob/doks-nginx-backup", "--subresource=status", `--patch=${JSON.stringify({ status })}`);
  await eventually(async () =>
    expect((await object("cronjob/doks-nginx-backup")).status.lastSuccessfulTime).toBeDefined(),
  );
  expect(await listed("prod")).toMatchObject([0, 1].map((pod) => ({ pod, ready: true, sizeGiB: 1 })));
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

test("a backup within ten minutes of the last waits, and the next by hand frees it at DigitalOcean, but no other", async () => {
  const others = await billed();
  const waiting = succeeds("backup", "prod");
  await eventually(async () =>
    expect(await kubectl("logs", "job/doks-nginx-backup-now")).toContain("every 10 minutes"),
  );
  await cloud("advance", "11m");
  expect(await waiting).toContain("www-web-0: waiting");

  await cloud("advance", "11m");
  expect(await succeeds("backup", "prod")).toContain("www-web-0: removed");
  expect(await billed()).toEqual([...others, expect.any(String), expect.any(String)]);
  await kubectl("delete", "volumesnapshot/mine");
});

test("in a terminal a restore asks, and no is no; with none, it needs --yes", async () => {
  const options = { input: "no\n", reject: false };
  const { exitCode, stdout } = await execa(
    "script",
    ["-qec", "npm run --silent restore -- prod", "/dev/null"],
    options,
  );
  expect([exitCode, stdout]).toEqual([3, expect.stringMatching(/one at a time[^]*Go ahead\?/)]);
  expect(await command("restore", "prod")).toMatchObject({ exitCode: 2, all: expect.stringContaining("--yes") });
});

describe("after a new release on larger volumes, and with snapshots that are stuck", () => {
  let undo: string[];

  beforeAll(async () => {
    fs.rmSync("site/removed.3f2a9c1b.js");
    writeFiles("site", { "index.html": "second" });
    prod.edit({ "web.storage": "2Gi" });
    await prod.up();
    await cloud("snapshots", "fail");
    await cloud("advance", "2d");
    await kubectl("create", "job", "failing", "--from=cronjob/doks-nginx-backup");
    await rolledOut();
    for (const pod of [0, 1]) await inPod(pod, "rm mine.txt; echo later > later.txt");
  });

  test("drift fails, and says whose backup is overdue and why", async () => {
    const { exitCode, stdout } = await command("drift", "prod");
    expect([exitCode, findingsIn(stdout)]).toEqual([1, ["backup-overdue web-0", "backup-overdue web-1"]]);
    expect(stdout).toMatch(/: backups overdue\n[^]*web-0: .* 2 days old.* has failed: .*500/);
  });

  test("a restore that is killed three times brings the files back beside today's release, and loses no request", async () => {
    async function restore() {
      for (const change of [/POST .*pods/, /claimRef.*www-web-0/, /DELETE .*claims.www-web-1/]) {
        await killedAfter(change, "restore", "prod", "--yes");
      }
      undo = /npm run restore -- (.*)/.exec(await succeeds("restore", "prod", "--yes"))![1].split(" ");
    }
    const { url } = await prod.outputs();
    const answers = await during(restore, async () => (await get(url)).text);
    expect([answers.length > 100, new Set(answers)]).toEqual([true, new Set(["second"])]);
    await expectData();
    // The backup holds the release before today's, so its script lingers, as it did on the volume that is replaced.
    expect([(await fromPod(0, "/later.txt")).status, (await fromPod(0, "/removed.3f2a9c1b.js")).status]).toEqual([
      404, 200,
    ]);
    expect((await object("pvc")).items).toMatchObject(Array(2).fill({ status: { capacity: { storage: "2Gi" } } }));
    const left = await kubectl("get", "pods,pvc,configmaps,networkpolicies,volumesnapshots,volumesnapshotcontents");
    expect(left).not.toContain("restore");
    await cloud("heal");
  });

  test("the printed command undoes it, and first backs out of a swap that was cut", async () => {
    const volumes = (await cloud("bill")).volumes.length;
    await killedAfter(/claimRef.*www-web-0/, "restore", "prod", "--pod", "0", "--yes");
    expect(await succeeds("restore", ...undo, "--yes")).toContain("is closed first");
    expect([await inPod(0, "cat later.txt"), (await fromPod(0, "/mine.txt")).status]).toEqual(["later", 404]);
    expect((await cloud("bill")).volumes).toHaveLength(volumes);
  });
});

describe("with one replica", () => {
  beforeAll(() => void prod.edit({ "web.replicas": 1, "web.loadBalancer": false }));

  test("Recover from a deleted namespace", async () => {
    await kubectl("delete", "namespace/web");
    for (const { id } of (await cloud("bill")).volumes) await eventually(() => api("DELETE", `volumes/${id}`));
    await prod.refresh();
    await prod.up();
    await succeeds("restore", "prod", "--yes");
    await expectData(1);
  });

  test("Recover from a deleted cluster, where the restore asks between the backup and the retained volume", async () => {
    await inPod(0, "echo newest > mine.txt");
    await api("DELETE", `kubernetes/clusters/${(await liveCluster()).id}`);
    expect(findingsIn(await prod.fails("preview"))).toEqual(["cluster-gone cluster"]);
    prod.env.PULUMI_K8S_DELETE_UNREACHABLE = "true";
    await prod.refresh();
    prod.env = {};
    await prod.up();

    const restore = execa("script", ["-qec", "npm run --silent restore -- prod", "/dev/null"], { timeout: 200_000 });
    restore.stdout!.on("data", (text: Buffer) => {
      if (text.includes("Which one?")) restore.stdin!.write("2\n");
      if (text.includes("Go ahead?")) restore.stdin!.write("yes\n");
    });
    expect((await restore).stdout).toMatch(/1\. The backup of[^]*2\. The retained volume[^]*The restore is done/);
    expect((await fromPod(0, "/mine.txt")).text).toBe("newest\n");
  });
});

test("switching backups off keeps them", async () => {
  const before = await billed();
  prod.edit({ "web.backups": false });
  expect(findingsIn(await prod.up())).toEqual(["backups-off web.backups"]);
  expect([await billed(), await readyPods()]).toEqual([before, [0, 0, 1, 1]]);
});
