// A folder too big for any Kubernetes object, on its way to the volumes.
import { randomBytes } from "node:crypto";
import { range } from "lodash";
import { findingsIn } from "../findings";
import { Stack } from "./stack";
import {
  api,
  eventually,
  expectServing,
  fromPod,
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
  const pages = range(3000).map((number) => [`pages/${number}/index.html`, `page ${number}`]);
  writeFiles("site", { ...Object.fromEntries(pages), "index.html": "one", "video.mp4": video });
  dev.edit({ "web.content": "site", "web.replicas": 1 });
});

test("a preview sends nothing, and the first up sends it once, to the only pod", async () => {
  expect(uploadsIn(await dev.pulumi("preview"))).toBe(0);
  expect(await up()).toBe(1);
  expect((await fromPod(0, "/video.mp4")).body.equals(video)).toBe(true);
  expect((await fromPod(0, "/pages/2999/")).text).toBe("page 2999");
  expect((await dev.pulumi("stack", "export")).length).toBeLessThan(300_000);
});

test("unchanged, it is an empty preview, and is not sent again", async () => {
  await dev.plansNothing();
  expect(await up()).toBe(0);
});

test("an upload that is cut leaves the old site served, and the next up finishes it", async () => {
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
  expect(await up()).toBe(1);
  expect((await fromPod(0)).text).toBe("two");
});

test("a pod that is added by hand gets it from its peer", async () => {
  await kubectl("scale", "statefulset/web", "--replicas=2");
  await rolledOut();
  expect((await fromPod(1, "/video.mp4")).body.equals(video)).toBe(true);
});

test("after no replicas, when every volume is new, it is sent once for three pods", async () => {
  writeFiles("site", { "index.html": "three" });
  dev.edit({ "web.replicas": 0 });
  expect(await up()).toBe(0);
  await eventually(async () => expect((await object("pvc")).items).toEqual([]));
  dev.edit({ "web.replicas": 3 });
  expect(await up()).toBe(1);
  await expectServing(podNames(3), "/", "three");
});

test("Recover from lost volumes: an up with no edit sends the site to the pods that wait for it", async () => {
  await kubectl("delete", "pvc", "--all", "--wait=false");
  await kubectl("delete", "pods", "--all");
  await eventually(async () => expect(await kubectl("logs", "web-0", "-c", "publish")).toContain("waiting"));
  expect(await up()).toBe(1);
  await expectServing(podNames(3), "/", "three");
});

test("a site that outgrows its volumes is refused with the size to set, and that size is there in time", async () => {
  writeFiles("site", { "index.html": "four", "large.bin": Buffer.alloc(200_000_000) });
  const refusal = await dev.fails("preview");
  expect([findingsIn(refusal), refusal]).toEqual([
    ["content-does-not-fit web.content"],
    expect.stringContaining("2Gi"),
  ]);

  dev.edit({ "web.storage": "2Gi", "web.replicas": 4 });
  expect(await up()).toBe(1);
  await expectServing(podNames(4), "/", "four");
  // The sandbox's volumes never fill up, so this shows who grew each claim first: the upload, and not Pulumi after it.
  const claims = JSON.parse(await kubectl("get", "pvc", "--output=json", "--show-managed-fields")).items;
  for (const { metadata } of claims) expect(JSON.stringify(metadata.managedFields)).toContain('"manager":"doks-nginx"');
  await dev.plansNothing("--refresh");
});
