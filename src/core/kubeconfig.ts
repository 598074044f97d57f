// DigitalOcean's own kubeconfig contains a token that expires within a week, after which every Pulumi run would fail.
// This kubeconfig has an exec credential plugin instead, which fetches a short-lived token on each use.
import * as fs from "node:fs";

/**
 * The source of the exec plugin, which trades the DigitalOcean API token for a cluster token. It runs as `node -e`.
 *
 * credential-helper.cjs has no comments, because its bytes are stored in every stack's state. It never prints an
 * error's own message, which could quote the token. It avoids `fetch`, which would double its run time. Each cause of
 * failure has its own exit code, because newer Pulumi CLIs show only the code. CRLF from a Windows checkout becomes LF.
 */
export const CREDENTIAL_HELPER = fs.readFileSync(`${__dirname}/credential-helper.cjs`, "utf8").replaceAll("\r\n", "\n");

/** This environment variable holds the plugin's source. Windows shims such as Volta's cut an argument at a newline. */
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
  /** The program that fetches the cluster token. The default is "node". */
  readonly credentials?: "node" | "doctl";
  readonly apiEndpoint?: string;
  /** The DigitalOcean API token. Without it, the plugin reads the token from the environment. */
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

function execPlugin({ clusterId, credentials = "node", apiEndpoint, token }: KubeconfigArgs): object {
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
