// The API server through @kubernetes/client-node. That takes a second to load, so it waits for the first call.
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { identity, once } from "lodash";
import { z } from "zod";
import { loadKubernetesClient } from "../../common/es-modules.cjs";
import { messageOf } from "../../common/values";
import { ApiError, NO_ANSWER } from "../errors";
import { reasonIn, request, type Answer } from "../http";
import type { Body, KubernetesApi, Objects } from "./api";
import type { Credentials } from "./credentials";
import { exec } from "./exec";
import { KINDS, type Kind } from "./kinds";

const LIMIT_SECONDS = 15;
const FIELD_MANAGER = "doks-nginx";
const MERGE_PATCH = "application/merge-patch+json";
const _ = undefined;

interface Apis {
  readonly objects: k8s.KubernetesObjectApi;
  readonly core: k8s.CoreV1Api;
}

const loadWithPlainObjects = once(async () => {
  const client = await loadKubernetesClient();
  // Its models rename some fields, so a NetworkPolicy would lose its `from`, and be open to all.
  for (const { apiVersion, name } of KINDS) {
    const [version, group = ""] = apiVersion.split("/").reverse();
    for (const kind of [name, `${name}List`]) {
      client.ObjectSerializer.registerModel({ group, version, kind }, { serialize: identity, deserialize: identity });
    }
  }
  return client;
});

export function kubernetesClient(credentials: Credentials): KubernetesApi {
  const connect = once(async (): Promise<Apis> => {
    const client = await loadWithPlainObjects();
    // Its own transport has no time limit, ignores HTTPS_PROXY, and opens a connection for each call.
    const httpApi = client.wrapHttpLibrary({
      async send(call) {
        // The client rewrites the message of an error that passes through it, so ours travels as the cause of another.
        const { status, type, text } = await send(credentials, call).catch((cause: unknown) => {
          throw new Error("", { cause });
        });
        const body = { text: () => Promise.resolve(text), binary: () => Promise.resolve(Buffer.from(text)) };
        return new client.ResponseContext(status, { "content-type": type }, body);
      },
    });
    // Each call takes the server's real address from the credentials.
    const baseServer = new client.ServerConfiguration("https://cluster.invalid", {});
    const configuration = client.createConfiguration({ httpApi, baseServer });
    return { objects: new client.KubernetesObjectApi(configuration), core: new client.CoreV1Api(configuration) };
  });

  async function using<T>(call: (apis: Apis) => Promise<T>): Promise<T> {
    return call(await connect()).catch((failure: unknown) => {
      throw failure instanceof Error && failure.cause instanceof Error ? failure.cause : failure;
    });
  }

  function objects<Item>({ apiVersion, name: kind, schema }: Kind<Item>, namespace?: string): Objects<Item> {
    const named = (name: string, body: Body = {}): k8s.KubernetesObject & { metadata: { name: string } } => ({
      ...body,
      apiVersion,
      kind,
      metadata: { ...body.metadata, name, namespace },
    });
    return {
      read: (name) => using(async (api) => schema.parse(await api.objects.read(named(name)))),
      list: (labels = {}) =>
        using(async (api) => {
          const selector = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
          const { items } = await api.objects.list(apiVersion, kind, namespace, _, _, _, _, selector.join());
          return z.array(schema).parse(items);
        }),
      create: (name, body) => using(async (api) => void (await api.objects.create(named(name, body)))),
      patch: (name, body) =>
        using(async (api) => void (await api.objects.patch(named(name, body), _, _, FIELD_MANAGER, _, MERGE_PATCH))),
      delete: (name, uid) =>
        using(async (api) => {
          await api.objects.delete(named(name), _, _, _, _, _, {
            propagationPolicy: "Background",
            preconditions: { uid },
          });
        }),
    };
  }

  return {
    objects,
    evict: (namespace, name) =>
      using(async ({ core }) => {
        const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace } };
        await core.createNamespacedPodEviction({ namespace, name, body });
      }),
    log: (namespace, name, container) => using(({ core }) => core.readNamespacedPodLog({ namespace, name, container })),
    exec: async (...args) => exec(await credentials(), ...args),
  };
}

async function send(credentials: Credentials, call: k8s.RequestContext): Promise<Answer> {
  const { server, certificateAuthority, token } = await credentials();
  const { pathname, search } = new URL(call.getUrl());
  const answer = await request(server + pathname + search, {
    ca: Buffer.from(certificateAuthority, "base64"),
    method: call.getHttpMethod(),
    body: z.string().optional().parse(call.getBody()),
    headers: { ...call.getHeaders(), authorization: `Bearer ${token}` },
    timeout: LIMIT_SECONDS * 1000,
  }).catch((failure: unknown) => {
    const why = "Is it upgrading, or behind cluster.controlPlaneFirewall?";
    throw new ApiError(NO_ANSWER, `No answer from ${server} (${messageOf(failure)}). ${why}`);
  });
  if (answer.status < 300) return answer;
  throw new ApiError(
    answer.status,
    `${server} answered ${answer.status}. ${reasonIn(answer)}`.trim(),
    answer.retryAfterSeconds,
  );
}
