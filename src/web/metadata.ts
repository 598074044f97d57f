import type * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";

export interface Metadata {
  readonly namespace: pulumi.Input<string>;
  readonly labels: Record<string, string>;
  readonly annotations: Record<string, string>;
}

/** The claim template's name. Each claim is called `www-<StatefulSet>-<ordinal>`. */
export const CLAIM = "www";

/** An annotation with the claims' size. Only a StatefulSet with no replicas has it, since no patch records that then. */
export const CLAIM_SIZE = "doks-nginx/claim-size";

/** Where a pod answers its peers. peers.conf and stage-archive.sh name it too. */
export const PEER_PORT = 8082;

/** Takes a field back from whoever changed it with kubectl, where Kubernetes would answer with a conflict. */
export const FORCE = { "pulumi.com/patchForce": "true" };

export const selectorOf = ({ name }: WebConfig): Record<string, string> => ({
  "app.kubernetes.io/name": "nginx",
  "app.kubernetes.io/instance": name,
});

export function metadataOf(web: WebConfig, namespace: pulumi.Input<string>): Metadata {
  return { namespace, labels: { ...web.labels, ...selectorOf(web) }, annotations: FORCE };
}
