// What an edit does to a stack that is already deployed.
import { memoize } from "lodash";
import { CLUSTER_ID } from "./mocks/account";
import { deploy, type Options } from "./mocks/deploy";

const UUID = "22222222-2222-4222-8222-222222222222";
const deployedWith = memoize((config: string) => deploy({ config: JSON.parse(config) }));
const edit = async (from: object, to: object, options: Options = {}) =>
  deploy({ after: await deployedWith(JSON.stringify(from)), config: to, ...options });

describe.each([
  ["cluster.region", { cluster: { region: "fra1" } }],
  ["cluster.vpcUuid", { cluster: { vpcUuid: UUID } }],
  ["cluster.workerSubnetUuid", { cluster: { vpcUuid: UUID, workerSubnetUuid: UUID } }],
  ["cluster.serviceSubnet", { cluster: { clusterSubnet: "10.100.0.0/16", serviceSubnet: "10.101.0.0/19" } }],
  ["cluster.isolatedWorkers", { cluster: { isolatedWorkers: true } }],
  ["cluster.nodePool.size", { cluster: { nodePool: { size: "s-4vcpu-8gb" } } }],
  ["cluster.nodePool.gpuPartitionMode", { cluster: { nodePool: { gpuPartitionMode: "AMD_PARTITION_MODE_SPX_NPS1" } } }],
  ["cluster.nodePools.extra.size", { cluster: { nodePools: { extra: { size: "s-4vcpu-8gb" } } } }],
  ["web.name", { web: { name: "site" } }],
  ["web.serviceName", { web: { serviceName: "site" } }],
  ["web.namespace", { web: { namespace: "site" } }],
])("a change of %s", (key, change) => {
  const before = { cluster: { nodePools: { extra: {} } } };

  test.each([
    [true, true],
    [true, false],
    [false, true],
  ])("is refused with protect going from %s to %s", async (was, is) => {
    const { error, resources } = await edit({ ...before, protect: was }, { ...change, protect: is });
    expect([error, resources]).toEqual([expect.stringContaining(`${key}: going from`), []]);
  });

  test("warns when unprotected", async () => {
    const { error, warnings } = await edit({ ...before, protect: false }, { ...change, protect: false });
    expect([error, warnings]).toEqual([undefined, expect.stringContaining(`${key}: going from`)]);
  });
});

test.each([
  ["web.storage: volumes cannot shrink from 2Gi to 1Gi", { web: { storage: "2Gi" } }, {}],
  ["web.storageClass: volumes cannot move", {}, { web: { storageClass: "do-block-storage-xfs" } }],
  ["web.replicas: going from 3 to 2 with web.keepVolumes off", {}, { web: { replicas: 2, keepVolumes: false } }],
  ["cluster.existing: this stack manages", { protect: false }, { protect: false, cluster: { existing: "other" } }],
  ["cluster.importId: this stack manages", { protect: false }, { protect: false, cluster: { importId: UUID } }],
  [
    "cluster.importId: a cluster cannot be rebuilt",
    { protect: false },
    { protect: false, cluster: { importId: CLUSTER_ID, region: "fra1" } },
  ],
  ["cluster.existing: going from theirs to none", { cluster: { existing: "theirs" } }, {}],
  ["cluster.version: 1.37 is not on offer", {}, { cluster: { version: "1.37" } }],
])("refused: %s", async (text, from, to) => {
  const { error, resources } = await edit(from, to, { account: { live: { version: "1.36.1-do.0" } } });
  expect([error, resources]).toEqual([expect.stringContaining(text), []]);
});

test("new claims may be smaller, and of another class", async () => {
  const web = { name: "site", storageClass: "do-block-storage-xfs" };
  expect((await edit({ protect: false, web: { storage: "2Gi" } }, { protect: false, web })).error).toBeUndefined();
});

test("a size that no claim has grown to can be taken back", async () => {
  const after = await edit({}, { web: { replicas: 0, storage: "100Gi" } });
  expect((await deploy({ after })).error).toBeUndefined();
});

test("what a failed up or a person left switched on is named", async () => {
  const on = { enabled: true };
  const { warnings } = await edit(
    {},
    {},
    { account: { live: { routingAgent: on, ssos: [on], controlPlaneFirewall: on, corednsAutoscaler: on } } },
  );
  expect(warnings.match(/cluster\.\w+(?=: differs)/g)).toEqual([
    "cluster.routingAgent",
    "cluster.controlPlaneFirewall",
    "cluster.ssos",
  ]);
});

test("a network key that is removed stays in force, with a notice", async () => {
  expect((await edit({ cluster: { vpcUuid: UUID } }, {})).warnings).toContain(
    `cluster.vpcUuid: the cluster keeps ${UUID}`,
  );
});

test("a GPU plugin that is on cannot be swapped for its driver in one step", async () => {
  const on = { enabled: true };
  const { error } = await edit({ cluster: { amdGpuDevicePlugin: on } }, { cluster: { amdGpuDraDriver: on } });
  expect(error).toMatch(/^cluster\.amdGpuDraDriver: .*cluster\.amdGpuDevicePlugin/);
});

describe("the version", () => {
  const ignoresVersion = (run: Awaited<ReturnType<typeof deploy>>) =>
    run.one("KubernetesCluster").ignorechangesList.includes("version");

  test("is held without `applied`, and without a look at the live cluster", async () => {
    for (const run of [await deploy(), await edit({ cluster: { version: "1.35" } }, {})]) {
      expect([ignoresVersion(run), run.lookups.sort()]).toEqual([true, ["getKubernetesVersions", "getSizes"]]);
    }
  });

  test("is not lowered when DigitalOcean got further, even where a look-up by name misses the cluster", async () => {
    const account = {
      live: { version: "1.36.1-do.0" },
      failing: { getKubernetesCluster: "Unable to find cluster with name" },
    };
    const run = await edit({ cluster: { version: "1.34" } }, { cluster: { version: "1.35" } }, { account });
    expect(run.error).toBeUndefined();
    expect([ignoresVersion(run), run.cluster.version]).toEqual([true, "1.36.1-do.0"]);
  });

  test("says so when it was raised in a run that could not know", async () => {
    const { warnings } = await deploy({
      config: { cluster: { version: "1.36" } },
      account: { live: { version: "1.35.5-do.1" } },
    });
    expect(warnings).toContain("Run `pulumi up` again to upgrade it to 1.36");
  });
});
