// No broken page while a release rolls out, beside a `location /` of the user's own.
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "lodash";
import { Stack } from "./stack";
import { loadAssets, visit, writeApp } from "./visits";
import { cloud, during, eventually, fromPod, get, inPod, kubectl, object, rolledOut, writeFiles } from "./world";

const dev = new Stack("dev");
const NGINX = `
  location / { try_files $uri $uri/ /index.html; }
  location /hidden/ { return 404; }
  location /denied/ { deny all; }`;
let url: string;

/** Of earlier pods too, since a closed connection shows for a minute more. */
const podAddresses = new Set<string>();

async function release() {
  await notePods();
  await dev.up();
  await rolledOut();
  await notePods();
}
async function notePods() {
  for (const { status } of (await object("pods")).items) podAddresses.add(status.podIP);
}
async function visitsDuring(work: () => Promise<unknown>) {
  const answers = await during(work, () => visit(url));
  expect(answers.length).toBeGreaterThan(100);
  return new Set(answers);
}
/** The connections that the pod has accepted so far. */
const accepted = async (ordinal: number) =>
  Number(await inPod(ordinal, "awk '/^Tcp: [0-9]/ { print $7 }' /proc/net/snmp"));

beforeAll(async () => {
  await kubectl("delete", "mutatingadmissionpolicybinding/short-waits");
  await dev.init();
  writeApp("site", "A");
  dev.edit({ "web.replicas": 2, "web.content": "site", "web.loadBalancer": true, "web.nginx": NGINX });
  await dev.up();
  ({ url } = await dev.outputs());
});

test("no visit loses a file over a release, and a file that comes with the rule that hides it is never served", async () => {
  writeApp("site", "B");
  writeFiles("site", { "new/secret.js": "secret" });
  dev.edit({ "web.nginx": `${NGINX}\nlocation /new/ { allow 10.0.0.0/8; deny all; }` });
  const askForSecret = async () => (await get(`${url}/new/secret.js`)).text;
  let answers: string[] = [];
  const visits = await visitsDuring(async () => (answers = await during(release, askForSecret)));
  expect(visits).toEqual(new Set(["A", "B"]));
  expect([answers.includes("secret"), answers.at(-1)]).toEqual([false, expect.stringContaining("403")]);
});

test("nor over a rollback from an image, where an open tab keeps its own", async () => {
  const root = path.join(process.env.TMPDIR!, "image");
  writeApp(`${root}/srv`, "A");
  writeFiles(`${root}/srv`, { "hidden/a.js": "hidden", "denied/a.js": "denied", "shared.js": "shared" });
  await cloud("image", "registry.example.com/app:a", root);
  dev.edit({ "web.content": { image: "registry.example.com/app:a", path: "/srv" }, "web.replicas": 3 });
  expect(await visitsDuring(release)).toEqual(new Set(["B", "A"]));
  for (let pod = 0; pod < 2; pod++) {
    expect(await loadAssets(url, "B")).toBe("B");
    expect((await fromPod(pod, "/notes-B.txt")).text).toContain("<script");
  }
});

test("a peer gives no file that a rule hides, and none that a person put on its volume", async () => {
  await inPod(0, "rm hidden/a.js denied/a.js shared.js");
  await inPod(1, "echo mine > mine.js");
  // The peers are asked in a random order, and the pod that lacks the file is one of them.
  for (let count = 0; count < 40; count++) {
    expect(await fromPod(0, "/shared.js")).toMatchObject({ text: "shared", headers: { "cache-control": "no-cache" } });
  }
  const ways = [
    "/hidden/a.js",
    "//hidden/a.js",
    "/x/../hidden/a.js",
    "/%68idden/a.js",
    "/%2568idden/a.js",
    "/denied/a.js",
    "/mine.js",
  ];
  for (const route of [...ways, "/.doks-nginx/current/hidden/a.js", "/../current/hidden/a.js"]) {
    expect([route, (await fromPod(0, route)).text]).toEqual([
      route,
      expect.not.stringMatching(/^(hidden|denied|mine)/),
    ]);
  }
});

