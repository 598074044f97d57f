import { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import { refusal } from "../clients/pulumi/diagnostics";
import { error } from "../common/findings";
import type { Config } from "../config";
import type { Cluster } from ".";
import { withoutDependencies } from "./dependencies";
import { renderKubeconfig } from "./kubeconfig";

export interface Access {
  readonly provider: Provider;
  /** The provider's. It holds the account's token, if the stack file does. */
  readonly kubeconfig: pulumi.Output<string>;
  /** For everyone else. It never holds that token. */
  readonly sharedKubeconfig: pulumi.Output<string>;
}

export function createProvider(cluster: Cluster, config: Config): Access {
  const kubeconfig = pulumi.secret(withoutDependencies(kubeconfigOf(cluster, config, config.account.token)));
  const provider = new Provider(
    "cluster",
    {
      kubeconfig,
      // Without it, a new server address or certificate would replace every Kubernetes object.
      clusterIdentifier: withoutDependencies(cluster.outputs.clusterId),
      // Takes back what a killed run made but never recorded. A namespace that is not ours is refused beforehand.
      upsertExistingObjects: true,
      // A ConfigMap that is not marked immutable is then updated, and not deleted and made anew.
      enableConfigMapMutable: true,
    },
    { dependsOn: cluster.resource },
  );
  return { provider, kubeconfig, sharedKubeconfig: kubeconfigOf(cluster, config) };
}

function kubeconfigOf(cluster: Cluster, config: Config, token?: pulumi.Output<string>): pulumi.Output<string> {
  const inputs = pulumi.output({ clusterId: cluster.outputs.clusterId, own: cluster.resource.kubeConfigs[0], token });
  const text = inputs.apply(({ clusterId, own, token }) => {
    if (!own?.host) {
      throw refusal(error("look-up-failed", "cluster", "DigitalOcean gave no address. Run `pulumi up --refresh`."));
    }
    return renderKubeconfig({
      clusterId,
      server: own.host,
      certificateAuthority: own.clusterCaCertificate,
      credentials: config.cluster.credentials,
      apiEndpoint: config.account.apiEndpoint,
      token,
    });
  });
  return pulumi.secret(text);
}
