import { Provider } from "@pulumi/kubernetes/provider";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from ".";
import type { Config } from "../config";
import { plainError } from "../findings";
import { renderKubeconfig } from "./kubeconfig";
import { settle } from "./settle";

/** The Kubernetes provider, and a kubeconfig for everyone else that never holds the account's token. */
export function createProvider(
  { outputs: { clusterId }, resource }: Cluster,
  { account, cluster: { credentials } }: Config,
): { provider: Provider; kubeconfig: pulumi.Output<string> } {
  const kubeconfigWith = (token?: pulumi.Output<string>): pulumi.Output<string> =>
    pulumi.secret(
      pulumi
        .output({ clusterId, kubeConfigs: resource.kubeConfigs, token })
        .apply(({ clusterId, kubeConfigs: [own], token }) => {
          if (!own?.host) throw plainError("DigitalOcean gave no address for the cluster. Run `pulumi up --refresh`.");
          const { host: server, clusterCaCertificate: certificateAuthority } = own;
          return renderKubeconfig({
            clusterId,
            server,
            certificateAuthority,
            credentials,
            token,
            apiEndpoint: account.apiEndpoint,
          });
        }),
    );
  const provider = new Provider(
    "cluster",
    {
      kubeconfig: pulumi.secret(untraced(kubeconfigWith(account.token))),
      // Without it, a new server address or certificate would replace every Kubernetes object.
      clusterIdentifier: untraced(clusterId),
    },
    { dependsOn: resource },
  );
  return { provider, kubeconfig: kubeconfigWith() };
}

/**
 * The value, less the record of where it came from. Before the engine replaces a cluster, it shuts down any provider
 * with an input from it, and then fails to delete that provider's objects. The namespace carries
 * that record instead, so the objects go first, while their provider still runs.
 */
const untraced = (output: pulumi.Output<string>): pulumi.Output<string> =>
  pulumi.output(settle(output)).apply((value) => pulumi.output(value ?? output));
