// The site's pods and claims as they are at this moment, for the steps of an `up` that Pulumi has no resource for.
import { z } from "zod";
import type { Container } from "../runtime/exec";
import { accessThrough } from "../runtime/kubeconfig-access";
import { patchObject, readObject, type ClusterAccess } from "../runtime/kubernetes-api";
import { mebibytes } from "../runtime/quantities";

/** On the pod template: the id of the folder that the pod serves. */
export const RELEASE = "doks-nginx/release";

export interface Pod {
  readonly name: string;
  readonly ordinal: number;
  readonly annotations: Readonly<Record<string, string | undefined>>;
  /** Whether publish.sh has finished once. */
  readonly isInitialized: boolean;
  /** Whether its nginx answers, if only to peers. */
  readonly isServing: boolean;
  /** The one with the volume that a command can run in, if any runs. */
  readonly container?: Container;
}

const annotated = z.object({ annotations: z.record(z.string(), z.string()).default({}) });
const containerStatus = z.object({
  name: z.string(),
  started: z.boolean().optional(),
  state: z.object({ running: z.object({}).optional() }),
});
const pod = z.object({
  metadata: annotated.extend({ name: z.string(), deletionTimestamp: z.string().optional() }),
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
    initContainerStatuses: z.array(containerStatus).default([]),
    containerStatuses: z.array(containerStatus).default([]),
  }),
});
const size = z.object({ storage: z.string() });
const claim = z.object({
  spec: z.object({ resources: z.object({ requests: size }) }),
  status: z.object({ capacity: size.optional() }),
});
const statefulSet = z.object({ spec: z.object({ replicas: z.number(), template: z.object({ metadata: annotated }) }) });

/** Half the life of the helper's tokens. */
const ACCESS_MINUTES = 15;

export class Workload {
  private access?: { readonly value: ClusterAccess; readonly until: number };

  constructor(
    readonly kubeconfig: string,
    private readonly namespace: string,
    private readonly name: string,
  ) {}

  /** Less those that are on their way out. */
  async pods(): Promise<Pod[]> {
    const selector = encodeURIComponent(`app.kubernetes.io/name=nginx,app.kubernetes.io/instance=${this.name}`);
    const list = await readObject(await this.accessNow(), `${this.pathTo("pods")}?labelSelector=${selector}`);
    const { items } = z.object({ items: z.array(pod) }).parse(list);
    return items.filter(({ metadata }) => !metadata.deletionTimestamp).map((item) => this.describe(item));
  }

  /** The release that the StatefulSet's pods are to serve. Undefined if it is to have none. */
  async wantedRelease(): Promise<string | undefined> {
    const path = `/apis/apps/v1/namespaces/${this.namespace}/statefulsets/${this.name}`;
    const spec = statefulSet.optional().parse(await readObject(await this.accessNow(), path))?.spec;
    return spec && spec.replicas > 0 ? spec.template.metadata.annotations[RELEASE] : undefined;
  }

  async annotate({ name }: Pod, annotations: Record<string, string>): Promise<void> {
    await patchObject(await this.accessNow(), `${this.pathTo("pods")}/${name}`, { metadata: { annotations } });
  }

  /** Asks for `storage` if the pod's claim has less than `least`. Tells whether its volume has that much by now. */
  async growClaim({ name }: Pod, least: string, storage: string): Promise<boolean> {
    const [access, path] = [await this.accessNow(), `${this.pathTo("persistentvolumeclaims")}/www-${name}`];
    const found = claim.optional().parse(await readObject(access, path));
    // One that is not bound yet cannot grow.
    if (!found?.status.capacity) return false;
    if (mebibytes(found.spec.resources.requests.storage) < mebibytes(least)) {
      await patchObject(access, path, { spec: { resources: { requests: { storage } } } });
    }
    const isTooSmall = mebibytes(found.status.capacity.storage) < mebibytes(least);
    return !isTooSmall;
  }

  private describe({ metadata: { name, annotations }, status }: z.infer<typeof pod>): Pod {
    const nginx = status.containerStatuses.find((container) => container.name === "nginx");
    const publish = status.initContainerStatuses.find((container) => container.name === "publish");
    const running = [nginx, publish].find((container) => container?.state.running);
    return {
      name,
      ordinal: Number(name.slice(this.name.length + 1)),
      annotations,
      isInitialized: status.conditions.some(({ type, status }) => type === "Initialized" && status === "True"),
      isServing: nginx?.started ?? false,
      container: running && { namespace: this.namespace, pod: name, name: running.name },
    };
  }

  private pathTo(kind: string): string {
    return `/api/v1/namespaces/${this.namespace}/${kind}`;
  }

  private async accessNow(): Promise<ClusterAccess> {
    if (!this.access || this.access.until < Date.now()) {
      this.access = { value: await accessThrough(this.kubeconfig), until: Date.now() + ACCESS_MINUTES * 60_000 };
    }
    return this.access.value;
  }
}
