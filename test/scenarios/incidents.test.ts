// Changes made by hand, rollouts that stick, and rebuilds of a stack that allows them.
import { findingsIn } from "../findings";
import { changesIn, Stack } from "./stack";
import { api, cloud, eventually, expectServing, kubectl, liveCluster, object, podNames, rolledOut } from "./world";

const dev = new Stack("dev");

beforeAll(async () => {
  await dev.init();
  dev.edit({ "web.replicas": 2 });
  await dev.up();
});

test("Undo changes made by hand: up --refresh restores what the config sets", async () => {
  const { id, node_pools } = await liveCluster();
  await api("PUT", `kubernetes/clusters/${id}`, {
    tags: ["incident"],
    auto_upgrade: true,
    maintenance_policy: { day: "friday" },
  });
  await api("PUT", `kubernetes/clusters/${id}/node_pools/${node_pools[0].id}`, {
    count: 3,
    labels: { incident: "yes" },
  });
  await kubectl("scale", "statefulset/web", "--replicas=1");
  await kubectl("set", "image", "statefulset/web", "nginx=docker.io/library/nginx:stable-alpine");
  await kubectl("delete", "service/nginx", "networkpolicy/web");
  await kubectl("patch", "pdb/web", "--type=merge", '--patch={"spec":{"maxUnavailable":0}}');
  await kubectl("label", "namespace/web", "--overwrite", "pod-security.kubernetes.io/enforce=privileged");

  await kubectl("wait", "--for=delete", "pvc/www-web-1");

  await dev.up("--refresh");
  await rolledOut();
  expect(JSON.stringify(await liveCluster())).not.toMatch(/incident|friday/);
  expect(await liveCluster()).toMatchObject({ auto_upgrade: false, node_pools: [{ count: 1 }] });
  expect((await object("pod/web-0")).spec.containers[0].image).toContain("1.30.4");
  expect((await object("pdb/web")).spec.maxUnavailable).toBe(1);
  expect((await object("namespace/web")).metadata.labels["pod-security.kubernetes.io/enforce"]).toBe("restricted");
  await object("networkpolicy/web");
  await expectServing(podNames(2));
  expect(await dev.plansNothing("--refresh")).not.toContain("[drift]");
});

test("what up --refresh cannot undo is named: an added field, and a claim that was grown", async () => {
  await kubectl("patch", "statefulset/web", '--patch={"spec":{"minReadySeconds":1}}');
  await kubectl("patch", "pvc/www-web-0", '--patch={"spec":{"resources":{"requests":{"storage":"3Gi"}}}}');
  await eventually(async () => expect((await object("pvc/www-web-0")).status.capacity.storage).toBe("3Gi"));
  const output = await dev.upFails("--refresh");
  expect(output).toMatch(/\.spec\.minReadySeconds.*\[drift\]/);
  expect(output).toMatch(/www-web-0.*storage.*can not be less than/);

  await kubectl("patch", "statefulset/web", '--patch={"spec":{"minReadySeconds":null}}');
  dev.edit({ "web.storage": "3Gi" });
  expect(await dev.up("--refresh")).not.toContain("[drift]");
});

test("Recover from a stuck rollout: a value that nginx rejects stops at the first pod, and a revert heals it", async () => {
  const revert = dev.edit({ "web.nginx": "expires sometimes;", "web.timeout": "10s" });
  await dev.upGetsStuck();
  await eventually(async () =>
    expect(await kubectl("logs", "web-1", "-c", "nginx")).toMatch(
      /"expires" directive invalid value in .*custom\.conf:1/,
    ),
  );
  await expectServing(podNames(1));
  expect((await object("pod/web-0")).metadata.deletionTimestamp).toBeUndefined();
  revert();
  await dev.up("--refresh");
  await rolledOut();
  await expectServing(podNames(2));
});

test("unprotected, a new name warns, rebuilds and serves again", async () => {
  dev.edit({ "web.name": "site", "web.storage": "1Gi", "web.replicas": 1 });
  expect(findingsIn(await dev.up())).toEqual(["rebuild web.name"]);
  await expectServing(podNames(1, "site"));
  await eventually(async () => expect((await cloud("bill")).volumes).toMatchObject([{ size_gigabytes: 1 }]));
});

test("so do a new namespace and a new Service", async () => {
  dev.edit({ "web.namespace": "other", "web.serviceName": "pages" });
  expect(findingsIn(await dev.up())).toEqual(["rebuild web.serviceName", "rebuild web.namespace"]);
  await expectServing(podNames(1, "site", "pages.other.svc.cluster.local"));
  await expect(object("namespace/web")).rejects.toThrow("NotFound");
});

test("unprotected, a new size and network warn, rebuild at a version on offer, and serve again", async () => {
  const before = await liveCluster();
  await cloud("offer", "1.37.0-do.0", "1.36.4-do.0");
  dev.edit({
    "cluster.nodePool.size": "s-2vcpu-4gb",
    "cluster.region": "fra1",
    "cluster.clusterSubnet": "10.100.0.0/16",
    "cluster.serviceSubnet": "10.101.0.0/19",
  });
  const output = await dev.up();
  expect(findingsIn(output)).toContain("rebuild cluster.nodePool.size");
  expect(changesIn(output).replaced).toBeGreaterThan(5);
  expect(await cloud("bill")).toMatchObject({
    clusters: [{ region: "fra1", version: "1.37.0-do.0", id: expect.not.stringMatching(before.id) }],
    volumes: [{}],
  });
  await expectServing(podNames(1, "site", "pages.other.svc.cluster.local"));
  await dev.plansNothing("--refresh");
});
