import { Namespace, Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { apps } from "@pulumi/kubernetes/types/output";
import * as pulumi from "@pulumi/pulumi";
import type { Applied } from "../applied";
import type { Config } from "../config";
import { report, warning } from "../findings";
import type { StackOutputs } from "../outputs";
import { createFileVolumes } from "./files";
import { reportHandEdits } from "./hand-edits";
import { FORCE, metadataOf, selectorOf, type Metadata } from "./metadata";
import { createPolicies } from "./policies";
import { createStatefulSet, sizeClaims } from "./stateful-set";

export interface Web {
  readonly outputs: Pick<StackOutputs, "namespace" | "serviceName" | "serviceDns" | "statefulSetName" | "podDnsNames">;
  readonly name: string;
  readonly metadata: Metadata;
  readonly selector: Record<string, string>;
  readonly applied: pulumi.Output<Applied["web"]>;
}

/** Where the site runs. */
export interface Host {
  readonly provider: Provider;
  readonly cluster: pulumi.Resource;
  readonly pools: pulumi.Resource[];
}

export function createWeb(config: Config, kept: Applied["web"] | undefined, { provider, cluster, pools }: Host): Web {
  const { web, protect } = config;
  // Taken through the cluster, so that replacing it first deletes the namespace and all that is in it.
  const name = cluster.urn.apply(() => web.namespace);
  const { name: namespace } = new Namespace(
    "web",
    { metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" }, annotations: FORCE } },
    { provider, protect },
  ).metadata;
  const metadata = metadataOf(web, namespace);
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
  const volumes = createFileVolumes(config, metadata, provider);
  // A destroy stops at the protected StatefulSet, so all that it depends on is still there.
  const statefulSet = createStatefulSet(web, metadata, volumes, {
    provider,
    protect,
    dependsOn: [...pools, service, ...policies],
  });
  const claims = sizeClaims(web, metadata, { provider, dependsOn: statefulSet });
  [service, statefulSet].forEach(reportHandEdits);

  const [statefulSetName, serviceName] = [statefulSet.metadata.name, service.metadata.name];
  const serviceDns = pulumi.interpolate`${serviceName}.${namespace}.svc.cluster.local`;
  const podDnsNames = pulumi.all(
    claims.map((_, ordinal) => pulumi.interpolate`${statefulSetName}-${ordinal}.${serviceDns}`),
  );

  const storageClass = statefulSet.spec.apply((spec) => checkedStorageClass(web, spec));
  const applied = pulumi.output({ storageClass, after: claims.map(({ id }) => id) }).apply(({ storageClass }) => ({
    name: web.name,
    serviceName: web.serviceName,
    namespace: web.namespace,
    replicas: web.replicas,
    // With no replica, no claim has grown.
    storage: (web.replicas === 0 && kept?.storage) || web.storage,
    storageClass,
  }));
  return {
    outputs: { namespace, serviceName, serviceDns, statefulSetName, podDnsNames },
    name: web.name,
    metadata,
    selector,
    applied,
  };
}

/** The class that the StatefulSet really has. Only a run without `applied` gets this far with another one. */
function checkedStorageClass(web: Config["web"], spec: apps.v1.StatefulSetSpec): string {
  const actual = spec.volumeClaimTemplates?.[0].spec.storageClassName ?? web.storageClass;
  const text = `the StatefulSet was made with ${actual}, and keeps it. To start over on new volumes, change web.name, with \`protect: false\`.`;
  if (actual !== web.storageClass) report([warning("web.storageClass", text)]);
  return actual;
}
