// The prod stack keeps its data through everything, its own teardown included.
import { listed, succeeds } from "./commands";
import { changesIn, Stack } from "./stack";
import {
  askService,
  cloud,
  during,
  eventually,
  expectServing,
  fromPod,
  inPod,
  kubectl,
  leaveData,
  liveCluster,
  object,
  podIds,
  podNames,
  pods,
  rolledOut,
} from "./world";

const prod = new Stack("prod");
const POOL = "doks.digitalocean.com/node-pool";
let expectData: (upTo?: number) => Promise<void>;

const claimSizes = async () =>
  (await object("pvc")).items.map((claim: { status: { capacity: object } }) => claim.status.capacity);

async function drainNodeOfFirstPod() {
  const { nodeName } = (await pods())[0].spec;
  await kubectl("drain", nodeName);
  await rolledOut();
  expect((await pods()).map(({ spec }) => spec.nodeName)).not.toContain(nodeName);
  await kubectl("uncordon", nodeName);
}

beforeAll(async () => {
  await prod.init();
  await prod.up();
  expectData = await leaveData(3);
});

test("prod is highly available, with a pod on each node", async () => {
  await expectServing(podNames(3));
  expect(await liveCluster()).toMatchObject({
    ha: true,
    auto_upgrade: true,
    node_pools: [{ auto_scale: true, count: 3 }],
  });
  expect(new Set((await pods()).map(({ spec }) => spec.nodeName)).size).toBe(3);
});

test("Grow the volumes, with no restart", async () => {
  const before = await podIds();
  prod.edit({ "web.storage": "5Gi" });
  expect(changesIn(await prod.up())).toEqual({ updated: 3 });
  await eventually(async () => expect(await claimSizes()).toEqual(Array(3).fill({ storage: "5Gi" })));
  expect(await podIds()).toEqual(before);
});

test("with one replica, a drain finishes and the data moves along", async () => {
  prod.edit({ "web.replicas": 1 });
  await prod.up();
  await rolledOut();
  await drainNodeOfFirstPod();
  await expectData(1);
});

test("down to none and up to four: the data is back, and the new claim has the new size", async () => {
  prod.edit({ "web.replicas": 0 });
  await prod.up();
  await eventually(async () => expect(await pods()).toEqual([]));
  prod.edit({ "web.replicas": 4 });
  await prod.up();
  await expectData();
  await eventually(async () => expect(await claimSizes()).toEqual(Array(4).fill({ storage: "5Gi" })));
});

test("Move the site to a pool of its own, with a new image and new settings: one pod at a time, and no request fails", async () => {
  await inPod(0, "echo edited > index.html");
  prod.edit({
    "cluster.nodePools.big": { size: "s-4vcpu-8gb", nodeCount: 1 },
    "web.nodeSelector": { [POOL]: "big" },
    "web.replicas": 3,
    "web.image": "docker.io/library/nginx:1.31.4-alpine-slim",
    "web.nginx": "add_header X-Team web;",
  });
  const answers = await during(() => prod.up().then(rolledOut), askService);
  expect(answers.length).toBeGreaterThan(50);
  expect(
    answers.filter((answer) => typeof answer === "string" || answer.status !== 200 || answer.addresses < 2),
  ).toEqual([]);
  expect(await fromPod(0)).toMatchObject({ text: "edited\n", headers: { "x-team": "web" } });
  expect((await object("pod/web-0")).spec.containers[0].image).toContain("1.31.4");
  for (const { spec } of await pods()) {
    expect((await object(`node/${spec.nodeName}`)).metadata.labels[POOL]).toBe("big");
  }
  await expectData();
});

test("the default pool then shrinks", async () => {
  prod.edit({ "cluster.nodePool": { size: "s-2vcpu-4gb", nodeCount: 1 } });
  await prod.up();
  expect((await liveCluster()).node_pools).toMatchObject([{ count: 1 }, { name: "big", count: 1 }]);
});

test("Tear prod down: refused with the site up; once unprotected, the volumes stay", async () => {
  expect(await prod.fails("destroy", "--yes")).toContain("protect");
  await expectData();
  prod.edit({ protect: false });
  expect(changesIn(await prod.up())).toEqual({});
  await prod.destroy();
  expect(await cloud("bill")).toMatchObject({ clusters: [], volumes: Array(4).fill({ size_gigabytes: 5 }) });
});

test("Put retained volumes back, under a new cluster", async () => {
  prod.edit({ protect: true, "web.replicas": 0 });
  await prod.up();
  const retained = (await listed("prod")).filter(({ kind }) => kind === "volume");
  expect(retained).toMatchObject([0, 1, 2, 3].map((pod) => ({ pod, sizeGiB: 5 })));
  await succeeds("restore", "prod", "--from", retained[0].id, "--yes");
  prod.edit({ "web.replicas": 1 });
  await prod.up();
  await expectData(1);
  expect((await cloud("bill")).volumes).toHaveLength(4);
});
