// A dev stack from its first day to its last, while people edit it by hand, tokens expire and the API misbehaves.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { serve } from "../mocks/server";
import { changesIn, Stack } from "./stack";
import {
  api,
  cloud,
  EMPTY_BILL,
  eventually,
  expectServing,
  fromPod,
  inPod,
  kubectl,
  liveCluster,
  object,
  podNames,
  rolledOut,
} from "./world";

const dev = new Stack("dev");
const token = process.env.DIGITALOCEAN_TOKEN!;
const scratch = (name: string) => path.join(process.env.TMPDIR!, name);
let log = "";

async function kubectlWithExported(env = {}) {
  fs.writeFileSync(scratch("kubeconfig"), (await dev.outputs()).kubeconfig);
  return execa("kubectl", ["get", "pods", "--namespace=web"], {
    env: { ...env, KUBECONFIG: scratch("kubeconfig") },
    all: true,
    reject: false,
  });
}

async function expectTokenNowhere(secret: string) {
  expect(JSON.stringify(await dev.outputs())).not.toContain(secret);
  expect(log).toContain("Resources:");
  expect(log).not.toContain(secret);
  expect((await execa("grep", ["-rlF", secret, `${process.env.SANDBOX}/backend`], { reject: false })).exitCode).toBe(1);
}

// It takes 40 seconds of waiting, so it runs beside the other tests, on a stack and an API of its own.
let hanging: Promise<string>;
beforeAll(async () => {
  const { url, close } = await serve(() => undefined);
  const prod = Object.assign(new Stack("prod"), { env: { DIGITALOCEAN_API_URL: url } });
  await prod.init();
  hanging = prod.fails("preview").finally(close);
  hanging.catch(() => "The last test reports this.");
});

test("after the first up, every pod answers 200 at its DNS name", async () => {
  await dev.init();
  dev.edit({ "web.replicas": 2 });
  log += await dev.pulumi("up", "--yes");
  const { podDnsNames } = await dev.outputs();
  expect(podDnsNames).toEqual(podNames(2));
  await expectServing(podDnsNames);
  expect(await inPod(0, "ls -d lost+found; id -u")).toBe("lost+found\n10001");
  for (const hidden of ["/lost+found", "/lost+found/", "/lost%2Bfound/x"]) {
    expect((await fromPod(0, hidden)).status).toBe(404);
  }
});

test("the next preview is empty, with a refresh and from another folder too", async () => {
  await cloud("calls");
  expect(await dev.plansNothing()).not.toContain("Outputs:");
  const calls: string[] = await cloud("calls");
  expect(calls.length).toBeLessThanOrEqual(4);
  expect(calls.filter((call) => call.includes("credentials"))).toEqual([expect.stringMatching(/expiry_seconds=1800$/)]);

  const elsewhere = scratch("another checkout");
  fs.cpSync(".", elsewhere, { recursive: true, filter: (source) => source !== "node_modules" });
  fs.symlinkSync(path.resolve("node_modules"), path.join(elsewhere, "node_modules"));
  await execa("bash", ["-c", "sed -i 's/$/\\r/' index.ts $(find src -type f) Pulumi*.yaml"], { cwd: elsewhere });
  expect(await new Stack("dev", elsewhere).plansNothing("--refresh")).not.toContain("Outputs:");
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

test("on day 8 the replicas change, in spite of a rate limit, and dev pays for no spare volume", async () => {
  await cloud("advance", "8d");
  await cloud("fail", "429", "2", "credentials");
  dev.edit({ "web.replicas": 1 });
  log += await dev.up();
  expect((await object("statefulset/web")).spec.replicas).toBe(1);
  await eventually(async () => expect((await cloud("bill")).volumes).toHaveLength(1));
  await expectServing(podNames(1));
});

test("on day 8 the exported kubeconfig works, and the account's token is nowhere", async () => {
  await cloud("advance", "8d");
  expect((await kubectlWithExported()).stdout).toMatch(/web-0 +1\/1/);
  expect((await kubectlWithExported({ DIGITALOCEAN_TOKEN: "" })).all).toContain("set DIGITALOCEAN_TOKEN");
  await expectTokenNowhere(token);
});

describe("the API misbehaves", () => {
  let clusterId: string;
  beforeAll(async () => (clusterId = (await liveCluster()).id));
  afterEach(() => cloud("heal"));

  test("401 fails at once and names the token", async () => {
    await cloud("fail", "401", "99");
    await cloud("calls");
    expect(await dev.upFails()).toMatch(/401.*DIGITALOCEAN_TOKEN.*\[look-up-failed\]/);
    // The three look-ups run side by side, and none is tried again.
    expect((await cloud("calls")).sort()).toEqual([
      `GET /v2/kubernetes/clusters/${clusterId}`,
      "GET /v2/kubernetes/options",
      "GET /v2/sizes?per_page=200&page=1",
    ]);
  });

  test("500 fails the update; Recover from a failed up", async () => {
    await cloud("fail", "500", "99", "PUT");
    dev.edit({ "cluster.tags": ["retried"] });
    dev.env = { DIGITALOCEAN_HTTP_RETRY_MAX: "1" };
    expect(await dev.upFails()).toContain("500");
    expect((await dev.outputs()).clusterId).toBe(clusterId);
    await cloud("heal");
    expect(changesIn(await dev.up("--refresh"))).toEqual({ updated: 1 });
    expect(await liveCluster()).toMatchObject({ id: clusterId, tags: expect.arrayContaining(["retried"]) });
  });
});

test("on day 8, refresh needs no flag", async () => {
  await cloud("advance", "8d");
  await dev.refresh();
});

test("Rotate the token: with it in stack config, up, refresh and destroy work after expiry too, and leave an empty bill", async () => {
  dev.env = { DIGITALOCEAN_TOKEN: undefined, DIGITALOCEAN_API_URL: undefined };
  await dev.pulumi("config", "set", "digitalocean:apiEndpoint", process.env.DIGITALOCEAN_API_URL!);
  await dev.pulumi("config", "set", "--secret", "digitalocean:token", token);
  log += await dev.up();
  await expectTokenNowhere(token);

  await cloud("advance", "8d");
  await cloud("token", "dop_v1_rotated");
  await dev.pulumi("config", "set", "--secret", "digitalocean:token", "dop_v1_rotated");
  dev.edit({ "web.replicas": 2 });
  log += await dev.up();
  await expectServing(podNames(2));
  await dev.plansNothing("--refresh");
  await expectTokenNowhere("dop_v1_rotated");

  await cloud("advance", "8d");
  await dev.refresh();
  await dev.destroy();
  expect(await cloud("bill")).toEqual(EMPTY_BILL);
});

test("a call that hangs ends the run with its cause", async () =>
  expect(await hanging).toMatch(/no answer from DigitalOcean.*\[look-up-failed\]/));
