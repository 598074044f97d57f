// One cluster, through upgrades and through every edit that DigitalOcean makes in place.
import { changesIn, Stack } from "./stack";
import { cloud, expectServing, liveCluster, object, podNames } from "./world";

const dev = new Stack("dev");
let clusterId: string;

beforeAll(async () => {
  await cloud("offer", "1.35.5-do.1", "1.34.8-do.2", "1.33.9-do.0");
  await dev.init();
  dev.edit({ "cluster.version": "1.34.8-do.2", "web.replicas": 1 });
  await dev.up();
  clusterId = (await liveCluster()).id;
});

afterEach(async () => expect((await liveCluster()).id).toBe(clusterId));

describe("versions", () => {
  async function digitalOceanUpgrades(slug: string) {
    await cloud("offer", "1.35.5-do.1", slug, "1.33.9-do.0");
    await cloud("upgrade", slug);
  }
  const expectRunning = async (version: string) => expect((await liveCluster()).version).toBe(version);

  test("row 6: DigitalOcean upgrades, then a refresh: nothing is planned", async () => {
    await digitalOceanUpgrades("1.34.9-do.0");
    await dev.refresh();
    expect(changesIn(await dev.pulumi("preview"))).toEqual({});
  });

  test("row 7: DigitalOcean upgrades, then another update: nothing is planned", async () => {
    await digitalOceanUpgrades("1.34.10-do.0");
    dev.edit({ "cluster.autoUpgrade": true });
    expect(changesIn(await dev.up())).toEqual({ updated: 1 });
    await dev.plansNothing();
    await expectRunning("1.34.10-do.0");
  });

  test("row 8: a new minor comes out: nothing is planned", async () => {
    await cloud("offer", "1.34.11-do.0", "1.36.1-do.0", "1.35.5-do.1");
    dev.edit({ "cluster.version": undefined });
    await dev.plansNothing();
  });

  test("row 9: our minor is retired: a warning for this stack, and the offer for a new one", async () => {
    await cloud("offer", "1.37.0-do.0", "1.36.1-do.0", "1.35.5-do.1");
    dev.edit({ "cluster.version": "1.34" });
    expect(await dev.plansNothing()).toContain("DigitalOcean has retired 1.34");
    const prod = new Stack("prod");
    await prod.init();
    expect(await prod.refusal({ "cluster.version": "1.34" })).toMatch(
      /1\.34 is not on offer.*1\.37\.0-do\.0, 1\.36\.1-do\.0, 1\.35\.5-do\.1/,
    );
  });

  test("row 10: Upgrade Kubernetes: the newest patch comes first, and pods are added after the outage", async () => {
    await cloud("offer", "1.36.1-do.0", "1.35.5-do.1", "1.34.11-do.0");
    dev.edit({ "cluster.version": 1.35, "web.replicas": 2 });
    expect(await dev.up()).toContain("Run `pulumi up` again");
    await expectRunning("1.34.11-do.0");
    await expectServing(podNames(2));
  });

  test("row 10: a rejected upgrade is not taken for done, and its retry works", async () => {
    await cloud("fail", "422", "1", "/upgrade");
    await dev.upFails();
    await expectRunning("1.34.11-do.0");
    await dev.up("--refresh");
    await expectRunning("1.35.5-do.1");
  });

  test("a version that DigitalOcean has passed by itself asks for no upgrade", async () => {
    await cloud("upgrade", "1.36.2-do.0");
    dev.edit({ "cluster.version": "1.36.1-do.0" });
    expect(changesIn(await dev.up("--refresh"))).toEqual({});
    await expectRunning("1.36.2-do.0");
  });

  test("row 11: a lower version changes nothing, and says so", async () => {
    dev.edit({ "cluster.version": "1.35" });
    expect(await dev.plansNothing()).toContain("the cluster stays at 1.36.2-do.0");
    dev.edit({ "cluster.version": undefined });
  });
});

