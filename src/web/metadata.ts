import type * as pulumi from "@pulumi/pulumi";
import { selectorOf } from "../common/names";
import type { WebConfig } from "../config/schema";

export interface Metadata {
  readonly namespace: pulumi.Input<string>;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
}

/** An annotation with the claims' size. Only a StatefulSet with no replicas has it, since no patch records that then. */
export const CLAIM_SIZE = "doks-nginx/claim-size";

/** Where a pod answers its peers. peers.conf and stage-archive.sh name it too. */
export const PEER_PORT = 8082;

/** Takes a field back from whoever changed it with kubectl, where Kubernetes would answer with a conflict. */
export const FORCE = { "pulumi.com/patchForce": "true" };

/** A new serviceName replaces the StatefulSet, and perhaps the claims. The annotation applies their patches again then. */
export const claimAnnotations = (serviceName: string): Record<string, string> => ({
  ...FORCE,
  "doks-nginx/service": serviceName,
});

export function metadataOf(web: WebConfig, namespace: pulumi.Input<string>): Metadata {
  return { namespace, labels: { ...web.labels, ...selectorOf(web) }, annotations: FORCE };
}
