// The fake API and the stand-in provider, against what the real provider sends.
import { readBody } from "./sandbox/cloud/body";
import { NODE_SIZES } from "./sandbox/cloud/catalog";
import { clusterChanges, newPool as newPoolBody, poolChanges as poolChangesBody } from "./sandbox/cloud/cluster-models";
import { newPool, poolChanges } from "./sandbox/provider/node-pool";

const taint = { key: "Team", value: "Web", effect: "NoSchedule" };
const asSent = { Key: "Team", Value: "Web", Effect: "NoSchedule" };
const received = (body: object) => readBody(JSON.stringify(body));

test("the API reads a field's name in any letter case, and keeps the case of a label", () => {
  const body = { Name: "big", size: "c-4", TAINTS: [asSent], Labels: { Tier: "Front" } };
  expect(newPoolBody.parse(received(body))).toEqual({
    name: "big",
    size: "c-4",
    taints: [taint],
    labels: { Tier: "Front" },
  });
});

test("the API takes a block of nulls for no change, and still refuses a field that it does not know", () => {
  const body = { routing_agent: { enabled: null }, control_plane_firewall: { enabled: null, allowed_addresses: null } };
  expect(clusterChanges.parse(received(body))).toEqual({ routing_agent: {}, control_plane_firewall: {} });
  expect(() => poolChangesBody.parse(received({ autoScale: true }))).toThrow("autoscale");
});

test("the stand-in spells a taint as the real provider does, and leaves zeros out of a create only", () => {
  const pool = { name: "big", size: "c-4", nodeCount: 1 };
  expect(newPool({ ...pool, taints: [taint] })).toEqual({ name: "big", size: "c-4", count: 1, taints: [asSent] });
  expect(poolChanges(pool)).toMatchObject({ auto_scale: false, min_nodes: 0, max_nodes: 0, taints: [] });
});

test("nyc3 has the node sizes that people use, and none below 2 GB", () => {
  const slugs = NODE_SIZES.filter(({ regions }) => regions.includes("nyc3")).map(({ slug }) => slug);
  expect(slugs).toEqual(
    expect.arrayContaining(["c-4", "g-2vcpu-8gb", "s-8vcpu-16gb", "s-2vcpu-4gb-amd", "m-2vcpu-16gb", "so-4vcpu-32gb"]),
  );
  expect(slugs).not.toContain("s-1vcpu-1gb");
});
