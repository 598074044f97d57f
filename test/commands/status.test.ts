// Tests `status` on an in-memory cluster. The scenario `bad-days` uses a real cluster.
import { ApiError } from "../../src/clients/errors";
import { EMPTY_STATE } from "../../src/clients/pulumi/state";
import { readRunningSite } from "../../src/commands/report/running-site";
import { resize } from "../../src/commands/resize";
import { status } from "../../src/commands/status";
import { LOAD_BALANCER_ID } from "../../src/features/edge/read";
import type { Stack } from "../../src/stack/open";
import { deployedIn } from "../../src/stack/state/deployed";
import { backingUp, breakPods, NO_CHANGES, restoring, succeeds, worldWith } from "../memory/commands";
import type { RunOptions, World } from "../memory/world";

async function publicWorld(web = {}) {
  const world = await worldWith({ loadBalancer: { hostname: "www.example.com" }, ...web });
  const metadata = { name: "web-public", namespace: "web", annotations: { [LOAD_BALANCER_ID]: "balancer" } };
  world.kubernetes.add({ kind: "Service", metadata, status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } });
  world.cloud.loadBalancers.push({ id: "balancer", name: "a", status: "active", droplet_ids: [1] });
  world.cloud.certificates.push({
    name: world.deployed.one("Certificate").inputs.name,
    not_after: "2027-03-01T00:00:00Z",
  });
  world.kubernetes.onExec = () =>
    "/dev/sda 100 7 93 7% /usr/share/nginx/html\n/dev/sda 100 1 99 1% /usr/share/nginx/html";
  await succeeds(backingUp(world));
  return world;
}

async function statusOf(world: World, json = false, options?: RunOptions) {
  let isWell;
  const { output, changes } = await succeeds(
    world.run(async (stack) => (isWell = await status(stack, { json })), options),
  );
  expect(changes).toEqual([]);
  return { isWell, output };
}

test("a site that is well says so first, with each subject below", async () => {
  const world = await publicWorld();
  const { isWell, output } = await statusOf(world);
  expect([isWell, output]).toEqual([
    true,
    expect.stringMatching(
      /^prod is well\.\n\nAddress +https:..www.example.com answers 200\n.*\nCertificate +expires in 58 days[^]*web-2 +ready, release \w{12}, volume 7% full\nNodes +3 of 3 ready\nBackups +the newest is 0 minutes old/,
    ),
  ]);
  expect(JSON.parse((await statusOf(world, true)).output)).toMatchObject({
    well: true,
    verdict: "well",
    problems: [],
    pods: { length: 3, 0: { name: "web-0", ready: true, volumePercent: 7 } },
  });
});

test("a path of web.proxy is named for as long as its Service is missing, lacks the port or has no ready pod", async () => {
  const world = await publicWorld({ proxy: [{ path: "/api/", to: "http://api:8080" }] });
  const problems = async () => JSON.parse((await statusOf(world, true)).output).problems;
  const naming = (text: string) => [{ code: "upstream-down", subject: "/api/", text: expect.stringContaining(text) }];
  expect(await problems()).toEqual(naming("no Service api"));
  const metadata = { name: "api", namespace: "web", labels: { "kubernetes.io/service-name": "api" } };
  world.kubernetes.add({ kind: "Service", metadata, spec: { ports: [{ port: 80 }] } });
  expect(await problems()).toEqual(naming("no port 8080"));
  world.kubernetes.find("Service", "api").spec.ports[0].port = 8080;
  expect(await problems()).toEqual(naming("no ready pod"));
  world.kubernetes.add({ kind: "EndpointSlice", metadata, endpoints: [{ conditions: { ready: true } }] });
  expect(await problems()).toEqual([]);
  for (const [status, text] of [
    [502, "gets a 502"],
    [0, "gets no answer"],
    [421, "web.behindProxy: true"],
    [404, ""],
  ] as const) {
    world.replyTo = (path) => ({ status: path === "/api/" ? status : 200 });
    expect(await problems()).toEqual(text ? naming(text) : []);
  }
});

test("an API outside the cluster needs no Service, and is named if it does not answer", async () => {
  const world = await publicWorld({ proxy: [{ path: "/api/", to: "https://api.example.net" }] });
  expect((await statusOf(world)).output).toContain("1 of 1 path up");
  world.replyTo = (path) => ({ status: path === "/api/" ? 502 : 200 });
  expect((await statusOf(world)).output).toMatch(/api\.example\.net gets a 502.*\[upstream-down\]/);
});

test.each([
  ["deny all;", "0 of 1 path up; /api/ was not checked"],
  ["location ^~ /api/ { deny all; }", "0 of 1 path up; /api/ was not checked"],
  ["location ^~ /staff/ { deny all; }", "1 of 1 path up"],
])("with %j, a 403 for an outside API is reported as %j", async (nginx, line) => {
  const world = await publicWorld({ nginx, proxy: [{ path: "/api/", to: "https://api.example.net" }] });
  world.replyTo = (path) => ({ status: path === "/api/" ? 403 : 200 });
  expect((await statusOf(world)).output).toContain(line);
  const [{ whyUnchecked = "" }] = JSON.parse((await statusOf(world, true)).output).proxy;
  expect(whyUnchecked.includes("access rules")).toBe(line.includes("not checked"));
});

