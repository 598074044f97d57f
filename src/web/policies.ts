import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { networking } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import { uniq } from "lodash";
import { selectorOf } from "../common/names";
import type { WebConfig } from "../config/schema";
import { upstreamOf } from "../nginx/proxy";
import type { Additions } from "./additions";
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

export function createPolicies(
  web: WebConfig,
  additions: Additions,
  shared: Metadata,
  provider: Provider,
): pulumi.CustomResource[] {
  const metadata = { ...shared, name: web.name };
  const selector = { matchLabels: selectorOf(web) };
  const budget = new PodDisruptionBudget(
    "web",
    // Unlike minAvailable, this lets a node with the only replica be drained.
    { metadata, spec: { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" } },
    { provider },
  );
  const spec = { podSelector: selector, policyTypes: ["Ingress", "Egress"], ...trafficOf(web, additions) };
  return [budget, new NetworkPolicy("web", { metadata, spec }, { provider })];
}

export function trafficOf(
  web: WebConfig,
  additions: Additions,
): Pick<networking.v1.NetworkPolicySpec, "ingress" | "egress"> {
  // From anywhere, which covers other namespaces and the load balancer.
  const ingress: networking.v1.NetworkPolicyIngressRule[] = [{ ports: [{ protocol: "TCP", port: 80 }] }];
  const egress: networking.v1.NetworkPolicyEgressRule[] = [];
  if (web.content) {
    // With a site to share, the pods ask each other.
    const peers = [{ podSelector: { matchLabels: selectorOf(web) } }];
    const ports = [{ protocol: "TCP", port: PEER_PORT }];
    ingress.push({ from: peers, ports });
    egress.push({ to: peers, ports });
  }
  // With no port, since a policy names the pod's, which may not be the Service's.
  for (const name of uniq(web.proxy.map((proxy) => upstreamOf(proxy, web.namespace).namespace))) {
    egress.push({ to: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } }] });
  }
  ingress.push(...(additions.ingress ?? []));
  egress.push(...(additions.egress ?? []));
  // Nothing else goes out.
  return { ingress, egress: egress.length > 0 ? [CLUSTER_DNS, ...egress] : undefined };
}
