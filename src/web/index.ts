import * as kubernetes from "@pulumi/kubernetes";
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
  readonly provider: kubernetes.Provider;
  readonly cluster: pulumi.Resource;
  readonly pools: pulumi.Resource[];
}

export function createWeb(config: Config, { provider, cluster, pools }: Host): Web {
  const { web, protect } = config;
  // Taken through the cluster, so that replacing it first deletes the namespace and all that is in it.
  const name = cluster.urn.apply(() => web.namespace);
  const { name: namespace } = new kubernetes.core.v1.Namespace(
    "web",
    { metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "restricted" }, annotations: FORCE } },
    { provider, protect },
  ).metadata;
  const metadata = metadataOf(web, namespace);
  const selector = selectorOf(web);

  const service = new kubernetes.core.v1.Service(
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

  const applied = pulumi.output({ spec: statefulSet.spec, after: claims.map(({ id }) => id) }).apply(({ spec }) => {
    const storageClass = spec.volumeClaimTemplates?.[0].spec.storageClassName ?? web.storageClass;
    // Only a run without `applied` gets this far with another class.
    if (storageClass !== web.storageClass)
      report([warning("web.storageClass", `the volumes keep ${storageClass}. For new ones, change web.name.`)]);
    return {
      name: web.name,
      serviceName: web.serviceName,
      namespace: web.namespace,
      replicas: web.replicas,
      storage: web.storage,
      storageClass,
    };
  });
  return {
    outputs: { namespace, serviceName, serviceDns, statefulSetName, podDnsNames },
    name: web.name,
    metadata,
    selector,
    applied,
  };
}
