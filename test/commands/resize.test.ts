// Tests `resize` on an in-memory cluster, and `up` before and after it. The scenario `tutorial` uses a real cluster.
import fs from "node:fs";
import { omit, set } from "lodash";
import YAML from "yaml";
import { resize } from "../../src/commands/resize";
import { textWithSize } from "../../src/commands/resize/stack-file";
import { atEveryStep, failure, succeeds, worldWith } from "../memory/commands";
import type { RunOptions, World } from "../memory/world";
import { deploy } from "../mocks/deploy";

// The mocked module only runs the Pulumi CLI.
jest.mock("../../src/commands/resize/state");

const INSTANCE_TYPE = "node.kubernetes.io/instance-type";

describe("the command", () => {
  const [OLD, NEW] = ["s-2vcpu-4gb", "s-4vcpu-8gb"];
  const taints = [{ key: "spare", value: "yes", effect: "PreferNoSchedule" }];
  const resizing = (world: World, size = NEW, options?: RunOptions) =>
    world.run((stack) => resize(stack, size), options);
  const sizeInFile = ({ stackFile }: World) => /size: (\S+)/.exec(fs.readFileSync(stackFile, "utf8"))![1];
  const sizesUnderPods = (world: World) =>
    world.serving().map(({ spec }) => world.kubernetes.find("Node", spec.nodeName).metadata.labels[INSTANCE_TYPE]);

  async function running(web = {}) {
    const world = await worldWith(web, { nodePool: { labels: { tier: "web" }, tags: ["front"], taints } });
    world.watch = () => expect(world.serving().length).toBeGreaterThanOrEqual(2);
    return world;
  }

  function addPod({ kubernetes }: World, name: string, requests: object, ownerReferences: object[] = [], more = {}) {
    const spec = { nodeName: kubernetes.all("Node")[0].metadata.name, containers: [{ name, resources: { requests } }] };
    const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    kubernetes.add({
      kind: "Pod",
      metadata: { name, namespace: "default", labels: { name }, ownerReferences },
      spec: { ...spec, ...more },
      status,
    });
  }

  test.each([
    ["goes on", NEW],
    ["can be taken back", OLD],
  ])("killed after each of its changes, it %s, with two pods serving throughout", async (_, size) => {
    const kills = await atEveryStep(async (killAfter) => {
      const world = await running();
      const { ending } = await resizing(world, NEW, { killAfter });
      if (killAfter % 2 === 0) world.settle();
      await succeeds(resizing(world, size));
      world.settle();
      const pool = { size, count: 3, min_nodes: 3, max_nodes: 5, auto_scale: true, labels: { tier: "web" }, taints };
      expect(world.cluster.node_pools).toMatchObject([{ ...pool, tags: expect.arrayContaining(["front"]) }]);
      expect(world.cluster.node_pools[0].name).toBe("default");
      expect([sizesUnderPods(world), sizeInFile(world)]).toEqual([[size, size, size], size]);
      expect(world.cloud.tags).toContain(`doks-nginx:${world.clusterId}:resized-from:${OLD}`);
      return ending === "killed";
    });
    expect(kills).toBeGreaterThan(8);
  });

  test.each([
    ["s-4vcpu-9gb", "Some that it has: s-4vcpu-8gb"],
    ["s-1vcpu-1gb", "size-too-small"],
    ["s-2vcpu-2gb", "default/big requests more"],
  ])("%s is refused before any change", async (size, text) => {
    const world = await running();
    addPod(world, "big", { memory: "1500M" });
    expect(await resizing(world, size)).toMatchObject({ ...failure(text), changes: [] });
  });

  test("a pod's init containers count towards what it needs", async () => {
    const world = await running();
    addPod(world, "big", { memory: "10M" }, [], {
      initContainers: [{ name: "a", resources: { requests: { memory: "1500M" } } }],
    });
    expect(await resizing(world, "s-2vcpu-2gb")).toMatchObject({
      ...failure("default/big requests more"),
      changes: [],
    });
  });

  test("the plan has the cost and the pods that nothing brings back, and no is no", async () => {
    const world = await running();
    addPod(world, "bare", {});
    const onConfirm = () => Promise.reject(new Error("No."));
    const plan = /113.56 to 161.56 before, 185.56 to 281.56 after[^]*back: default.bare/;
    expect(await resizing(world, NEW, { onConfirm })).toMatchObject({ ...failure(plan), changes: [] });
  });

  test("it is refused while one of the site's pods is broken", async () => {
    const world = await running();
    world.broken.add("web-2");
    world.kubernetes.remove(world.kubernetes.find("Pod", "web-2"));
    world.settle();
    expect(await resizing(world)).toMatchObject({ ...failure(/web-2 is not ready[^]*repair the site/), changes: [] });
  });

  test("if the new pool is refused, the old one gets its name back", async () => {
    const world = await running();
    const onCall = (call: string) => call.startsWith("POST kubernetes") && (world.cloud.dropletLimit = 3);
    expect(await resizing(world, NEW, { onCall })).toMatchObject(failure("Droplet limit"));
    expect(world.cluster.node_pools).toMatchObject([{ name: "default", size: OLD }]);
  });

  test("if the pods cannot start on the new nodes, the old ones stay, and it can be taken back", async () => {
    const world = await running();
    const [{ id }] = world.cluster.node_pools;
    for (const { metadata } of world.sitePods()) world.broken.add(metadata.name);
    expect(await resizing(world)).toMatchObject(failure(/is not ready[^]*To go back: .* prod s-2vcpu-4gb/));
    expect([world.cluster.node_pools.length, sizeInFile(world)]).toEqual([2, OLD]);
    world.broken.clear();
    await succeeds(resizing(world, OLD));
    expect([world.cluster.node_pools, sizesUnderPods(world)]).toMatchObject([
      [{ id, name: "default" }],
      [OLD, OLD, OLD],
    ]);
  });

  test("the drain never overrides a disruption budget, and leaves a DaemonSet's pod to its node", async () => {
    const world = await running();
    addPod(world, "agent", {}, [{ kind: "DaemonSet" }]);
    addPod(world, "database", {}, [{ kind: "StatefulSet" }]);
    const onCall = (call: string) => call.startsWith("POST kubernetes") && holdDatabase(world);
    expect(await resizing(world, NEW, { onCall })).toMatchObject(
      failure("still have default/database; a disruption budget may hold"),
    );
    expect(["agent", "database"].filter((name) => world.kubernetes.find("Pod", name))).toHaveLength(2);
  });

  function holdDatabase(world: World) {
    const spec = { minAvailable: 1, selector: { matchLabels: { name: "database" } } };
    world.kubernetes.add({ kind: "PodDisruptionBudget", metadata: { name: "database", namespace: "default" }, spec });
    world.tick();
  }

  const onOldSize = { matchExpressions: [{ key: INSTANCE_TYPE, operator: "In", values: [OLD] }] };
  test.each<[string, (world: World) => unknown]>([
    ["default/database allows no eviction", holdDatabase],
    [
      "default/database selects only the old nodes",
      (world) => (database(world).spec.nodeSelector = { [INSTANCE_TYPE]: OLD }),
    ],
    [
      "default/database selects only the old",
      (world) =>
        set(database(world), "spec.affinity", {
          nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onOldSize] } },
        }),
    ],
    ["needs 8 Droplets, and the account may have 7", (world) => (world.cloud.dropletLimit = 7)],
  ])("before any node is made, it says: %s", async (text, meddle) => {
    const world = await running();
    addPod(world, "database", {}, [{ kind: "StatefulSet" }]);
    meddle(world);
    expect(await resizing(world)).toMatchObject({ ...failure(text), changes: [] });
  });

  test.each([0, undefined])("a Droplet limit that is hidden as %s stops no resize", async (hidden) => {
    const world = await running();
    const call = world.cloud.call.bind(world.cloud);
    world.cloud.call = (method, path, body) =>
      path === "account" ? Promise.resolve({ account: { droplet_limit: hidden } }) : call(method, path, body);
    await resizing(world);
    expect(world.cluster.node_pools).toMatchObject([{ size: expect.not.stringMatching(OLD) }]);
  });

  const database = (world: World) => world.kubernetes.find("Pod", "database");
  /** Acts as the database's controller, which recreates its pod with these fields. */
  function keepDatabase(world: World, spec: object) {
    addPod(world, "database", {}, [{ kind: "StatefulSet" }]);
    const {
      metadata,
      spec: { containers },
    } = database(world);
    const again = { kind: "Pod", metadata: omit(metadata, "uid", "creationTimestamp"), spec: { containers, ...spec } };
    world.watch = () => database(world) ?? world.kubernetes.add(again);
  }

  test("a pod that finds no new node stops it, and gets its old one back", async () => {
    const world = await running();
    keepDatabase(world, { nodeSelector: { [INSTANCE_TYPE]: OLD } });
    expect(await resizing(world)).toMatchObject(failure("default/database has no node"));
    world.settle();
    expect([world.cluster.node_pools.length, database(world).status.phase]).toEqual([2, "Running"]);
  });

  test("a pod that tolerates every taint, and comes back to an old node, does not hold it up", async () => {
    const world = await running();
    keepDatabase(world, { nodeSelector: { [INSTANCE_TYPE]: OLD }, tolerations: [{ operator: "Exists" }] });
    const { changes } = await succeeds(resizing(world));
    expect(changes.filter((change) => change === "evict default database")).toHaveLength(1);
  });

  test("the memory of the system pods is not taken off twice", async () => {
    const world = await running();
    addPod(world, "cilium", { memory: "600Mi" }, [{ kind: "DaemonSet" }]);
    world.kubernetes.find("Pod", "cilium").metadata.namespace = "kube-system";
    addPod(world, "app", { memory: "600Mi" }, [{ kind: "ReplicaSet" }]);
    await succeeds(resizing(world, "s-2vcpu-2gb"));
  });

  test("nodes that the autoscaler adds while the question waits are in a new plan, and none is lost", async () => {
    const world = await running();
    const plans: string[] = [];
    const onConfirm = (plan: string) => plans.push(plan) && (world.cluster.node_pools[0].count = 5);
    const { changes } = await succeeds(resizing(world, NEW, { onConfirm }));
    expect(plans).toEqual([expect.stringContaining("makes 3 nodes"), expect.stringContaining("makes 5 nodes")]);
    expect(changes.find((change) => change.startsWith("PUT"))).toMatch(/"labels".*"taints".*"front".*"count":5/);
  });
});

