import * as kubernetes from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from ".";
import type { Config } from "../config";
import { renderKubeconfig } from "./kubeconfig";

/** The Kubernetes provider, and a kubeconfig for everyone else that never holds the account's token. */
export function createProvider(
  { outputs: { clusterId }, kubeConfigs }: Cluster,
  { account, cluster: { credentials } }: Config,
): { provider: kubernetes.Provider; kubeconfig: pulumi.Output<string> } {
  const kubeconfigWith = (token?: pulumi.Output<string>): pulumi.Output<string> =>
    pulumi.secret(
      pulumi.output({ clusterId, kubeConfigs, token }).apply(({ clusterId, kubeConfigs: [own], token }) => {
        if (!own?.host)
          throw new pulumi.RunError("DigitalOcean gave no address for the cluster. Run `pulumi up --refresh`.");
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
  const provider = new kubernetes.Provider("cluster", {
    kubeconfig: kubeconfigWith(account.token),
    // Without it, a new server address or certificate would replace every Kubernetes object.
    clusterIdentifier: clusterId,
  });
  return { provider, kubeconfig: kubeconfigWith() };
}
