// The pods' PodDisruptionBudget and NetworkPolicy.
import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { networking } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import type { Metadata, PodPatch, WebArgs } from "./args";
import { selectorOf } from "./names";

const CLUSTER_DNS = {
  to: [
    {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "kube-system" } },
      podSelector: { matchLabels: { "k8s-app": "kube-dns" } },
    },
  ],
  ports: [
    { protocol: "UDP", port: 53 },
    { protocol: "TCP", port: 53 },
  ],
};

export function createPolicies(
  web: WebArgs,
  patches: readonly PodPatch[],
  shared: Metadata,
  provider: Provider,
): pulumi.CustomResource[] {
  const metadata = { ...shared, name: web.name };
  const selector = { matchLabels: selectorOf(web) };
  const budget = new PodDisruptionBudget(
    "web",
    // Unlike minAvailable, maxUnavailable lets Kubernetes drain the node of a single replica.
    { metadata, spec: { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" } },
    { provider },
  );
  const spec = { podSelector: selector, policyTypes: ["Ingress", "Egress"], ...trafficOf(patches) };
  return [budget, new NetworkPolicy("web", { metadata, spec }, { provider })];
}

/** Returns the NetworkPolicy's rules: ingress to port 80, the patches' rules, and DNS if a patch allows any egress. */
export function trafficOf(patches: readonly PodPatch[]): Pick<networking.v1.NetworkPolicySpec, "ingress" | "egress"> {
  const egress = patches.flatMap((patch) => patch.egress ?? []);
  return {
    ingress: [{ ports: [{ protocol: "TCP", port: 80 }] }, ...patches.flatMap((patch) => patch.ingress ?? [])],
    egress: egress.length > 0 ? [CLUSTER_DNS, ...egress] : undefined,
  };
}