test("the NetworkPolicy allows each connection that a pod makes or takes, and no other", async () => {
  for (let pod = 0; pod < 3; pod++) await fromPod(pod, "/missing.js");
  const nameserver = await inPod(0, "awk '/^nameserver/ { print $2 }' /etc/resolv.conf");
  const seen = new Set<string>();
  for (let pod = 0; pod < 3; pod++) {
    const sockets = await inPod(pod, "grep . /proc/net/tcp /proc/net/udp");
    for (const [, protocol, ...hex] of sockets.matchAll(/(tcp|udp): *\d+: \w+:(\w+) (?!0{8})(\w+):(\w+)/g)) {
      const [localPort, remotePort] = [parseInt(hex[0], 16), parseInt(hex[2], 16)];
      const remote = Buffer.from(hex[1], "hex").reverse().join(".");
      const isIncoming = localPort < 10_000;
      const party = podAddresses.has(remote) ? "a peer" : !isIncoming && remote === nameserver ? "DNS" : "anyone";
      // No policy applies to a node's probes of its own pods.
      if (localPort === 8081 || remote === "127.0.0.1") continue;
      seen.add(`${protocol.toUpperCase()} ${isIncoming ? `${localPort} from` : `${remotePort} to`} ${party}`);
      // Of a closed connection, only the side that closed it first keeps a trace.
      if (party === "a peer") seen.add(`TCP ${Math.min(localPort, remotePort)} ${isIncoming ? "to" : "from"} a peer`);
    }
  }

  const { podSelector, ingress, egress } = (await object("networkpolicy/web")).spec;
  const parties = new Map([
    [undefined, "anyone"],
    [JSON.stringify([{ podSelector }]), "a peer"],
    [
      '[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"kube-system"}},"podSelector":{"matchLabels":{"k8s-app":"kube-dns"}}}]',
      "DNS",
    ],
  ]);
  const allowed = Object.entries({ from: ingress, to: egress }).flatMap(([way, rules]) =>
    rules.flatMap((rule: Record<string, { protocol: string; port: number }[]>) =>
      rule.ports.map(({ protocol, port }) => `${protocol} ${port} ${way} ${parties.get(JSON.stringify(rule[way]))}`),
    ),
  );
  // DNS turns to TCP only for an answer with dozens of pods in it.
  expect(new Set(allowed)).toEqual(new Set([...seen, "TCP 53 to DNS"]));
});

test("of a flood of true 404s, the peers see no more than their limit", async () => {
  const [before, started] = [await accepted(1), Date.now()];
  const flood = async (worker: number) => {
    for (let count = 0; count < 300; count++) {
      expect((await fromPod(0, `/missing-${worker}-${count}.js`)).status).toBe(200);
    }
  };
  await Promise.all(Array.from({ length: 10 }, (_, worker) => flood(worker)));
  const asked = (await accepted(1)) - before;
  // A burst of 300, then 50 a second, and the node's probes.
  expect(asked).toBeLessThan(300 + (55 * (Date.now() - started)) / 1000);
  expect(asked).toBeGreaterThan(100);
});

test("a pod answers more slow downloads than its soft limit of open files, and is not restarted when it is overloaded", async () => {
  await inPod(0, "head -c 20000000 /dev/zero > big.bin");
  // This is small, so that the kernel holds little for each download.
  fs.writeFileSync("/proc/sys/net/ipv4/tcp_rmem", "4096 4096 4096");
  const { podIP } = (await object("pod/web-0")).status;
  const downloads: net.Socket[] = [];
  async function startDownload() {
    const socket = net.connect(80, podIP).on("error", () => "nginx is full");
    socket.pause().write("GET /big.bin HTTP/1.1\r\nHost: a\r\n\r\n");
    downloads.push(socket);
    return once(socket, "readable").then(() => String(socket.read(12)), String);
  }
  expect(new Set(await Promise.all(range(1600).map(startDownload)))).toEqual(new Set(["HTTP/1.1 200"]));

  // Near its limit, nginx closes connections whose request it has not read yet, so these go one at a time.
  while (downloads.length < 2400) await startDownload();
  const nginx = async () => (await object("pod/web-0")).status.containerStatuses[0];
  await eventually(async () => expect((await startDownload(), await nginx()).ready).toBe(false), 30);
  await sleep(15_000);
  for (const socket of downloads) socket.destroy();
  await eventually(async () => expect(await nginx()).toMatchObject({ ready: true, restartCount: 0 }));
  await inPod(0, "rm big.bin");
});

test("a peer that hangs costs no answer, and is restarted", async () => {
  await inPod(2, "kill -STOP $(ps | awk '/nginx: [w]orker/ { print $1 }')");
  expect(await fromPod(0, "/missing.js")).toMatchObject({ status: 200 });
  expect((await fromPod(0, "/shared.js")).text).toBe("shared");
  await eventually(
    async () => expect((await object("pod/web-2")).status.containerStatuses[0].restartCount).toBe(1),
    90,
  );
});

test("a pod whose site is deleted leaves service, and repairs itself", async () => {
  const isReady = async () => (await object("pod/web-1")).status.containerStatuses[0].ready;
  await inPod(1, "rm -rf ./* 2>/dev/null || true");
  await eventually(async () => expect(await isReady()).toBe(false), 15);
  await eventually(async () => expect(await isReady()).toBe(true));
  expect(await inPod(1, "cat assets/app-A.*.js assets/app-B.*.js")).toBe("script Ascript B");
});
