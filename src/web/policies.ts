import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { networking } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";
import { selectorOf } from "../site/names";
import { PEER_PORT, type Metadata } from "./metadata";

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

export function createPolicies(web: WebConfig, shared: Metadata, provider: Provider): pulumi.CustomResource[] {
  const metadata = { ...shared, name: web.name };
  const selector = { matchLabels: selectorOf(web) };
  const budget = new PodDisruptionBudget(
    "web",
    // Unlike minAvailable, this lets a node with the only replica be drained.
    { metadata, spec: { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" } },
    { provider },
  );
  const spec = { podSelector: selector, policyTypes: ["Ingress", "Egress"], ...trafficOf(web) };
  return [budget, new NetworkPolicy("web", { metadata, spec }, { provider })];
}

function trafficOf(web: WebConfig): Pick<networking.v1.NetworkPolicySpec, "ingress" | "egress"> {
  // From anywhere, which covers other namespaces and the load balancer.
  const visitors = { ports: [{ protocol: "TCP", port: 80 }] };
  if (!web.content) return { ingress: [visitors] };

  // With a site to share, the pods find each other, and ask each other. Nothing else goes out.
  const peers = [{ podSelector: { matchLabels: selectorOf(web) } }];
  const ports = [{ protocol: "TCP", port: PEER_PORT }];
  return { ingress: [visitors, { from: peers, ports }], egress: [CLUSTER_DNS, { to: peers, ports }] };
}
