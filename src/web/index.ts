import { Service, type Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import type { Cluster } from "../cluster";
import { withoutUntargeted } from "../cluster/dependencies";
import { selectorOf } from "../common/names";
import type { Config } from "../config";
import type { StackOutputs } from "../outputs";
import type { Additions } from "./additions";
import { createConfigMaps } from "./config-maps";
import type { Desired } from "./desired";
import { metadataOf, PEER_PORT, type Metadata } from "./metadata";
import { podTemplate, type ContentArgs } from "./pod";
import { createPolicies } from "./policies";
import { createClaimPatches, createStatefulSet, type ClaimArgs } from "./stateful-set";
import { templateHashes } from "./template-hashes";

export interface WebArgs {
  readonly cluster: Cluster;
  readonly provider: Provider;
  readonly namespace: Namespace;
  /** The StatefulSet is not updated before this is done. */
  readonly beforeRollout: Promise<unknown>;
  readonly desired: Desired;
  readonly additions: Additions;
  readonly claims: ClaimArgs;
  /** Undefined for the starter page. */
  readonly content?: ContentArgs;
}

export interface Web {
  readonly outputs: Pick<StackOutputs, "namespace" | "serviceName" | "serviceDns" | "statefulSetName" | "podDnsNames">;
  readonly name: string;
  readonly metadata: Metadata;
  readonly selector: Record<string, string>;
  readonly templateHashes: Record<string, string>;
  readonly edgeConfigMap: pulumi.CustomResource;
  /** Resolves when the rollout ends: true if it succeeded. */
  readonly rollout: Promise<boolean>;
  readonly resources: pulumi.CustomResource[];
}

export function createWeb({ web, protect }: Config, args: WebArgs): Web {
  const { cluster, provider, namespace, beforeRollout, desired, additions, content } = args;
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
  const peers = web.content && createPeersService(metadata, selector, provider);
  const { settings, edge, volumes } = createConfigMaps(web, content?.folder, metadata, provider);
  const prerequisites = [
    service,
    ...(peers ? [peers] : []),
    ...desired.resources,
    ...createPolicies(web, additions, metadata, provider),
  ];

  const hashes = templateHashes(web, content, additions);
  const pod = { labels: metadata.labels, volumes, content, peers: peers && dnsNameOf(peers), additions, hashes };
  const template = podTemplate(web, { ...pod, settings: desired.settings });
  const dependsOn = Promise.all([withoutUntargeted(cluster.pools), beforeRollout]).then(([pools]) => [
    ...pools,
    ...prerequisites,
    ...(additions.resources ?? []),
  ]);
  const statefulSet = createStatefulSet(
    web,
    { metadata, template, claims: args.claims },
    { provider, protect, dependsOn },
  );
  const claims = createClaimPatches(web, metadata, { provider, dependsOn: statefulSet });

  const statefulSetName = statefulSet.metadata.name;
  const serviceName = service.metadata.name;
  const serviceDns = dnsNameOf(service);
  const podDnsNames = pulumi.all(
    claims.map((_, ordinal) => pulumi.interpolate`${statefulSetName}-${ordinal}.${serviceDns}`),
  );
  return {
    outputs: { namespace: namespace.metadata.name, serviceName, serviceDns, statefulSetName, podDnsNames },
    name: web.name,
    metadata,
    selector,
    templateHashes: hashes,
    edgeConfigMap: edge,
    rollout: dependsOn.then(() => awaitOutput(statefulSet.id)).then(Boolean, () => false),
    resources: [namespace, ...prerequisites, settings, edge, statefulSet, ...claims],
  };
}

/** Publishes not-ready addresses, so that peers can resolve a pod before it gets traffic. */
function createPeersService(metadata: Metadata, selector: Record<string, string>, provider: Provider): Service {
  const ports = [{ name: "peers", port: PEER_PORT }];
  const spec = { clusterIP: "None", publishNotReadyAddresses: true, selector, ports };
  return new Service("peers", { metadata, spec }, { provider });
}

const dnsNameOf = ({ metadata }: Service): pulumi.Output<string> =>
  pulumi.interpolate`${metadata.name}.${metadata.namespace}.svc.cluster.local`;
