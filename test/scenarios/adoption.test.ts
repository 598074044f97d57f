// Clusters that the stack did not make, or does not know that it made.
import { changesIn, Stack } from "./stack";
import { api, cloud, EMPTY_BILL, eventually, expectServing, liveCluster, object, podNames } from "./world";
import YAML from "yaml";

const dev = new Stack("dev");
let id: string;

beforeAll(async () => {
  await dev.init();
  dev.edit({ "web.replicas": 1 });
});

test("row 23: Recover from an interrupted up, and end with one cluster", async () => {
  await cloud("fail", "hang", "99", "GET /v2/kubernetes/clusters/");
  const up = dev.start("up", "--yes", "--skip-preview");
  await eventually(async () => (id = (await liveCluster()).id));
  process.kill(-up.pid!, "SIGKILL");
  await up;
  await cloud("heal");

  await dev.pulumi("cancel", "--yes");
  await dev.refresh("--clear-pending-creates");
  dev.edit({ "cluster.importId": id });
  expect(await dev.up()).toContain("Run `pulumi up` again");
  dev.edit({ "cluster.importId": undefined });
  await dev.up();
  expect((await cloud("bill")).clusters).toMatchObject([{ id }]);
  await expectServing(podNames(1));
  await dev.plansNothing("--refresh");
});

test("row 24: existing is refused while the stack manages a cluster", async () => {
  expect(await dev.refusal({ "cluster.existing": "doks-nginx-dev" })).toContain(
    "cluster.existing: this stack manages the cluster doks-nginx-dev",
  );
  await dev.destroy();
  expect(await cloud("bill")).toEqual(EMPTY_BILL);
});

test("row 24: with existing, by name or id, the site runs and destroy leaves the cluster untouched", async () => {
  const node_pools = [{ name: "workers", size: "s-2vcpu-4gb", count: 2 }];
  const made = await api("POST", "kubernetes/clusters", {
    name: "by-hand",
    region: "fra1",
    version: "1.35",
    tags: ["old"],
    node_pools,
  });
  id = made.kubernetes_cluster.id;
  await eventually(async () => expect((await liveCluster()).status.state).toBe("running"));
  const before = await liveCluster();

  dev.edit({ cluster: { existing: "by-hand" } });
  await dev.up();
  await expectServing(podNames(1));
  dev.edit({ cluster: { existing: id } });
  await cloud("advance", "8d");
  await dev.plansNothing("--refresh");
  await dev.destroy();
  expect(await liveCluster()).toEqual(before);
  await expect(object("namespace/web")).rejects.toThrow("NotFound");
});

test("row 24: Adopt a cluster: a config that differs is refused with the YAML that matches", async () => {
  dev.edit({ cluster: { importId: id } });
  const output = await dev.upFails();
  const [lines] = /^( +)doks-nginx:cluster:\n(\1 +\S.*\n)+/m.exec(output)!;
  const matching = YAML.parse(lines)["doks-nginx:cluster"];
  expect(matching).toMatchObject({
    name: "by-hand",
    region: "fra1",
    tags: ["old"],
    nodePool: { name: "workers", nodeCount: 2 },
  });

  dev.edit({ cluster: { ...matching, importId: id } });
  await cloud("calls");
  expect(changesIn(await dev.up())).toMatchObject({ imported: 1 });
  expect((await cloud("calls")).filter((call: string) => !call.startsWith("GET"))).toEqual([]);
  await expectServing(podNames(1));

  dev.edit({ "cluster.importId": undefined });
  await dev.plansNothing("--refresh");
  expect(await liveCluster()).toMatchObject({ id, version: "1.35.5-do.1" });
});