describe("edits in place", () => {
  const on = { enabled: true };
  const off = { enabled: false };
  const taint = { key: "team", value: "web", effect: "PreferNoSchedule" };
  const SWITCHES = [
    "routingAgent",
    "p2pOciRegistryPlugin",
    "rdmaSharedDevicePlugin",
    "amdGpuDevicePlugin",
    "amdGpuDeviceMetricsExporterPlugin",
    "nvidiaGpuDraDriver",
  ];
  const switchedOn = (cluster: Record<string, { enabled?: boolean }>) =>
    Object.keys(cluster)
      .filter((key) => cluster[key]?.enabled)
      .sort();
  let revert: () => void;

  test("row 14: keys are added: one update, then an empty preview", async () => {
    revert = dev.edit({
      ...Object.fromEntries(SWITCHES.map((key) => [`cluster.${key}`, on])),
      "cluster.corednsAutoscaler": off,
      "cluster.name": "renamed",
      "cluster.tags": ["one", "two"],
      "cluster.autoUpgrade": false,
      "cluster.registryIntegration": true,
      "cluster.kubeconfigExpireSeconds": 60,
      "cluster.maintenancePolicy": { day: "Monday", startTime: "4:30" },
      "cluster.controlPlaneFirewall": { ...on, allowedAddresses: ["203.0.113.0/24"] },
      "cluster.ssos": [{ ...on, issuerUrl: "https://id.example.com", clientId: "web" }],
      "cluster.clusterAutoscalerConfigurations": [
        { scaleDownUtilizationThreshold: 0.7, scaleDownUnneededTime: "2m", expanders: ["priority"] },
      ],
      "cluster.nodePool": {
        name: "main",
        size: "s-1vcpu-2gb",
        nodeCount: 2,
        labels: { tier: "front" },
        tags: ["pool"],
        taints: [taint],
      },
    });
    expect(changesIn(await dev.up())).toEqual({ updated: 1 });
    const cluster = await liveCluster();
    expect(switchedOn(cluster)).toHaveLength(SWITCHES.length + 2);
    expect(cluster).toMatchObject({
      name: "renamed",
      auto_upgrade: false,
      registry_enabled: true,
      maintenance_policy: { day: "monday", start_time: "04:30" },
      cluster_autoscaler_configuration: { expanders: ["priority"] },
      node_pools: [{ name: "main", count: 2, labels: { tier: "front" }, taints: [taint] }],
    });
    expect(await object("node/node2")).toMatchObject({
      metadata: { labels: { tier: "front" } },
      spec: { taints: [taint] },
    });
    expect(await dev.plansNothing("--refresh")).not.toContain("Outputs:");
  });

  test("row 14: all those keys are removed: one update that really undoes them, then an empty preview", async () => {
    revert();
    const output = await dev.up();
    expect(changesIn(output)).toEqual({ updated: 1 });
    expect(output).toContain("DigitalOcean leaves tier on today's nodes");
    const cluster = await liveCluster();
    expect(switchedOn(cluster)).toEqual(["coredns_autoscaler"]);
    expect(JSON.stringify(cluster)).not.toMatch(/"(one|two|pool|tier|team|priority|monday|renamed|main)"/);
    expect(cluster).toMatchObject({ registry_enabled: false, node_pools: [{ count: 1 }] });
    expect(await dev.plansNothing("--refresh")).not.toContain("Outputs:");
  });

  test("rows 14 and 15: autoscaling goes on, keeps the count that the autoscaler chose, and goes off", async () => {
    const size = "s-1vcpu-2gb";
    const revert = dev.edit({ "cluster.nodePool": { size, autoScale: true, minNodes: 1, maxNodes: 4 } });
    expect(changesIn(await dev.up())).toEqual({ updated: 1 });
    await cloud("autoscale", "3");
    expect(changesIn(await dev.up("--refresh"))).toEqual({});
    expect((await liveCluster()).node_pools).toMatchObject([{ auto_scale: true, count: 3 }]);
    revert();
    expect(changesIn(await dev.up())).toEqual({ updated: 1 });
    expect((await liveCluster()).node_pools).toMatchObject([{ auto_scale: false, count: 1 }]);
  });

  test("what DigitalOcean cannot undo is said, and never planned again", async () => {
    dev.edit({ "cluster.ha": true });
    expect(await dev.up()).toContain("cluster.ha: DigitalOcean cannot switch this off again");
    const revert = dev.edit({ "cluster.ha": undefined, "cluster.surgeUpgrade": false });
    const output = await dev.plansNothing("--refresh");
    expect(output).toMatch(/cluster\.ha: .* stays on/);
    expect(output).toMatch(/cluster\.surgeUpgrade: .* stays on/);
    revert();
  });

  test("Recover from a firewall lock-out", async () => {
    dev.edit({ "cluster.controlPlaneFirewall": { ...on, allowedAddresses: ["198.51.100.1"] }, "web.replicas": 3 });
    expect(await dev.upFails()).toContain("unreachable");
    dev.edit({ "cluster.controlPlaneFirewall.allowedAddresses": ["198.51.100.1", "203.0.113.7"] });
    await dev.up();
    await expectServing(podNames(3));
  });
});
