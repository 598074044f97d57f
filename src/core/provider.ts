// The Kubernetes provider, built from the cluster's kubeconfig.
import { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "./cluster";
import { renderKubeconfig, type KubeconfigArgs } from "./kubeconfig";
import { plainError, withoutDependencies } from "./sdk-internals";

export interface CredentialArgs extends Pick<KubeconfigArgs, "credentials" | "apiEndpoint"> {
  /** The DigitalOcean API token. Without it, the kubeconfig takes the token from the environment. */
  readonly token?: pulumi.Input<string>;
}

export interface ClusterProvider {
  readonly provider: Provider;
  /** The provider's own kubeconfig. It contains the API token if one was passed in. */
  readonly kubeconfig: pulumi.Output<string>;
  /** The kubeconfig to export. It never contains the API token. */
  readonly sharedKubeconfig: pulumi.Output<string>;
}

export function createProvider(cluster: Cluster, args: CredentialArgs = {}): ClusterProvider {
  // To replace a cluster, Pulumi first deletes every resource that has an input from it. If that included the provider,
  // the provider would be shut down before the objects that it manages were deleted. The namespace carries the
  // dependency instead (see createNamespace), so Pulumi deletes the site, then the namespace, and then the cluster.
  const kubeconfig = pulumi.secret(withoutDependencies(kubeconfigOf(cluster, args)));
  const provider = new Provider(
    "cluster",
    {
      kubeconfig,
      // Without an identifier, a new server address or CA certificate would replace every Kubernetes object.
      clusterIdentifier: withoutDependencies(cluster.outputs.clusterId),
      // The provider adopts an object that a killed run created but never recorded in the state.
      upsertExistingObjects: true,
      // The provider updates a ConfigMap in place, unless that ConfigMap is marked as immutable.
      enableConfigMapMutable: true,
    },
    { dependsOn: cluster.resource },
  );
  return { provider, kubeconfig, sharedKubeconfig: kubeconfigOf(cluster, { ...args, token: undefined }) };
}

function kubeconfigOf(cluster: Cluster, { token, ...helper }: CredentialArgs): pulumi.Output<string> {
  const inputs = pulumi.output({ clusterId: cluster.outputs.clusterId, own: cluster.resource.kubeConfigs[0], token });
  const text = inputs.apply(({ clusterId, own, token }) => {
    if (!own?.host) {
      throw plainError("cluster: DigitalOcean gave no address. Run `pulumi up --refresh`. [look-up-failed]");
    }
    const server = { server: own.host, certificateAuthority: own.clusterCaCertificate };
    return renderKubeconfig({ ...helper, ...server, clusterId, token });
  });
  return pulumi.secret(text);
}
