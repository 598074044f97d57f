// A stack that e7b7da8 deployed, with rules, a proxy, alerts, several kept releases and a backup, and then rolled back.
// Its volumes are real ext4. That version kept the rules among the settings, and a whole tree for each release.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { mapValues, omit, pick, range } from "lodash";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { findingsIn } from "../mocks/findings";
import { commandsOf, unpackVersion } from "../versions";
import { command, listed, succeeds } from "./commands";
import { Stack } from "./stack";
import { cloud, deletePods, fromPod, identities, inPod, leaveData, podIds, rolledOut, writeFiles } from "./world";

const VERSION = "e7b7da8";
const today = new Stack("prod");
const released = new Stack("prod", unpackVersion(VERSION, path.join(process.env.TMPDIR!, VERSION)));
const HIDDEN = {
  "drafts/a.html": "hidden",
  "en/secret.html": "hidden",
  "members/a.html": "hidden",
  "netlify.toml": "#hidden",
};
const HIDING = "/drafts/* /404.html 404!\n/:lang/secret /404.html 404!\n/members/* /.netlify/functions/auth 200!";

function build(folder: string, page: string, redirect = "/go / 302") {
  fs.rmSync(path.join(folder, "site"), { recursive: true, force: true });
  writeFiles(path.join(folder, "site"), {
    ...{ "index.html": page, [`${page}.3f2a9c1b.js`]: page, "same/same.txt": "same", ...HIDDEN },
    ...{ _redirects: `${redirect}\n${HIDING}`, _headers: "/*\n  X-Team: web" },
  });
}
const releases = async () => JSON.parse((await command("releases", "prod", "--json")).stdout);
const onBothPods = (route: string) => Promise.all(range(2).map((pod) => fromPod(pod, route)));
async function expectServed(page: string) {
  expect(await onBothPods("/")).toMatchObject(Array(2).fill({ text: page, headers: { "x-team": "web" } }));
  expect(await onBothPods("/go")).toMatchObject(Array(2).fill({ status: 302 }));
  for (const file of Object.keys(HIDDEN)) expect((await fromPod(0, `/${file}`)).status).toBe(404);
}

let before: { identities: object; outputs: object; releases: Record<string, string>[]; backups: object[] };
let expectData: () => Promise<void>;

beforeAll(async () => {
  const run = (...args: string[]) =>
    execa("node", ["--require", "tsx/cjs", "src/cli/main.ts", ...args], { cwd: released.folder, timeout: 200_000 });
  await cloud("volumes", "ext4");
  await released.init();
  released.edit({
    "web.replicas": 2,
    "cluster.nodePool": { size: "s-2vcpu-4gb", nodeCount: 2 },
    "web.content": "site",
    "web.loadBalancer": { hostname: "www.example.com" },
    "web.proxy": [{ path: "/api/", to: "http://api.shop:8080" }],
    "web.alerts": { emails: ["ops@example.com"] },
    "web.backups": { schedule: DISTANT_SCHEDULE },
  });
  for (const page of ["first", "second", "third", "bad"]) {
    build(released.folder, page, page === "first" ? "/other / 302" : undefined);
    await released.up();
    await rolledOut();
  }
  expectData = await leaveData(2);
  await run("backup", "prod");
  fs.copyFileSync(released.file, today.file);
  build(".", "bad");
});

test("can be rolled back by today's command before it is upgraded", async () => {
  expect(await succeeds("rollback", "prod", "--yes")).toContain("is live on web-0, web-1");
  expect(await onBothPods("/")).toMatchObject([{ text: "third" }, { text: "third" }]);
  expect((await fromPod(0, "/en/secret.html")).text).toBe("hidden");
  before = {
    identities: await identities(),
    outputs: await released.outputs(),
    releases: await releases(),
    backups: await listed("prod"),
  };
});

test("is guarded from its first preview, also against a folder that has lost its rules", async () => {
  fs.rmSync("site/_redirects");
  expect(await today.refusal({})).toEqual(["rules-file-removed web.content", "withheld-file-published web.content"]);
  build(".", "bad");
});

test("keeps all that holds data or an address, stays rolled back, and keeps its releases", async () => {
  expect(findingsIn(await today.up(), "warning")).toContain("rolled-back web.content");
  await rolledOut();
  expect([await identities(), await listed("prod")]).toEqual([before.identities, before.backups]);
  expect(await today.outputs()).toMatchObject(omit(before.outputs, "kubeconfig", "release"));
  await expectData();
  await expectServed("third");
  expect((await fromPod(0, "/bad.3f2a9c1b.js")).text).toBe("bad");

  const now = await releases();
  expect(now).toMatchObject(before.releases.map((one) => pick(one, "createdAt", "live", "sameSettings")));
  expect(now.map(({ sameSettings }: { sameSettings: boolean }) => sameSettings)).toEqual([true, true, true, false]);
  expect(mapValues(now[0], (value) => (value === null ? "null" : typeof value))).toMatchObject(
    commandsOf(VERSION)!.releasesJson!,
  );
  await today.plansNothing("--refresh");
});

test("has the hidden files in no kept release, and each of those holds only what differs", async () => {
  for (const pod of range(2)) {
    expect(await inPod(pod, "find . -name lost+found -prune -o -type f -exec grep -lE '^#?hidden$' {} + || true")).toBe(
      "",
    );
    expect(await inPod(pod, "find .doks-nginx -name same.txt")).toBe(".doks-nginx/current/same/same.txt");
  }
});

test("goes to each kept release with no restart, by the id that it had", async () => {
  const [pods, [bad, , , first]] = [await podIds(), before.releases];
  await succeeds("rollback", "prod", "--yes");
  await expectServed("second");
  expect((await command("rollback", "prod", "--to", first.id, "--yes")).all).toContain("--across-settings");
  await succeeds("rollback", "prod", "--to", first.id, "--across-settings", "--yes");
  await expectServed("first");
  await succeeds("rollback", "prod", "--to", bad.id, "--yes");
  await expectServed("bad");
  expect(await podIds()).toEqual(pods);
});

test("restores a backup of the earlier version, and the hidden files in that do not come back", async () => {
  await inPod(0, "rm mine.txt");
  await succeeds("restore", "prod", "--pod", "0", "--yes");
  await expectData();
  await expectServed("bad");
});

test("with a volume that is out of inodes, takes no release, and still starts on the one that it has", async () => {
  // The volume has 65,536 inodes, which ends the loop.
  await inPod(
    1,
    "mkdir mine; cd mine; for name in $(seq 70000); do true >$name || break; done 2>/dev/null; df -Pi . | grep 100%",
  );
  build(".", "last");
  expect(await today.upFails()).toMatch(/web-1: the volume is full: raise web\.storage/);
  await deletePods();
  await rolledOut();
  await expectServed("bad");
  await inPod(1, "rm -r mine");
  await today.up();
  await expectServed("last");
});
