import { StatefulSet } from "@pulumi/kubernetes/apps/v1";
import { PersistentVolumeClaimPatch } from "@pulumi/kubernetes/core/v1";
import type { core } from "@pulumi/kubernetes/types/input";
import * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";
import { CLAIM, claimName, selectorOf } from "../site/names";
import { claimAnnotations, type Metadata } from "./metadata";

export function createStatefulSet(
  web: WebConfig,
  metadata: Metadata,
  template: core.v1.PodTemplateSpec,
  options: pulumi.CustomResourceOptions,
): StatefulSet {
  const retention = web.keepVolumes ? "Retain" : "Delete";
  return new StatefulSet(
    "web",
    {
      // Claims are named after the StatefulSet: an auto-named one would come back on empty volumes.
      metadata: { ...metadata, name: web.name },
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
      // A change here would replace the StatefulSet and grow nothing. sizeClaims does the growing.
      ignoreChanges: ["spec.volumeClaimTemplates"],
      customTimeouts: { create: web.timeout, update: web.timeout },
    },
  );
}

/** Sets the size on each pod's claim, which grows its volume while the pod runs. */
export function sizeClaims(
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