describe("the stack file", () => {
  const withPool = (pool: string) => `# Ours.\nconfig:\n  doks-nginx:cluster: # the cluster\n    nodePool:${pool}\n`;

  test.each([["\n      size:   OLD   # for now"], [" { size: OLD, nodeCount: 3 }"], ["\r\n      size: OLD\r"]])(
    "%j changes in its size alone",
    (pool) => {
      for (const old of ["s-1vcpu-2gb", '" S-1vcpu-2GB"']) {
        expect(textWithSize(withPool(pool.replace("OLD", old)), "c-4", true)).toBe(
          withPool(pool.replace("OLD", "c-4")),
        );
      }
    },
  );

  test.each([
    [withPool("\n      nodeCount: 3 # three"), true],
    [withPool(""), true],
    [withPool("\n      size:"), true],
    ["# Ours.\r\nconfig:\r\n  doks-nginx:protect: false\r\n", false],
    ["config:\n", false],
    ["", false],
  ])("%j gets a size, and keeps its comments and line endings", (text, hasClusterBlock) => {
    const edited = textWithSize(text, "c-4", hasClusterBlock)!;
    expect(YAML.parse(edited).config["doks-nginx:cluster"].nodePool.size).toBe("c-4");
    expect(edited.match(/#.*|\r/g) ?? []).toEqual(expect.arrayContaining(text.match(/#.*|\r/g) ?? []));
  });

  test.each([
    ["a size that another pool shares", withPool(" { size: &s c-2 }\n    nodePools: { more: { size: *s } }")],
    ["a pool that another is made from", withPool(" &p { size: c-2 }\n    nodePools: { more: *p }")],
    ["a pool that is made from another", `x: &p { size: c-2, nodeCount: 3 }\n${withPool(" *p")}`],
    ["a block that stands in Pulumi.yaml", "config:\n  doks-nginx:protect: true\n"],
  ])("is left to its owner for %s", (_, text) => expect(textWithSize(text, "c-4", true)).toBeUndefined());
});

describe.each(["dev", "prod"])("an up of %s around a resize", (stack) => {
  const sized = (size: string) => ({ cluster: { nodePool: { size } } });
  const [old, resized] = ["c-2", "c-4"];

  test.each([
    ["the new file before the refresh", "c-2", "c-4", [resized], []],
    ["the new file while both pools run", "c-2", "c-4", [old, resized], []],
    ["the old file after a refresh while both run", "c-4", "c-2", [old, resized], []],
    ["the old file afterwards", "c-4", "c-2", [resized], ["pool-resized cluster.nodePool.size"]],
  ])("with %s replaces nothing", async (_, inState, inFile, running, refused) => {
    const after = await deploy({ stack, config: sized(inState) });
    const run = await deploy({
      stack,
      after,
      config: sized(inFile),
      account: { poolSizes: { running, former: [old] } },
    });
    expect([run.refused, run.steps.filter(({ op }) => op === "replace")]).toEqual([refused, []]);
  });

  test("with a refresh that finds the new pool replaces nothing, and is told so", async () => {
    const after = await deploy({ stack, config: sized("c-2") });
    const run = await deploy({
      stack,
      after,
      config: sized("c-2"),
      account: { live: { nodePool: { size: resized } } },
    });
    expect(run.one("KubernetesCluster").ignorechangesList).toContain("nodePool.size");
    expect(run.warned).toEqual(["drift cluster.nodePool.size"]);
  });

  test("with any other size is a rebuild, which points to the command", async () => {
    const after = await deploy({ stack, config: sized("c-4") });
    const run = await deploy({
      stack,
      after,
      config: sized("c-8"),
      account: { poolSizes: { running: [resized], former: [old] } },
    });
    expect(run.error ?? run.warnings).toMatch(/npm run resize.*\[rebuild\]/);
    expect(run.steps.some(({ op }) => op === "replace")).toBe(stack === "dev");
  });
});
