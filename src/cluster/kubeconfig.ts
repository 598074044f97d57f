// The cluster's own kubeconfig holds a token that dies within a week. This one fetches a new token on each use.
import { CREDENTIAL_HELPER } from "./credential-helper";

export interface KubeconfigArgs {
  readonly clusterId: string;
  readonly server: string;
  readonly certificateAuthority: string;
  readonly credentials: "node" | "doctl";
  readonly apiEndpoint?: string;
  /** The account's token. Without it, the helper reads the environment. */
  readonly token?: string;
}

export function renderKubeconfig(args: KubeconfigArgs): string {
  const name = `doks-${args.clusterId}`;
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: args.server, "certificate-authority-data": args.certificateAuthority } }],
    users: [{ name, user: { exec: execPlugin(args) } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

function execPlugin({ clusterId, credentials, apiEndpoint, token }: KubeconfigArgs): object {
  const tokenVariable = credentials === "doctl" ? "DIGITALOCEAN_ACCESS_TOKEN" : "DIGITALOCEAN_TOKEN";
  const env = [
    { name: tokenVariable, value: token },
    { name: "DIGITALOCEAN_API_URL", value: apiEndpoint },
  ].filter(({ value }) => value);
  const [version, args] =
    credentials === "doctl"
      ? [
          "v1beta1",
          ["kubernetes", "cluster", "kubeconfig", "exec-credential", "--version=v1beta1", "--context=default"],
        ]
      : ["v1", ["-e", CREDENTIAL_HELPER]];
  return {
    apiVersion: `client.authentication.k8s.io/${version}`,
    command: credentials,
    args: [...args, clusterId],
    env,
    interactiveMode: "Never",
  };
}
