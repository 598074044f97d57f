// A folder too big for any Kubernetes object, on its way to the volumes.
import { randomBytes } from "node:crypto";
import { range } from "lodash";
import { findingsIn } from "../findings";
import { Stack } from "./stack";
import {
  api,
  cloud,
  eventually,
  expectServing,
  fromPod,
  inPod,
  kubectl,
  liveCluster,
  object,
  podIds,
  podNames,
  rolledOut,
  writeFiles,
} from "./world";

const dev = new Stack("dev");
const video = randomBytes(60_000_000);

/** Pulumi prints each message twice. */
const uploadsIn = (output: string) =>
  output
    .split("\nDiagnostics:")
    .at(-1)!
    .match(/Sending the site to/g)?.length ?? 0;
async function up() {
  const output = await dev.up();
  await rolledOut();
  return uploadsIn(output);
}

beforeAll(async () => {
  await dev.init();
  await cloud("volumes", "sized");
  const pages = range(1000).map((number) => [`pages/${number}/index.html`, `page ${number}`]);
  writeFiles("site", { ...Object.fromEntries(pages), "index.html": "one", "video.mp4": video });
  dev.edit({ "web.content": "site", "web.replicas": 1 });
});

test("a preview sends nothing, and the first up sends it once, to the only pod", async () => {
  expect(uploadsIn(await dev.pulumi("preview"))).toBe(0);
  expect(await up()).toBe(1);
  expect((await fromPod(0, "/video.mp4")).body.equals(video)).toBe(true);
  expect((await fromPod(0, "/pages/999/")).text).toBe("page 999");
  expect((await dev.pulumi("stack", "export")).length).toBeLessThan(300_000);
});

test("unchanged, it changes nothing, and is not sent again", async () => {
  const output = await dev.up("--expect-no-changes");
  expect(uploadsIn(output)).toBe(0);
});

test("an upload that is cut leaves the old site served", async () => {
  writeFiles("site", { "index.html": "two" });
  const [before, { id }] = [await podIds(), await liveCluster()];
  const setFirewall = (enabled: boolean) =>
    api("PUT", `kubernetes/clusters/${id}`, {
      control_plane_firewall: { enabled, allowed_addresses: ["198.51.100.1"] },
    });
  const run = dev.start("up", "--yes", "--skip-preview");
  const isUnderWay = `cd /usr/share/nginx/html/.doks-nginx/archives; until [ -s .upload.* ]; do sleep 0.05; done`;
  await kubectl("exec", "web-0", "-c", "nginx", "--", "sh", "-c", isUnderWay);
  await setFirewall(true);
  expect(findingsIn((await run).all, "error")).toEqual(["upload-failed web.content"]);
  expect([(await fromPod(0)).text, await podIds()]).toEqual(["one", before]);

  await setFirewall(false);
});

test("a volume that is full fails the release with its cause, and keeps the old site until there is room", async () => {
  const before = await podIds();
  await inPod(0, "fallocate -l $(($(df -Pk . | awk 'NR == 2 { print $4 }') - 10000))k mine.bin");
  expect(await dev.upFails()).toMatch(/error: .*volume is full: raise web\.storage.*\[upload-failed\]/);
  expect([(await fromPod(0)).text, await podIds()]).toEqual(["one", before]);

  await inPod(0, "rm mine.bin");
  expect(await up()).toBe(1);
  expect((await fromPod(0)).text).toBe("two");
});

test("a pod that is added by hand gets it from its peer", async () => {
  await kubectl("scale", "statefulset/web", "--replicas=2");
  await rolledOut();
  expect((await fromPod(1, "/video.mp4")).body.equals(video)).toBe(true);
});

test("Recover from lost volumes: an up with no new release sends the site once, to pods that wait for it", async () => {
  dev.edit({ "web.replicas": 2 });
  await kubectl("delete", "pvc", "--all", "--wait=false");
  // A pod that is on its way out could still hand the site to a new one.
  for (const pod of range(2)) await inPod(pod, "rm .doks-nginx/archives/*");
  await kubectl("delete", "pods", "--all");
  await eventually(async () => expect(await kubectl("logs", "web-0", "-c", "publish")).toContain("waiting"));
  expect(await up()).toBe(1);
  await expectServing(podNames(2), "/", "two");
});

test("a site that outgrows its volumes is refused with the size to set, and that size is there in time", async () => {
  writeFiles("site", { "index.html": "four", "large.bin": Buffer.alloc(200_000_000) });
  expect(await dev.fails("preview")).toMatch(/2Gi.*\[content-does-not-fit\]/);

  // Both kinds of claim: one that is in use, and one that the StatefulSet makes at the template's size.
  await kubectl("scale", "statefulset/web", "--replicas=1");
  await eventually(async () => expect((await object("pvc")).items).toHaveLength(1));
  dev.edit({ "web.storage": "2Gi", "web.replicas": 2 });
  expect(await up()).toBe(1);
  await expectServing(podNames(2), "/", "four");
  expect(Number(await inPod(0, "df -Pm . | awk 'NR == 2 { print $2 }'"))).toBe(2048);
  // Who grew each claim first: the upload, and not Pulumi after it.
  const claims = JSON.parse(await kubectl("get", "pvc", "--output=json", "--show-managed-fields")).items;
  for (const { metadata } of claims) expect(JSON.stringify(metadata.managedFields)).toContain('"manager":"doks-nginx"');
  await dev.plansNothing("--refresh");
});
