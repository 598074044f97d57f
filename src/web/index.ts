import { Namespace, Service } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "../cluster";
import { tracedTo, withoutUntargeted } from "../cluster/order";
import type { Config } from "../config";
import type { StackOutputs } from "../outputs";
import { selectorOf } from "../site/names";
import type { Release } from "../site/release";
import { RELEASE, type Workload } from "../site/workload";
import { createFiles } from "./files";
import { announceEdge, connect, sendAhead, sendAlong } from "./live-steps";
import { CLAIM_SIZE, FORCE, metadataOf, PEER_PORT, type Metadata } from "./metadata";
import { podSpec } from "./pod";
import { createPolicies } from "./policies";
import { createStatefulSet, sizeClaims } from "./stateful-set";

export interface WebArgs {
  readonly cluster: Cluster;
  readonly provider: Provider;
  /** The provider's own, for what an `up` does to the pods directly. */
  readonly kubeconfig: pulumi.Output<string>;
  /** The content, if it is a folder. */
  readonly release?: Release;
  /** With no replicas, the size of the claims that are left. */
  readonly claimSize?: string;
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

export function createWeb(config: Config, { cluster, provider, kubeconfig, release, claimSize }: WebArgs): Web {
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
  const peers = web.content && createPeersService(metadata, selector, provider);
  const { settings, edge, volumes } = createFiles(web, metadata, provider);
  const prerequisites = [service, ...(peers ? [peers] : []), ...createPolicies(web, metadata, provider)];

  const connection = connect(web, kubeconfig);
  const sent = release && sendAhead(web, release, connection);
  const template = {
    metadata: { labels: metadata.labels, annotations: release && { [RELEASE]: release.id } },
    spec: podSpec(web, { volumes, release: release?.id, peers: peers && dnsNameOf(peers) }),
  };
  const annotations = { ...metadata.annotations, ...(claimSize && { [CLAIM_SIZE]: claimSize }) };
  const dependsOn = Promise.all([withoutUntargeted(cluster.pools), sent]).then(([pools]) => [
    ...pools,
    ...prerequisites,
  ]);
  const statefulSet = createStatefulSet(web, { ...metadata, annotations }, template, { provider, protect, dependsOn });
  if (release) void dependsOn.then(() => sendAlong(web, release, connection, statefulSet));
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
