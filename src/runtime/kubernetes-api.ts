// Calls to a cluster's API server, for all that Pulumi's provider has no resource or look-up for.
import { z } from "zod";
import { reasonIn, request, type Answer } from "./http";
import { accessThrough, type ClusterAccess } from "./kubeconfig-access";
import { pathOf, type Kind } from "./kubernetes-kinds";
import { messageOf } from "./values";

const LIMIT_SECONDS = 15;
/** Half the life of the helper's tokens. */
const ACCESS_MINUTES = 15;
const [NOT_FOUND, CONFLICT, TOO_MANY_REQUESTS] = [404, 409, 429];

/** The object at a path such as /api/v1/namespaces/web, or undefined if there is none. */
export async function readObject(access: ClusterAccess, path: string): Promise<unknown> {
  const { status, text } = await call(access, { method: "GET", path, expected: [NOT_FOUND] });
  return status === NOT_FOUND ? undefined : JSON.parse(text);
}

export class KubernetesApi {
  private last?: { readonly access: ClusterAccess; readonly until: number };

  constructor(private readonly kubeconfig: string) {}

  /** The objects of one kind, in one namespace or in the whole cluster. */
  objects<Item>(kind: Kind<Item>, namespace?: string): Objects<Item> {
    return new Objects(this, kind, namespace);
  }

  async access(): Promise<ClusterAccess> {
    if (!this.last || this.last.until < Date.now()) {
      this.last = { access: await accessThrough(this.kubeconfig), until: Date.now() + ACCESS_MINUTES * 60_000 };
    }
    return this.last.access;
  }

  /** Empty until the pod's container has started. */
  async logOf(namespace: string, pod: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/pods/${pod}/log`;
    const { status, text } = await call(await this.access(), { method: "GET", path, expected: [400, NOT_FOUND] });
    return status === 200 ? text : "";
  }

  /** Deletes a pod, unless its disruption budget forbids that for now. */
  async evict(namespace: string, name: string): Promise<void> {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace } };
    await call(await this.access(), { method: "POST", path, body, expected: [NOT_FOUND, TOO_MANY_REQUESTS] });
  }
}

/** Each change can be made twice, so that a step which was cut short can simply be run again. */
export class Objects<Item> {
  private readonly path: string;

  constructor(
    private readonly api: KubernetesApi,
    private readonly kind: Kind<Item>,
    namespace?: string,
  ) {
    this.path = pathOf(kind, namespace);
  }

  async get(name: string): Promise<Item | undefined> {
    return this.kind.schema.optional().parse(await readObject(await this.api.access(), `${this.path}/${name}`));
  }

  async list(labels: Record<string, string> = {}): Promise<Item[]> {
    const selector = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
    const path = `${this.path}?labelSelector=${encodeURIComponent(selector.join())}`;
    const list = z.object({ items: z.array(this.kind.schema) }).optional();
    return list.parse(await readObject(await this.api.access(), path))?.items ?? [];
  }

  /** One of that name that is there already stays as it is. */
  async create(object: object): Promise<void> {
    const body = { apiVersion: this.kind.apiVersion, kind: this.kind.name, ...object };
    await call(await this.api.access(), { method: "POST", path: this.path, body, expected: [CONFLICT] });
  }

  /** A merge patch: null removes a field. */
  async patch(name: string, changes: object): Promise<void> {
    const path = `${this.path}/${name}?fieldManager=doks-nginx`;
    await call(await this.api.access(), { method: "PATCH", path, body: changes, expected: [NOT_FOUND] });
  }

  /** With a `uid`, a newer object of the same name is spared. */
  async delete(name: string, uid?: string): Promise<void> {
    const body = { propagationPolicy: "Background", preconditions: { uid } };
    const path = `${this.path}/${name}`;
    await call(await this.api.access(), { method: "DELETE", path, body, expected: [NOT_FOUND, CONFLICT] });
  }
}

interface Call {
  readonly method: string;
  readonly path: string;
  readonly body?: object;
  /** The refusals that are no failure. */
  readonly expected: readonly number[];
}

async function call(access: ClusterAccess, { method, path, body, expected }: Call): Promise<Answer> {
  const { server, certificateAuthority, token } = access;
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  const answer = await request(server + path, {
    ca: Buffer.from(certificateAuthority, "base64"),
    method,
    body: body && JSON.stringify(body),
    headers: { authorization: `Bearer ${token}`, "content-type": type },
    timeout: LIMIT_SECONDS * 1000,
    retry: 0,
  }).catch((failure: unknown) => {
    const why = "Is it upgrading, or behind cluster.controlPlaneFirewall?";
    throw new Error(`No answer from ${server} (${messageOf(failure)}). ${why}`);
  });
  if (answer.status < 300 || expected.includes(answer.status)) return answer;
  throw new Error(`${server} answered ${answer.status}. ${reasonIn(answer)}`.trim());
}
