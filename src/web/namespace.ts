import { Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { Cluster } from "../cluster";
import { dependingOn } from "../cluster/dependencies";
import type { Settings } from "../config/schema";
import { FORCE } from "./metadata";

export function createNamespace({ web, protect }: Settings, cluster: Cluster, provider: Provider): Namespace {
  const metadata = {
    name: dependingOn(cluster.resource, web.namespace),
    labels: { "pod-security.kubernetes.io/enforce": "restricted" },
    annotations: FORCE,
  };
  return new Namespace("web", { metadata }, { provider, protect });
}
