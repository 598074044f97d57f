// How the scenarios look at, and meddle with, the cloud and the cluster.
import dns from "node:dns/promises";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import execa from "execa";
import { askCloud } from "../sandbox/cloud/ask";

export const EMPTY_BILL = { clusters: [], volumes: [], snapshots: [], loadBalancers: [] };
export const SERVICE = "nginx.web.svc.cluster.local";
export const HTML = "/usr/share/nginx/html";

export const cloud = async (...args: string[]) => JSON.parse((await askCloud(args)) ?? "null");
export const liveCluster = async () => (await cloud("bill")).clusters[0];

/** The control panel. */
export async function api(method: string, route: string, body?: object) {
  const headers = { authorization: `Bearer ${process.env.DIGITALOCEAN_TOKEN}` };
  const response = await fetch(`${process.env.DIGITALOCEAN_API_URL}/v2/${route}`, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${route}: ${text}`);
  return JSON.parse(text || "null");
}

export const kubectl = async (...args: string[]) =>
  (await execa("kubectl", ["--namespace=web", ...args], { timeout: 150_000 })).stdout;
export const apply = (manifest: object) =>
  execa("kubectl", ["--namespace=web", "apply", "--filename=-"], { input: JSON.stringify(manifest) });
export const object = async (name: string) => JSON.parse(await kubectl("get", name, "--output=json"));
export const pods = async () =>
  JSON.parse(await kubectl("get", "pods", "--selector=app.kubernetes.io/name=nginx", "--output=json")).items as {
    metadata: { uid: string };
    spec: { nodeName: string };
  }[];
export const podIds = async () => (await pods()).map(({ metadata }) => metadata.uid);
export const inPod = (ordinal: number, script: string) =>
  kubectl("exec", `web-${ordinal}`, "-c", "nginx", "--", "sh", "-ec", `cd ${HTML}; ${script}`);

/** kubectl 1.34 waits by name, and so can wait for ever on a pod that the StatefulSet has made again. */
export async function deletePods() {
  const deleted = await podIds();
  await kubectl("delete", "pods", "--selector=app.kubernetes.io/name=nginx", "--wait=false");
  await eventually(async () => expect((await podIds()).filter((id) => deleted.includes(id))).toEqual([]));
}

/** The provider that the sandbox builds can finish an `up` before the rollout has begun. */
export async function rolledOut() {
  await kubectl("rollout", "status", "statefulset/web", "--timeout=150s");
  await eventually(async () => {
    const { metadata, spec, status } = await object("statefulset/web");
    const counts = [status.replicas, status.readyReplicas, status.updatedReplicas].map((count) => count ?? 0);
    expect([status.observedGeneration, status.currentRevision, ...counts]).toEqual([
      ...[metadata.generation, status.updateRevision],
      ...Array(3).fill(spec.replicas),
    ]);
  });
}

export async function eventually<Result>(check: () => Promise<Result>, seconds = 60) {
  const deadline = Date.now() + seconds * 1000;
  for (; ; await sleep(400)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** On a new connection, with no redirect followed and nothing decoded. */
export function get(url: string, headers = {}, localAddress?: string) {
  return new Promise<{ status?: number; headers: http.IncomingHttpHeaders; body: Buffer; text: string }>(
    (resolve, reject) => {
      const options = { headers, localAddress, agent: false, signal: AbortSignal.timeout(3000) };
      (url.startsWith("https") ? https : http)
        .get(url, options, (response) => {
          const { statusCode: status, headers } = response;
          buffer(response).then((body) => resolve({ status, headers, body, text: body.toString() }), reject);
        })
        .on("error", reject);
    },
  );
}

/** A pod gets its DNS name a moment after it is ready. */
export async function fromPod(ordinal: number, path = "/", headers = {}) {
  const host = `web-${ordinal}.${SERVICE}`;
  const { address } = await eventually(() => dns.lookup(host, 4), 5);
  return get(`http://${address}${path}`, { host, ...headers });
}

export async function expectServing(hosts: string[], path = "/", text = "It works") {
  for (const host of hosts) {
    await eventually(
      async () =>
        expect(await get(`http://${host}${path}`)).toMatchObject({ status: 200, text: expect.stringContaining(text) }),
      15,
    );
  }
}

export const podNames = (count: number, name = "web", service = SERVICE) =>
  Array.from({ length: count }, (_, ordinal) => `${name}-${ordinal}.${service}`);

/** Puts a different file on each volume, and returns a check that they are all still served. */
export async function leaveData(count: number) {
  for (let ordinal = 0; ordinal < count; ordinal++) await inPod(ordinal, `echo data-${ordinal} > mine.txt`);
  return async (upTo = count) => {
    for (const [ordinal, host] of podNames(upTo).entries()) await expectServing([host], "/mine.txt", `data-${ordinal}`);
  };
}

/** Repeats a request for as long as the work takes. Returns each answer, or the error in its place. */
export async function during<T>(work: () => Promise<unknown>, request: () => Promise<T>) {
  const answers: (T | string)[] = [];
  let done = false;
  const finished = work().finally(() => (done = true));
  finished.catch(() => undefined);
  for (; !done; await sleep(100)) answers.push(await request().catch(String));
  await finished;
  return answers;
}

/** As a client of a headless Service should: each address in turn, until one connects. */
export async function askService() {
  const addresses = await dns.resolve4(SERVICE);
  for (const address of addresses) {
    const response = await get(`http://${address}/`).catch(() => undefined);
    if (response) return { status: response.status, addresses: addresses.length };
  }
  throw new Error(`none of ${addresses.join()} answered`);
}

/** All that holds data or an address, by the ids that a replacement would change. */
export async function identities() {
  const { clusters, volumes, loadBalancers } = await cloud("bill");
  const objects = "namespace/web statefulset/web service/web-public";
  const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);
  return {
    cluster: idsOf(clusters),
    pools: idsOf(clusters[0].node_pools),
    objects: await kubectl("get", ...objects.split(" "), "--output=jsonpath={.items[*].metadata.uid}"),
    claims: await kubectl("get", "pvc", "--output=jsonpath={.items[*].metadata.uid}"),
    volumes: idsOf(volumes),
    loadBalancers: idsOf(loadBalancers),
    certificates: idsOf((await api("GET", "certificates")).certificates),
    records: (await api("GET", "domains/example.com/records")).domain_records,
  };
}

export function writeFiles(folder: string, files: Record<string, string | Buffer>) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), content);
  }
}

/** Frees the sandbox's one cluster for the next stack, sooner than a destroy would. */
export async function deleteCluster() {
  await api("DELETE", `kubernetes/clusters/${(await liveCluster()).id}/destroy_with_associated_resources/dangerous`);
}
