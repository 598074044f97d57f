// The nginx StatefulSet. Its claim template gives each pod a DigitalOcean block storage volume of its own.
import { StatefulSet, type StatefulSetArgs } from "@pulumi/kubernetes/apps/v1";
import { PersistentVolumeClaimPatch } from "@pulumi/kubernetes/core/v1";
import type { core } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import { type ExistingClaims, type Metadata, volumesOf, type WebArgs } from "./args";
import { CLAIM_SIZE, claimAnnotations, claimName, selectorOf } from "./names";

export function statefulSetManifest(
  web: WebArgs,
  metadata: Metadata,
  template: core.v1.PodTemplateSpec,
  claims?: ExistingClaims,
): StatefulSetArgs {
  const retention = web.keepVolumes ? "Retain" : "Delete";
  const annotations = { ...metadata.annotations, ...(claims?.idleSize && { [CLAIM_SIZE]: claims.idleSize }) };
  return {
    // Claims are named after the StatefulSet, so with Pulumi's auto-naming a replacement would start on empty volumes.
    metadata: { ...metadata, name: web.name, annotations },
    spec: {
      serviceName: web.serviceName,
      replicas: web.replicas,
      selector: { matchLabels: selectorOf(web) },
      // Pods start together, but are still updated one at a time. Kubernetes does not allow changing this field later.
      podManagementPolicy: "Parallel",
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } },
      persistentVolumeClaimRetentionPolicy: { whenScaled: retention, whenDeleted: retention },
      template,
      volumeClaimTemplates: volumesOf(web).map(({ name, storage, storageClass }) => ({
        metadata: { name },
        spec: { accessModes: ["ReadWriteOnce"], storageClassName: storageClass, resources: { requests: { storage } } },
      })),
    },
  };
}

export function createStatefulSet(
  { timeout, claims }: WebArgs & { readonly claims?: ExistingClaims },
  manifest: StatefulSetArgs,
  options: pulumi.CustomResourceOptions,
): StatefulSet {
  return new StatefulSet("web", manifest, {
    ...options,
    // Claim templates are immutable, so a new size would replace the StatefulSet and still not grow any volume.
    // createClaimPatches grows the volumes instead.
    ignoreChanges: claims?.getNewTemplates ? [] : ["spec.volumeClaimTemplates"],
    customTimeouts: { create: timeout, update: timeout },
  });
}

/** Sets the requested size on each pod's PersistentVolumeClaim, which expands its volume while the pod runs. */
export function createClaimPatches(
  web: WebArgs,
  { namespace }: Metadata,
  options: pulumi.CustomResourceOptions,
): PersistentVolumeClaimPatch[] {
  const annotations = claimAnnotations(web.serviceName);
  return volumesOf(web).flatMap(({ name, storage }) =>
    ordinalsOf(web).map((ordinal) => {
      const metadata = { name: claimName(web, ordinal, name), namespace, annotations };
      return new PersistentVolumeClaimPatch(
        `${name}-${ordinal}`,
        { metadata, spec: { resources: { requests: { storage } } } },
        // Without retainOnDelete, deleting the patch would unset the claim's storage request, which Kubernetes refuses.
        { ...options, retainOnDelete: true },
      );
    }),
  );
}

export const ordinalsOf = ({ replicas }: WebArgs): number[] =>
  Array.from({ length: replicas }, (_, ordinal) => ordinal);