test.each([
  ["/missing", "down", "/ redirects to /missing, which answers 404"],
  ["https://www.example.com/missing", "down", "/ redirects to /missing, which answers 404"],
  ["/", "down", "which answers 508"],
  ["/en/", "well", ""],
  ["/login", "well", ""],
  ["https://elsewhere.example.org/missing", "well", ""],
])("with / redirected to %s, the site is %s for `status` and for `drift`", async (location, verdict, problem) => {
  const world = await publicWorld();
  world.deployed = {
    ...world.deployed,
    state: {
      ...world.deployed.state,
      resources: [
        ...world.deployed.state.resources,
        {
          urn: "urn:pulumi:prod::doks-nginx::pulumi:pulumi:Stack::prod",
          inputs: {},
          outputs: { url: "https://www.example.com" },
        },
      ],
    },
  };
  const statuses: Record<string, number> = { "/": 302, "/en/": 200, "/login": 401 };
  world.replyTo = (path) => ({ status: statuses[path] ?? 404, location: path === "/" ? location : undefined });
  let problems: string[] | undefined;
  await succeeds(world.run(async (stack) => ({ problems } = await readRunningSite(stack, NO_CHANGES))));
  expect([JSON.parse((await statusOf(world, true)).output).verdict, problems]).toEqual([
    verdict,
    problem ? [expect.stringContaining(problem)] : [],
  ]);
});

function crash(world: World, ...names: string[]) {
  for (const name of names) {
    const terminated = { exitCode: 1, message: "more\n2027/01/01 00:00:00 [emerg] 1#1: no such luck\n" };
    const containerStatuses = [
      { name: "nginx", state: { waiting: { reason: "CrashLoopBackOff" } }, lastState: { terminated } },
    ];
    world.kubernetes.find("Pod", name).status = { phase: "Running", containerStatuses };
  }
}

test.each<[RegExp, (world: World) => unknown]>([
  [
    /^prod is down: web-0: nginx exits with 1: nginx: \[emerg\] no such luck\.[^]*web-0, web-1, web-2: .*kubectl -n web logs/,
    (world) => crash(world, "web-0", "web-1", "web-2"),
  ],
  [/^prod is up, but has 1 problem[^]*web-1 +DOWN[^]*\[pod-down\]/, (world) => breakPods(world, "web-1")],
  [/web-0: its volume is 97% full/, (world) => (world.kubernetes.onExec = () => "a 1% /b\na 97% /b")],
  [
    /deleted its Service.*pulumi up --refresh/,
    (world) => world.kubernetes.remove(world.kubernetes.find("Service", "web-public")),
  ],
  [/deleted it at DigitalOcean.*delete service web-public/, (world) => (world.cloud.loadBalancers = [])],
  [
    /expires in 3 days.*CAA.*\[certificate-expiring\]/,
    (world) => (world.cloud.certificates[0].not_after = "2027-01-05T00:00:00Z"),
  ],
  [/web-0: its newest ready backup is 3 days old/, (world) => world.advance(3 * 24 * 60)],
  [/or the token lacks block_storage_snapshot:read/, (world) => ((world.cloud.snapshots = []), world.advance(1))],
  [
    /2 of 3 ready[^]*kubelet stopped.*describe node/,
    (world) =>
      (world.kubernetes.all("Node")[0].status.conditions = [
        { type: "Ready", status: "Unknown", message: "kubelet stopped" },
      ]),
  ],
  [
    /restore (-- )?prod --pod 2 \[restore-unfinished\]/,
    (world) => restoring(world, { pod: 2 }, { killAfter: /create Pod/ }),
  ],
  [
    /resize (-- )?prod s-4vcpu-8gb \[resize-unfinished\]/,
    (world) => world.run((stack) => resize(stack, "s-4vcpu-8gb"), { killAfter: /POST .*node_pools/ }),
  ],
  [
    /still to replace web-0, web-1, web-2/,
    (world) => (world.kubernetes.all("StatefulSet")[0].status.updateRevision = "next"),
  ],
  [/web-0: no tag records its volume/, (world) => (world.cloud.tags = [])],
])("it fails, and says %s", async (words, harm) => {
  const world = await publicWorld();
  await harm(world);
  expect(await statusOf(world)).toEqual({ isWell: false, output: expect.stringMatching(words) });
});

test("many pods that fail fit one screen", async () => {
  const world = await publicWorld({ replicas: 20 });
  crash(world, ...world.sitePods().map(({ metadata }) => metadata.name));
  expect((await statusOf(world)).output.split("\n").length).toBeLessThanOrEqual(24);
});

test("it says what it could not see, and calls no site well whose pods it has not seen", async () => {
  const world = await publicWorld();
  const refusing = (calls: RegExp) => ({
    onCall(call: string) {
      if (calls.test(call)) throw new ApiError(403, "No scope.");
    },
  });
  expect(await statusOf(world, false, refusing(/certificates/))).toEqual({
    isWell: true,
    output: expect.stringMatching(/as far as it could be seen[^]*Not seen: certificate\. No scope\./),
  });
  expect(await statusOf(world, false, refusing(/^(list|read) [A-Z]/))).toEqual({
    isWell: false,
    output: expect.stringMatching(
      /^prod may or may not be well[^]*answers 200[^]*Not seen: load balancer, release, pods, nodes/,
    ),
  });
});

test("after a destroy, it lists the volumes and the backups that are still billed", async () => {
  const world = await publicWorld();
  const ids = [...world.cloud.volumes, ...world.cloud.snapshots].map(({ id }) => id);
  world.loseCluster();
  const destroyed = (stack: Stack) => ({ ...stack, deployed: deployedIn(EMPTY_STATE), statefulSet: undefined });
  const { output } = await succeeds(world.run((stack) => status(destroyed(stack), {})));
  expect([output.split("\n")[0], output.match(/(?<=delete )\S+/g)?.sort()]).toEqual([
    "prod is not deployed.",
    ids.sort(),
  ]);
});
