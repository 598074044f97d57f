import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";
import { selectorOf, type Metadata } from "./metadata";

export function createPolicies(web: WebConfig, shared: Metadata, provider: Provider): pulumi.CustomResource[] {
  const metadata = { ...shared, name: web.name };
  const pods = { matchLabels: selectorOf(web) };
  const budget = new PodDisruptionBudget(
    "web",
    // Unlike minAvailable, this lets a node with the only replica be drained.
    { metadata, spec: { selector: pods, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" } },
    { provider },
  );
  const network = new NetworkPolicy(
    "web",
    // Port 80 from anywhere, which covers other namespaces and the load balancer. Nothing goes out.
    {
      metadata,
      spec: {
        podSelector: pods,
        policyTypes: ["Ingress", "Egress"],
        ingress: [{ ports: [{ protocol: "TCP", port: 80 }] }],
      },
    },
    { provider },
  );
  return [budget, network];
}
