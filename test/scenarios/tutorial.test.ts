// The tutorial, as it is written. Its stack then gets bigger nodes.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { findingsIn } from "../findings";
import { command, killedAtEachStep, succeeds } from "./commands";
import { changesIn, Stack } from "./stack";
import { api, cloud, during, get, identities, kubectl, leaveData, liveCluster, object, pods, rolledOut } from "./world";

const prod = new Stack("prod");
const URL = "https://www.example.com";
let expectData: () => Promise<void>;

const sizesUnderPods = async () =>
  Promise.all(
    (await pods()).map(
      async ({ spec }) => (await object(`node/${spec.nodeName}`)).metadata.labels["node.kubernetes.io/instance-type"],
    ),
  );

test("the tutorial's commands lead to a site on HTTPS, with backups and a report", async () => {
  const blocks = [...fs.readFileSync("docs/tutorial.md", "utf8").matchAll(/```sh\n([^`]+)```/g)].map(
    ([, block]) => block,
  );
  const printed = [];
  for (const block of blocks) {
    const options = { env: { PULUMI_SKIP_CONFIRMATIONS: "true" }, all: true, timeout: 200_000 };
    printed.push((await execa("bash", ["-ec", block], options)).all);
    if (block.includes("pulumi up")) await rolledOut();
  }
  expect(printed.join("\n")).toMatch(
    /<h1>Hello<\/h1>[^]*web-2 +backup .* yes[^]*restarts pods[^]*site stays up[^]*1 file is changed: `index.html`[^]*125\.56[^]*no changes/,
  );
  expect((await get(URL)).text).toContain("Hello again");
});

test("a size that cannot work is refused, and nothing changes without a yes", async () => {
  const before = await liveCluster();
  await kubectl(
    "run",
    "big",
    "--namespace=default",
    "--image=nginx:1.30",
    "--overrides",
    JSON.stringify({
      spec: {
        containers: [
          { name: "big", image: "nginx:1.30", command: ["sleep", "999"], resources: { requests: { memory: "1500M" } } },
        ],
      },
    }),
  );
  for (const [exitCode, text, ...args] of [
    [1, "Some that it has: s-4vcpu-8gb", "s-4vcpu-9gb", "--yes"],
    [1, "[size-too-small]", "s-1vcpu-1gb", "--yes"],
    [1, "default/big requests more", "s-2vcpu-2gb", "--yes"],
    [2, "125.56 to 173.56 before, 197.56 to 293.56 after", "s-4vcpu-8gb"],
  ] as const) {
    expect(await command("resize", "prod", ...args)).toMatchObject({ exitCode, all: expect.stringContaining(text) });
  }
  await kubectl("delete", "pod/big", "--namespace=default", "--now");

  await kubectl("set", "image", "pod/web-2", "nginx=localhost/missing");
  await kubectl("wait", "pod/web-2", "--for=condition=Ready=false");
  const broken = { exitCode: 1, all: expect.stringMatching(/web-2 is not ready[^]*repair the site/) };
  expect(await command("resize", "prod", "s-4vcpu-8gb", "--yes")).toMatchObject(broken);
  await kubectl("delete", "pod/web-2");
  await rolledOut();

  await cloud("fail", "422", "1", "POST /v2/kubernetes/clusters");
  expect(await command("resize", "prod", "s-4vcpu-8gb", "--yes")).toMatchObject({ exitCode: 1 });
  expect((await liveCluster()).node_pools).toMatchObject(
    before.node_pools.map(({ id, name }: never) => ({ id, name })),
  );
});

test("Move to bigger nodes: the cluster stays, all about the pool carries over, and no request is lost", async () => {
  const taints = [{ key: "spare", value: "yes", effect: "PreferNoSchedule" }];
  prod.edit({
    "cluster.nodePool.labels": { tier: "web" },
    "cluster.nodePool.tags": ["front"],
    "cluster.nodePool.taints": taints,
    "web.nodeSelector": { "doks.digitalocean.com/node-pool": "default" },
  });
  await prod.up();
  await rolledOut();
  expectData = await leaveData(3);
  const { pools, ...lasting } = await identities();
  const text = fs.readFileSync(prod.file, "utf8").replace("size: s-2vcpu-4gb", "size:   s-2vcpu-4gb # for now");
  fs.writeFileSync(prod.file, text);

  const answers = await during(
    () => succeeds("resize", "prod", "s-4vcpu-8gb", "--yes"),
    async () => (await get(URL)).status,
  );
  expect([answers.length > 100, new Set(answers)]).toEqual([true, new Set([200])]);
  expect(await identities()).toMatchObject(lasting);
  expect((await liveCluster()).node_pools).toMatchObject([
    {
      name: "default",
      count: 3,
      min_nodes: 3,
      max_nodes: 5,
      auto_scale: true,
      labels: { tier: "web" },
      taints,
      tags: expect.arrayContaining(["front"]),
    },
  ]);
  expect(await sizesUnderPods()).toEqual(Array(3).fill("s-4vcpu-8gb"));
  expect(fs.readFileSync(prod.file, "utf8")).toBe(text.replace("s-2vcpu-4gb", "s-4vcpu-8gb"));
  expect((await prod.outputs()).monthlyCostUsd.min).toBe(197.56);
  await prod.plansNothing("--refresh");
  await expectData();
});

test("killed at each step, it goes on, and no colleague's up replaces even an unprotected cluster", async () => {
  prod.edit({ protect: false });
  await prod.up();
  const { id } = await liveCluster();
  const colleague = new Stack("prod", path.join(process.env.TMPDIR!, "colleague"));
  fs.cpSync(process.cwd(), colleague.folder, { recursive: true, filter: (file) => !file.endsWith("node_modules") });
  fs.symlinkSync(path.resolve("node_modules"), path.join(colleague.folder, "node_modules"));

  // Each way in turn: with the old stack file or the new, and with a refresh or without.
  let turn = 0;
  const seen = new Set<string>();
  async function colleagueRunsUp() {
    const pools = JSON.stringify((await liveCluster()).node_pools.map(({ name }: never) => name));
    if (seen.has(`${pools} ${turn % 4}`) || pools === '["default"]') return;
    seen.add(`${pools} ${turn % 4}`);
    const revert = colleague.edit(turn % 4 === 1 ? { "cluster.nodePool.size": "c-4" } : {});
    const flags = turn++ % 4 === 2 ? ["--refresh"] : [];
    if (pools.includes(",") || turn === 1) {
      const { all } = await colleague.start("up", "--yes", "--skip-preview", ...flags);
      expect(findingsIn(all)).not.toContain("rebuild cluster.nodePool.size");
    }
    revert();
    expect((await liveCluster()).id).toBe(id);
  }
  expect(await killedAtEachStep(["resize", "prod", "c-4", "--yes"], colleagueRunsUp)).toBeGreaterThan(7);
  expect(turn).toBeGreaterThan(3);

  expect(await sizesUnderPods()).toEqual(Array(3).fill("c-4"));
  prod.edit({ "cluster.nodePool.maxNodes": 4 });
  await prod.up();
  expect(await colleague.refusal({})).toEqual(["pool-resized cluster.nodePool.size"]);
  expect(changesIn(await prod.plansNothing("--refresh"))).toEqual({});
  await expectData();
});

test("a resize whose pods cannot start on the new nodes leaves the site up, and can be taken back", async () => {
  const revert = prod.edit({ "web.timeout": "20s", "cluster.nodePool.name": "not-yet", "web.nodeSelector": undefined });
  const [{ id }] = (await liveCluster()).node_pools;
  // As if the new nodes were of no use to the pods.
  await kubectl("label", "nodes", `--selector=doks.digitalocean.com/node-pool-id=${id}`, "old=true");
  await kubectl("patch", "statefulset/web", '--patch={"spec":{"template":{"spec":{"nodeSelector":{"old":"true"}}}}}');
  await rolledOut();

  const { exitCode, all } = await command("resize", "prod", "s-2vcpu-4gb", "--yes");
  expect([exitCode, all]).toEqual([1, expect.stringMatching(/is not ready[^]*To go back: npm run resize -- prod c-4/)]);
  expect((await object("statefulset/web")).status.readyReplicas).toBe(2);
  expect((await liveCluster()).node_pools[1].name).toBe("default");
  revert();

  await succeeds("resize", "prod", "c-4", "--yes");
  expect((await liveCluster()).node_pools).toMatchObject([{ id, name: "default" }]);
  await expectData();
});

test("the fake drains a pool that is deleted, and a disruption budget holds that up", async () => {
  const { id, node_pools } = await liveCluster();
  await api("DELETE", `kubernetes/clusters/${id}/node_pools/${node_pools[0].id}`);
  await kubectl("wait", "statefulset/web", "--for=jsonpath={.status.readyReplicas}=2");
  const answers = await during(
    () => execa("sleep", ["10"]),
    async () => (await get(URL)).status,
  );
  expect(new Set(answers)).toEqual(new Set([200]));
  expect((await liveCluster()).node_pools).toHaveLength(1);
});
