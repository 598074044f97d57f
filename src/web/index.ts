import { Namespace, Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "../cluster";
import { tracedTo, withoutUntargeted } from "../cluster/order";
import type { Config } from "../config";
import type { StackOutputs } from "../outputs";
import { createFiles } from "./files";
import { CLAIM_SIZE, FORCE, metadataOf, selectorOf, type Metadata } from "./metadata";
import { createPolicies } from "./policies";
import { createStatefulSet, sizeClaims } from "./stateful-set";

export interface WebArgs {
  readonly cluster: Cluster;
  readonly provider: Provider;
  /** With no replicas, the size of the claims that are left. */
  readonly claimSize?: string;
}

export interface Web {
  readonly outputs: Pick<StackOutputs, "namespace" | "serviceName" | "serviceDns" | "statefulSetName" | "podDnsNames">;
  readonly name: string;
  readonly metadata: Metadata;
  readonly selector: Record<string, string>;
  readonly resources: pulumi.CustomResource[];
}

export function createWeb(config: Config, { cluster, provider, claimSize }: WebArgs): Web {
  const { web, protect } = config;
  const namespace = new Namespace(
    "web",
    {
      metadata: {
        name: tracedTo(cluster.resource, web.namespace),
        labels: { "pod-security.kubernetes.io/enforce": "restricted" },
        annotations: FORCE,
      },
    },
    { provider, protect },
  );
  const metadata = metadataOf(web, namespace.metadata.name);
  const selector = selectorOf(web);

  const service = new Service(
    "headless",
    {
      metadata: { ...metadata, name: web.serviceName },
      spec: { clusterIP: "None", selector, ports: [{ name: "web", port: 80, targetPort: "web" }] },
    },
    { provider },
  );
  const policies = createPolicies(web, metadata, provider);
  const { configMaps, volumes } = createFiles(config, metadata, provider);

  const annotations = { ...metadata.annotations, ...(claimSize && { [CLAIM_SIZE]: claimSize }) };
  const dependsOn = withoutUntargeted(cluster.pools).then((pools) => [...pools, service, ...policies]);
  const statefulSet = createStatefulSet(web, { ...metadata, annotations }, volumes, { provider, protect, dependsOn });
  const claims = sizeClaims(web, metadata, { provider, dependsOn: statefulSet });

  const statefulSetName = statefulSet.metadata.name;
  const serviceName = service.metadata.name;
  const serviceDns = pulumi.interpolate`${serviceName}.${namespace.metadata.name}.svc.cluster.local`;
  const podDnsNames = pulumi.all(
    claims.map((_, ordinal) => pulumi.interpolate`${statefulSetName}-${ordinal}.${serviceDns}`),
  );
  return {
    outputs: { namespace: namespace.metadata.name, serviceName, serviceDns, statefulSetName, podDnsNames },
    name: web.name,
    metadata,
    selector,
    resources: [namespace, service, ...policies, ...configMaps, statefulSet, ...claims],
  };
}
