// These functions look at the deployed site from outside, through its outputs, its address and its cluster.
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { KubernetesApi } from "../../src/clients/kubernetes/api";
import { kubernetesClient } from "../../src/clients/kubernetes/client";
import { credentialsIn } from "../../src/clients/kubernetes/credentials";
import { retryingKubernetes } from "../../src/clients/retry";
import type { Project } from "./project";
import type { Run } from "./run";

const outputs = z.object({
  kubeconfig: z.string(),
  kubernetesVersion: z.string(),
  namespace: z.string(),
  podDnsNames: z.array(z.string()),
  url: z.string(),
  loadBalancerId: z.string(),
  loadBalancerIp: z.string(),
});

export interface Site extends Omit<z.infer<typeof outputs>, "kubeconfig" | "podDnsNames"> {
  readonly kubernetes: KubernetesApi;
  readonly pods: string[];
}

export async function openSite({ cloud, report }: Run, project: Project): Promise<Site> {
  const printed = await project.pulumi("stack", "output", "--json", "--show-secrets");
  // The message of JSON.parse quotes its input, which holds the kubeconfig here.
  if (!printed.startsWith("{")) throw new Error("The command `pulumi stack output` printed no JSON.");
  const { kubeconfig, podDnsNames, ...rest } = outputs.parse(JSON.parse(printed));
  const credentials = credentialsIn(kubeconfig);
  const client = kubernetesClient(async () => {
    const access = await credentials();
    report.hide(access.token);
    return access;
  });
  const pods = podDnsNames.map((name) => name.split(".")[0]);
  return { ...rest, pods, kubernetes: retryingKubernetes(client, cloud.clock) };
}

export const inPod = ({ kubernetes, namespace }: Site, pod: string, script: string): Promise<string> =>
  kubernetes.exec({ namespace, pod, name: "nginx" }, ["sh", "-ec", script]);

export interface Page {
  readonly status?: number;
  readonly location?: string;
  readonly text: string;
}

/**
 * Asks the load balancer for the URL on a new connection, and checks the certificate against the URL's name.
 * It looks no name up, because a resolver that is asked too early remembers that a new name does not exist.
 */
export function visit({ loadBalancerIp }: Pick<Site, "loadBalancerIp">, url: string): Promise<Page> {
  const { protocol, hostname, pathname } = new URL(url);
  const signal = AbortSignal.timeout(10_000);
  const options = { host: loadBalancerIp, path: pathname, headers: { host: hostname }, agent: false, signal };
  return new Promise((resolve, reject) => {
    const request = protocol === "https:" ? https.get({ ...options, servername: hostname }) : http.get(options);
    request.on("error", reject).on("response", (response) => {
      const { statusCode: status, headers } = response;
      text(response).then((body) => resolve({ status, location: headers.location, text: body }), reject);
    });
  });
}

export function expectEqual(subject: string, actual: unknown, expected: unknown): void {
  if (isDeepStrictEqual(actual, expected)) return;
  throw new Error(`${subject} should be ${JSON.stringify(expected)}, but the test saw ${JSON.stringify(actual)}.`);
}

export type Waiting = Pick<Run, "cloud" | "signal">;

/** Repeats the check until it passes, and throws its last failure once the time is up. */
export async function within<T>({ cloud, signal }: Waiting, minutes: number, check: () => Promise<T>): Promise<T> {
  const deadline = cloud.clock.now() + minutes * 60_000;
  for (; ; await cloud.clock.sleep(cloud.pause)) {
    signal.throwIfAborted();
    try {
      return await check();
    } catch (failure) {
      if (cloud.clock.now() >= deadline) throw failure;
    }
  }
}
