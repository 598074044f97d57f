// The web server: a namespace, and in it a headless Service in front of the nginx StatefulSet.
import { Namespace, Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { ExistingClaims, Metadata, PodPatch, WebArgs } from "./args";
import type { Cluster } from "./cluster";
import { FORCE_APPLY, selectorOf } from "./names";
import { labelsOf, podTemplate } from "./pod";
import { createPolicies } from "./policies";
import { awaitOutput } from "./sdk-internals";
import { createClaimPatches, createStatefulSet, ordinalsOf, statefulSetManifest } from "./stateful-set";

export interface WebOptions {
  readonly provider: Provider;
  /** If this is true, Pulumi refuses to delete the namespace and the StatefulSet. */
  readonly protect?: boolean;
}

export interface Web {
  readonly resources: pulumi.CustomResource[];
  /** This promise resolves once `claims.beforeUpdate` has finished and the StatefulSet's dependencies are known. */
  readonly rolloutStart: Promise<unknown>;
  /** This promise resolves when Pulumi has finished with the StatefulSet. It is true if the rollout succeeded. */
  readonly rollout: Promise<boolean>;
  readonly outputs: Record<"namespace" | "serviceName" | "serviceDns" | "statefulSetName", pulumi.Output<string>> & {
    readonly podDnsNames: pulumi.Output<string[]>;
  };
}

export function createNamespace(name: string, cluster: Cluster, options: WebOptions): Namespace {
  const metadata = {
    // The name depends on the cluster, so that Pulumi deletes the namespace before it replaces the cluster.
    name: cluster.resource.urn.apply(() => name),
    labels: { "pod-security.kubernetes.io/enforce": "restricted" },
    annotations: FORCE_APPLY,
  };
  return new Namespace("web", { metadata }, options);
}

export function createWeb(
  args: WebArgs & { readonly patches?: readonly PodPatch[]; readonly claims?: ExistingClaims },
  namespace: Namespace,
  { provider, protect }: WebOptions,
): Web {
  const { patches = [], claims } = args;
  const metadata = metadataOf(args, namespace);

  const service = createHeadlessService(args, patches, metadata, provider);
  const policies = createPolicies(args, patches, metadata, provider);

  const manifest = statefulSetManifest(args, metadata, podTemplate(args, patches), claims);
  const dependsOn = Promise.all(patches.map(async ({ dependsOn = [] }) => dependsOn)).then(async (ofPatches) => {
    const dependencies = [service, ...policies, ...ofPatches.flat()];
    await claims?.beforeUpdate?.({ manifest, service, dependencies });
    return dependencies;
  });
  const statefulSet = createStatefulSet(args, manifest, { provider, protect, dependsOn });
  const claimPatches = createClaimPatches(args, metadata, { provider, dependsOn: statefulSet });

  const statefulSetName = statefulSet.metadata.name;
  const serviceDns = dnsNameOf(service);
  const podDnsNames = ordinalsOf(args).map(
    (ordinal) => pulumi.interpolate`${statefulSetName}-${ordinal}.${serviceDns}`,
  );
  return {
    resources: [namespace, service, ...policies, statefulSet, ...claimPatches],
    rolloutStart: dependsOn,
    rollout: dependsOn.then(() => awaitOutput(statefulSet.id)).then(Boolean, () => false),
    outputs: {
      namespace: namespace.metadata.name,
      serviceName: service.metadata.name,
      serviceDns,
      statefulSetName,
      podDnsNames: pulumi.all(podDnsNames),
    },
  };
}

/** A headless Service has no cluster IP. It gives each pod a DNS name such as web-0.nginx.web.svc.cluster.local. */
function createHeadlessService(
  args: WebArgs,
  patches: readonly PodPatch[],
  metadata: Metadata,
  provider: Provider,
): Service {
  const annotations = patches.reduce((all, { service }) => ({ ...all, ...service?.annotations }), metadata.annotations);
  const ports = [
    { name: "web", port: 80, targetPort: "web" },
    ...patches.flatMap(({ service }) => service?.ports ?? []),
  ];
  return new Service(
    "headless",
    {
      metadata: { ...metadata, name: args.serviceName, annotations },
      spec: { clusterIP: "None", selector: selectorOf(args), ports },
    },
    { provider },
  );
}

export function metadataOf(args: WebArgs, namespace: Namespace): Metadata {
  return { namespace: namespace.metadata.name, labels: labelsOf(args), annotations: FORCE_APPLY };
}

export const dnsNameOf = ({ metadata }: Service): pulumi.Output<string> =>
  pulumi.interpolate`${metadata.name}.${metadata.namespace}.svc.cluster.local`;
