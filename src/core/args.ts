// The arguments of createWeb.
import type { StatefulSetArgs } from "@pulumi/kubernetes/apps/v1";
import type { Service } from "@pulumi/kubernetes/core/v1";
import type { core, meta, networking } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import { CLAIM, SITE_ROOT } from "./names";

export interface WebArgs {
  /** The name of the StatefulSet. Its pods and claims are named after it, so a new name starts on empty volumes. */
  readonly name: string;
  /** The name of the headless Service. */
  readonly serviceName: string;
  readonly replicas: number;
  readonly image: string;
  /** The size of each pod's volume, such as "1Gi". It can grow, but it cannot shrink. */
  readonly storage: string;
  readonly storageClass: string;
  /** The persistent volumes that each pod gets besides the site's volume, by the name of their claim template. */
  readonly volumes?: Readonly<Record<string, VolumeArgs>>;
  /** If this is false, Kubernetes deletes a pod's claim when the StatefulSet is scaled down or deleted. */
  readonly keepVolumes: boolean;
  /** How long Pulumi waits for a rollout, such as "10m". */
  readonly timeout?: string;
  readonly resources?: core.v1.ResourceRequirements;
  readonly labels?: Record<string, string>;
  readonly nodeSelector?: Record<string, string>;
  readonly tolerations?: core.v1.Toleration[];
  readonly imagePullSecrets?: readonly string[];
}

export interface VolumeArgs {
  /** The path at which the nginx container mounts the volume. */
  readonly mountPath: string;
  readonly storage: string;
  /** The default is the storage class of the site's own volume. */
  readonly storageClass?: string;
}

/** Describes the claims of a StatefulSet that is already deployed. */
export interface ExistingClaims {
  /** Set this in a run that replaces the StatefulSet, so that ignoreChanges does not keep the old claim templates. */
  readonly getNewTemplates?: boolean;
  /** The size of the PersistentVolumeClaims that remain while the StatefulSet is scaled to zero. */
  readonly idleSize?: string;
  /** Runs before Pulumi updates the StatefulSet. It can check or apply claim template changes, which Pulumi ignores. */
  readonly beforeUpdate?: (update: PendingUpdate) => Promise<void>;
}

export interface PendingUpdate {
  readonly manifest: StatefulSetArgs;
  readonly service: Service;
  /** The resources that must exist before the StatefulSet is updated. */
  readonly dependencies: readonly pulumi.Resource[];
}

/** The name must be a plain string, because lists are merged and checked by name before Pulumi resolves any output. */
export type WithName<Item> = Item & { readonly name: string };

export type ContainerSpec = WithName<core.v1.Container>;

/** A Kubernetes PodTemplateSpec whose lists are plain arrays, so that templates can be merged. */
export interface PodTemplate {
  readonly metadata?: Pick<meta.v1.ObjectMeta, "labels" | "annotations">;
  readonly spec?: Omit<core.v1.PodSpec, "containers" | "initContainers" | "volumes"> & {
    readonly containers?: ContainerSpec[];
    readonly initContainers?: ContainerSpec[];
    readonly volumes?: WithName<core.v1.Volume>[];
  };
}

/** A change to the nginx pods: a partial pod template, with the NetworkPolicy rules and Service ports that it needs. */
export interface PodPatch {
  /** This template is merged into the pod template: see merge.ts. */
  readonly template?: PodTemplate;
  /** These rules are added to the pods' NetworkPolicy. */
  readonly ingress?: readonly networking.v1.NetworkPolicyIngressRule[];
  readonly egress?: readonly networking.v1.NetworkPolicyEgressRule[];
  /** These ports and annotations are added to the headless Service. */
  readonly service?: { readonly ports?: core.v1.ServicePort[]; readonly annotations?: Record<string, string> };
  /** The StatefulSet is not created or updated before these resources exist. */
  readonly dependsOn?: readonly pulumi.Resource[] | Promise<readonly pulumi.Resource[]>;
}

/** The metadata that every object of the site shares. */
export interface Metadata {
  readonly namespace: pulumi.Output<string>;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
}

/** Returns the volumes of one pod, with the site's own first. */
export function volumesOf(
  web: Pick<WebArgs, "storage" | "storageClass" | "volumes">,
): WithName<Required<VolumeArgs>>[] {
  const all: Record<string, VolumeArgs> = { [CLAIM]: { mountPath: SITE_ROOT, storage: web.storage }, ...web.volumes };
  return Object.entries(all).map(([name, { mountPath, storage, storageClass = web.storageClass }]) => {
    return { name, mountPath, storage, storageClass };
  });
}

/** The default requests and limits of a container that sets no `resources`, such as an added sidecar. */
export const DEFAULT_RESOURCES = { requests: { cpu: "10m", memory: "16Mi" }, limits: { memory: "64Mi" } };
