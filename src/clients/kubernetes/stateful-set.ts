// Reads and patches the live StatefulSet's pods and claims, for the steps that no Pulumi resource covers.
import { isMatch } from "lodash";
import { mebibytes } from "../../common/quantities";
import { CLAIM, claimName, ownerOfClaim, selectorOf } from "../../core/names";
import { ifFound } from "../errors";
import type { Container, KubernetesApi } from "./api";
import { hasCondition, type ItemOf, POD, STATEFUL_SET, VOLUME_CLAIM } from "./kinds";

export interface WebPod {
  readonly name: string;
  readonly uid: string;
  readonly ordinal: number;
  readonly annotations: Readonly<Record<string, string | undefined>>;
  /** The command of the nginx container. */
  readonly command: readonly string[];
  /** The names of the PersistentVolumeClaims in the pod's `spec.volumes`. */
  readonly claims: readonly string[];
  /** True once nginx has passed its startup probe. Until the pod is also Ready, only the site's other pods use it. */
  readonly isServing: boolean;
  readonly isReady: boolean;
  /** A running container that mounts the site's volume, in which commands can be executed. */
  readonly container?: Container;
}

/** The client for the live StatefulSet. It resolves to undefined in a preview, and in a run that has no cluster. */
export type Connection = Promise<StatefulSetClient | undefined>;

export const claimsOf = ({ spec }: ItemOf<typeof POD>): string[] =>
  spec.volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);

export class StatefulSetClient {
  constructor(
    readonly kubernetes: KubernetesApi,
    readonly namespace: string,
    readonly name: string,
  ) {}

  /** Returns the StatefulSet's pods, except those that are terminating. */
  async pods(): Promise<WebPod[]> {
    return this.ownPodsIn(await this.kubernetes.objects(POD, this.namespace).list(selectorOf(this)));
  }

  /** Picks the StatefulSet's pods out of a list, except those that are terminating. */
  ownPodsIn(pods: readonly ItemOf<typeof POD>[]): WebPod[] {
    return pods.filter((pod) => this.owns(pod) && !pod.metadata.deletionTimestamp).map((pod) => this.describe(pod));
  }

  owns({ metadata }: ItemOf<typeof POD>): boolean {
    return isMatch(metadata, { namespace: this.namespace, labels: selectorOf(this) });
  }

  read(): Promise<ItemOf<typeof STATEFUL_SET> | undefined> {
    return ifFound(this.kubernetes.objects(STATEFUL_SET, this.namespace).read(this.name));
  }

  async annotate({ name }: WebPod, annotations: Record<string, string>): Promise<void> {
    await ifFound(this.kubernetes.objects(POD, this.namespace).patch(name, { metadata: { annotations } }));
  }

  /** Returns the StatefulSet's PersistentVolumeClaims, including any that a scale-down has left behind. */
  async claims(): Promise<(ItemOf<typeof VOLUME_CLAIM> & { readonly ordinal: number })[]> {
    return (await this.kubernetes.objects(VOLUME_CLAIM, this.namespace).list()).flatMap((claim) => {
      const owner = ownerOfClaim(claim.metadata.name);
      return owner?.name === this.name ? { ...claim, ordinal: owner.ordinal } : [];
    });
  }

  /** Returns the PersistentVolumeClaims of web.volumes, including those left by an entry that has been removed. */
  async extraClaims(): Promise<(ItemOf<typeof VOLUME_CLAIM> & { readonly volume: string })[]> {
    // The StatefulSet controller copies the labels of the StatefulSet's selector to each claim that it creates.
    return (await this.kubernetes.objects(VOLUME_CLAIM, this.namespace).list(selectorOf(this))).flatMap((claim) => {
      const volume = new RegExp(`^(.+)-${this.name}-\\d+$`).exec(claim.metadata.name)?.[1];
      return volume && volume !== CLAIM ? { ...claim, volume } : [];
    });
  }

  /** Returns the ordinals whose volume is smaller than `storage`. An unbound claim cannot grow, so it is left out. */
  async ordinalsWithLessThan(storage: string): Promise<number[]> {
    return (await this.claims())
      .filter(({ status }) => status.capacity && mebibytes(status.capacity.storage) < mebibytes(storage))
      .map(({ ordinal }) => ordinal);
  }

  async growClaim({ ordinal }: WebPod, storage: string): Promise<void> {
    const claims = this.kubernetes.objects(VOLUME_CLAIM, this.namespace);
    const claim = await ifFound(claims.read(claimName(this, ordinal)));
    if (!claim?.status.capacity || mebibytes(claim.spec.resources.requests.storage) >= mebibytes(storage)) return;
    await ifFound(claims.patch(claim.metadata.name, { spec: { resources: { requests: { storage } } } }));
  }

  private describe(pod: ItemOf<typeof POD>): WebPod {
    const { name, uid, annotations } = pod.metadata;
    const nginx = pod.status.containerStatuses.find((container) => container.name === "nginx");
    const publish = pod.status.initContainerStatuses.find((container) => container.name === "publish");
    const running = [nginx, publish].find((container) => container?.state.running);
    return {
      name,
      ordinal: Number(name.slice(this.name.length + 1)),
      annotations,
      uid,
      command: pod.spec.containers[0].command ?? [],
      claims: claimsOf(pod),
      isServing: nginx?.started ?? false,
      isReady: hasCondition(pod, "Ready"),
      container: running && { namespace: this.namespace, pod: name, name: running.name },
    };
  }
}
