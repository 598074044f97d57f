// The StatefulSet, its pods and its claims as they are at this moment, for the steps that Pulumi has no resource for.
import { get, isMatch } from "lodash";
import { z } from "zod";
import { claimName, selectorOf } from "../../common/names";
import { mebibytes } from "../../common/quantities";
import { ifFound } from "../errors";
import type { Container, KubernetesApi } from "./api";
import { hasCondition, POD, STATEFUL_SET, VOLUME_CLAIM, type ItemOf } from "./kinds";

/** On the pod template: the id of the folder that the pod serves. */
export const RELEASE = "doks-nginx/release";

export interface WebPod {
  readonly name: string;
  readonly ordinal: number;
  readonly annotations: Readonly<Record<string, string | undefined>>;
  /** The id that publish.sh is given. Undefined for the starter page. */
  readonly release?: string;
  /** Whether publish.sh has finished once. */
  readonly isInitialized: boolean;
  /** Whether its nginx answers, if only to peers. */
  readonly isServing: boolean;
  /** Whether it gets visitors. */
  readonly isReady: boolean;
  /** A running container that mounts the volume, for exec. */
  readonly container?: Container;
}

/** Undefined in a preview, and in a run that has no cluster to talk to. */
export type Connection = Promise<StatefulSetClient | undefined>;

export class StatefulSetClient {
  constructor(
    readonly kubernetes: KubernetesApi,
    readonly namespace: string,
    readonly name: string,
  ) {}

  /** Without the terminating ones. */
  async pods(): Promise<WebPod[]> {
    return this.ownPodsIn(await this.kubernetes.objects(POD, this.namespace).list(selectorOf(this)));
  }

  /** The same, out of a list that may hold other pods. */
  ownPodsIn(pods: readonly ItemOf<typeof POD>[]): WebPod[] {
    return pods.filter((pod) => this.owns(pod) && !pod.metadata.deletionTimestamp).map((pod) => this.describe(pod));
  }

  owns({ metadata }: ItemOf<typeof POD>): boolean {
    return isMatch(metadata, { namespace: this.namespace, labels: selectorOf(this) });
  }

  read(): Promise<ItemOf<typeof STATEFUL_SET> | undefined> {
    return ifFound(this.kubernetes.objects(STATEFUL_SET, this.namespace).read(this.name));
  }

  /** The release that the StatefulSet's pods are to serve. Undefined if it is to have none. */
  async wantedRelease(): Promise<string | undefined> {
    const spec = (await this.read())?.spec;
    return spec && spec.replicas > 0 ? spec.template.metadata.annotations[RELEASE] : undefined;
  }

  async annotate({ name }: WebPod, annotations: Record<string, string>): Promise<void> {
    await ifFound(this.kubernetes.objects(POD, this.namespace).patch(name, { metadata: { annotations } }));
  }

  /** Asks for `storage` if the pod's claim has less than `least`. Tells whether its volume has that much by now. */
  async growClaim({ ordinal }: WebPod, least: string, storage: string): Promise<boolean> {
    const claims = this.kubernetes.objects(VOLUME_CLAIM, this.namespace);
    const claim = await ifFound(claims.read(claimName(this, ordinal)));
    // One that is not bound yet cannot grow.
    if (!claim?.status.capacity) return false;
    if (mebibytes(claim.spec.resources.requests.storage) < mebibytes(least)) {
      await ifFound(claims.patch(claim.metadata.name, { spec: { resources: { requests: { storage } } } }));
    }
    const isTooSmall = mebibytes(claim.status.capacity.storage) < mebibytes(least);
    return !isTooSmall;
  }

  private describe(pod: ItemOf<typeof POD>): WebPod {
    const { name, annotations } = pod.metadata;
    const nginx = pod.status.containerStatuses.find((container) => container.name === "nginx");
    const publish = pod.status.initContainerStatuses.find((container) => container.name === "publish");
    const running = [nginx, publish].find((container) => container?.state.running);
    return {
      name,
      ordinal: Number(name.slice(this.name.length + 1)),
      annotations,
      release: z.string().safeParse(get(pod.spec.containers[0], "command[3]")).data,
      isInitialized: hasCondition(pod, "Initialized"),
      isServing: nginx?.started ?? false,
      isReady: hasCondition(pod, "Ready"),
      container: running && { namespace: this.namespace, pod: name, name: running.name },
    };
  }
}
