// The cluster's own kubeconfig holds a token that dies within a week. This one fetches a new token on each use.
import { readShippedFile } from "../common/shipped-file";

/**
 * A Kubernetes exec plugin, run by `node -e` with the cluster id: trades the DigitalOcean token for a cluster token.
 * Every byte of that file is stored state, which is why its explanation is here.
 * It prints no error's own message, which could quote the token, and avoids `fetch`, which doubles its run time.
 * Newer Pulumi CLIs hide what it prints and show only its exit code, so each cause has its own.
 */
export const CREDENTIAL_HELPER = readShippedFile(__dirname, "credential-helper.cjs");

/** The text travels in a variable, since on Windows a shim such as Volta's cuts an argument at its first line break. */
const HELPER_VARIABLE = "DOKS_NGINX_HELPER";

const EXEC_PLUGINS = {
  node: { version: "v1", tokenVariable: "DIGITALOCEAN_TOKEN", args: ["-e", `eval(process.env.${HELPER_VARIABLE})`] },
  doctl: {
    version: "v1beta1",
    tokenVariable: "DIGITALOCEAN_ACCESS_TOKEN",
    args: ["kubernetes", "cluster", "kubeconfig", "exec-credential", "--version=v1beta1", "--context=default"],
  },
};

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
  const { version, tokenVariable, args } = EXEC_PLUGINS[credentials];
  const env = [
    { name: tokenVariable, value: token },
    { name: "DIGITALOCEAN_API_URL", value: apiEndpoint },
    { name: HELPER_VARIABLE, value: credentials === "node" && CREDENTIAL_HELPER },
  ].filter(({ value }) => value);
  return {
    apiVersion: `client.authentication.k8s.io/${version}`,
    command: credentials,
    args: [...args, clusterId],
    env,
    interactiveMode: "Never",
  };
}
