import { StatefulSet } from "@pulumi/kubernetes/apps/v1";
import { PersistentVolumeClaimPatch } from "@pulumi/kubernetes/core/v1";
import type { core } from "@pulumi/kubernetes/types/input";
import * as pulumi from "@pulumi/pulumi";
import { CLAIM, claimName, selectorOf } from "../common/names";
import type { WebConfig } from "../config/schema";
import { CLAIM_SIZE, claimAnnotations, type Metadata } from "./metadata";

export interface ClaimArgs {
  /** Whether this run rebuilds the site under another name, in another namespace or on another cluster. */
  readonly areNew: boolean;
  /** With no replicas, the size of the claims that are left. */
  readonly idleSize?: string;
}

interface StatefulSetArgs {
  readonly metadata: Metadata;
  readonly template: core.v1.PodTemplateSpec;
  readonly claims: ClaimArgs;
}

export function createStatefulSet(
  web: WebConfig,
  { metadata, template, claims }: StatefulSetArgs,
  options: pulumi.CustomResourceOptions,
): StatefulSet {
  const retention = web.keepVolumes ? "Retain" : "Delete";
  const annotations = { ...metadata.annotations, ...(claims.idleSize && { [CLAIM_SIZE]: claims.idleSize }) };
  return new StatefulSet(
    "web",
    {
      // Claims are named after the StatefulSet: an auto-named one would come back on empty volumes.
      metadata: { ...metadata, name: web.name, annotations },
      spec: {
        serviceName: web.serviceName,
        replicas: web.replicas,
        selector: { matchLabels: selectorOf(web) },
        // Pods start together, but still update one at a time. This cannot be changed later.
        podManagementPolicy: "Parallel",
        updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 0 } },
        persistentVolumeClaimRetentionPolicy: { whenScaled: retention, whenDeleted: retention },
        template,
        volumeClaimTemplates: [
          {
            metadata: { name: CLAIM },
            spec: {
              accessModes: ["ReadWriteOnce"],
              storageClassName: web.storageClass,
              resources: { requests: { storage: web.storage } },
            },
          },
        ],
      },
    },
    {
      ...options,
      // A change here would replace the StatefulSet and grow nothing. createClaimPatches does the growing.
      // A rebuild must not ignore it, or the new claims would get the old class and size.
      ignoreChanges: claims.areNew ? [] : ["spec.volumeClaimTemplates"],
      customTimeouts: { create: web.timeout, update: web.timeout },
    },
  );
}

/** Sets the size on each pod's claim, which grows its volume while the pod runs. */
export function createClaimPatches(
  web: WebConfig,
  { namespace }: Metadata,
  options: pulumi.CustomResourceOptions,
): PersistentVolumeClaimPatch[] {
  return Array.from({ length: web.replicas }, (_, ordinal) => {
    return new PersistentVolumeClaimPatch(
      `${CLAIM}-${ordinal}`,
      {
        metadata: { name: claimName(web, ordinal), namespace, annotations: claimAnnotations(web.serviceName) },
        spec: { resources: { requests: { storage: web.storage } } },
      },
      // Undoing the patch would take the size off the claim, which Kubernetes refuses.
      { ...options, retainOnDelete: true },
    );
  });
}
