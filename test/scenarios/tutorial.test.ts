// The tutorial, as it is written. Its stack then gets bigger nodes.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { killedAfter, succeeds, TRUSTING } from "./commands";
import { Stack } from "./stack";
import { cloud, during, get, identities, leaveData, liveCluster, object, pods, rolledOut } from "./world";

const prod = new Stack("prod");
const URL = "https://www.example.com";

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
  // As a new account has it.
  await cloud("limit", "3");
  for (const block of blocks) {
    const options = { env: { PULUMI_SKIP_CONFIRMATIONS: "true", ...TRUSTING }, all: true, timeout: 200_000 };
    printed.push((await execa("bash", ["-ec", block.replace("rollback -- prod", "$& --yes")], options)).all);
    if (block.includes("pulumi up")) await rolledOut();
  }
  expect(printed.join("\n")).toMatch(
    /<h1>Hello<\/h1>[^]*prod is well\.[^]*web-2 +backup .* yes[^]*safe[^]*no pod restarts[^]*1 file is changed: `index.html`[^]*126\.56[^]*Hello again[^]*is live on[^]*<h1>Hello<[^]*no changes/,
  );
  expect((await get(URL)).text).toContain("Hello at last");
});

test("Move to bigger nodes: killed twice it goes on, loses no request, and no colleague's up replaces the cluster", async () => {
  const taints = [{ key: "spare", value: "yes", effect: "PreferNoSchedule" }];
  await cloud("limit", "10");
  prod.edit({
    protect: false,
    "cluster.nodePool.labels": { tier: "web" },
    "cluster.nodePool.tags": ["front"],
    "cluster.nodePool.taints": taints,
  });
  await prod.up();
  const expectData = await leaveData(3);
  const { pools, ...lasting } = await identities();
  const text = fs.readFileSync(prod.file, "utf8").replace("size: s-2vcpu-4gb", "size:   s-2vcpu-4gb # for now");
  fs.writeFileSync(prod.file, text);
  const colleague = new Stack("prod", path.join(process.env.TMPDIR!, "colleague"));
  fs.cpSync(process.cwd(), colleague.folder, { recursive: true, filter: (file) => !file.endsWith("node_modules") });
  fs.symlinkSync(path.resolve("node_modules"), path.join(colleague.folder, "node_modules"));

  async function resize() {
    await killedAfter(/POST .*node_pools/, "resize", "prod", "s-4vcpu-8gb", "--yes");
    await colleague.up("--refresh");
    await killedAfter(/POST .*eviction/, "resize", "prod", "s-4vcpu-8gb", "--yes");
    await succeeds("resize", "prod", "s-4vcpu-8gb", "--yes");
  }
  const answers = await during(resize, async () => (await get(URL)).status);
  expect([answers.length > 100, new Set(answers)]).toEqual([true, new Set([200])]);
  expect(await identities()).toMatchObject(lasting);
  const pool = {
    name: "default",
    count: 3,
    min_nodes: 3,
    max_nodes: 3,
    auto_scale: true,
    labels: { tier: "web" },
    taints,
  };
  expect((await liveCluster()).node_pools).toMatchObject([{ ...pool, tags: expect.arrayContaining(["front"]) }]);
  expect(await sizesUnderPods()).toEqual(Array(3).fill("s-4vcpu-8gb"));
  expect(fs.readFileSync(prod.file, "utf8")).toBe(text.replace("s-2vcpu-4gb", "s-4vcpu-8gb"));
  expect((await prod.outputs()).monthlyCostUsd.min).toBe(198.56);
  expect(await colleague.refusal({})).toEqual(["pool-resized cluster.nodePool.size"]);
  await prod.plansNothing("--refresh");
  await expectData();
});
