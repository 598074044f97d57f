import { Service, type Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "../cluster";
import { withoutUntargeted } from "../cluster/order";
import type { Config } from "../config";
import type { StackOutputs } from "../outputs";
import { selectorOf } from "../site/names";
import type { Release } from "../site/release";
import type { Workload } from "../site/workload";
import type { Additions } from "./additions";
import { createFiles } from "./files";
import { announceEdge, connect, growAlong, sendAhead, sendAlong } from "./live-steps";
import { metadataOf, PEER_PORT, type Metadata } from "./metadata";
import { podTemplate, type ContentArgs } from "./pod";
import { createPolicies } from "./policies";
import { createStatefulSet, sizeClaims, type ClaimArgs } from "./stateful-set";

export { createNamespace } from "./namespace";

export interface WebArgs {
  readonly cluster: Cluster;
  readonly provider: Provider;
  /** The provider's own, for what an `up` does to the pods directly. */
  readonly kubeconfig: pulumi.Output<string>;
  readonly namespace: Namespace;
  /** The content, if it is a folder. */
  readonly release?: Release;
  readonly additions: Additions;
  readonly claims: ClaimArgs;
  readonly content?: ContentArgs;
}

export interface Web {
  readonly outputs: Pick<StackOutputs, "namespace" | "serviceName" | "serviceDns" | "statefulSetName" | "podDnsNames">;
  readonly name: string;
  readonly metadata: Metadata;
  readonly selector: Record<string, string>;
  /** The running pods and claims. Undefined in a preview. */
  readonly connection: Promise<Workload | undefined>;
  readonly resources: pulumi.CustomResource[];
}

export function createWeb({ web, protect }: Config, args: WebArgs): Web {
  const { cluster, provider, kubeconfig, namespace, release, additions } = args;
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
  const { settings, edge, volumes } = createFiles(web, metadata, provider);
  const prerequisites = [service, ...(peers ? [peers] : []), ...createPolicies(web, additions, metadata, provider)];

  const connection = connect(web, kubeconfig);
  const sent = release && sendAhead(web, release, connection);
  const pod = { labels: metadata.labels, volumes, content: args.content, peers: peers && dnsNameOf(peers), additions };
  const template = podTemplate(web, pod);
  const dependsOn = Promise.all([withoutUntargeted(cluster.pools), sent]).then(([pools]) => [
    ...pools,
    ...prerequisites,
    ...(additions.resources ?? []),
  ]);
  const statefulSet = createStatefulSet(
    web,
    { metadata, template, claims: args.claims },
    { provider, protect, dependsOn },
  );
  if (release) void dependsOn.then(() => sendAlong(web, release, connection, statefulSet));
  else if (web.content) void growAlong(web, connection, statefulSet);
  // If this fails, the pods only follow later.
  if (web.loadBalancer) announceEdge(web, connection, edge).catch(() => undefined);
  const claims = sizeClaims(web, metadata, { provider, dependsOn: statefulSet });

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
    connection,
    resources: [namespace, ...prerequisites, settings, edge, statefulSet, ...claims],
  };
}

/** Unlike the site's own Service, it lists a pod before that is ready, so the others know it by its first visitor. */
function createPeersService(metadata: Metadata, selector: Record<string, string>, provider: Provider): Service {
  const ports = [{ name: "peers", port: PEER_PORT }];
  const spec = { clusterIP: "None", publishNotReadyAddresses: true, selector, ports };
  return new Service("peers", { metadata, spec }, { provider });
}

const dnsNameOf = ({ metadata }: Service): pulumi.Output<string> =>
  pulumi.interpolate`${metadata.name}.${metadata.namespace}.svc.cluster.local`;
