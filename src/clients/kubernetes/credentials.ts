// Gets a cluster token by running the exec credential plugin of the stack's kubeconfig, as kubectl does.
import execa from "execa";
import { z } from "zod";

export interface ClusterAccess {
  readonly server: string;
  /** The cluster's CA certificate in base64, as in a kubeconfig. */
  readonly certificateAuthority: string;
  readonly token: string;
}

/** Returns the cluster's address, and a token that is not about to expire. */
export type Credentials = () => Promise<ClusterAccess>;

/** Thrown if the DigitalOcean token lacks the scope kubernetes:access_cluster, as a pull request's token should. */
export class NoClusterAccess extends Error {}
const EXIT_WITHOUT_SCOPE = 43;

/** A cluster token is cached for half of its 30-minute lifetime. */
const ACCESS_MINUTES = 15;

const helper = z.object({
  command: z.string(),
  args: z.array(z.string()),
  env: z.array(z.object({ name: z.string(), value: z.string() })),
});
const cluster = z.object({ server: z.string(), "certificate-authority-data": z.string() });
const kubeconfig = z.object({
  clusters: z.tuple([z.object({ cluster })]),
  users: z.tuple([z.object({ user: z.object({ exec: helper }) })]),
});
const credential = z.object({ status: z.object({ token: z.string() }) });

export function credentialsIn(kubeconfigText: string): Credentials {
  let last: { access: Promise<ClusterAccess>; until: number } | undefined;
  return () => {
    if (!last || last.until < Date.now()) {
      last = { access: runHelper(kubeconfigText), until: Date.now() + ACCESS_MINUTES * 60_000 };
      last.access.catch(() => (last = undefined));
    }
    return last.access;
  };
}

/** Runs the kubeconfig's exec plugin. An error quotes only the plugin's stderr, because its stdout holds the token. */
async function runHelper(kubeconfigText: string): Promise<ClusterAccess> {
  const { clusters, users } = kubeconfig.parse(JSON.parse(kubeconfigText));
  const { command, args, env } = users[0].user.exec;
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const run = await execa(command, args, { env: variables, reject: false, timeout: 60_000 });
  if (run.exitCode === EXIT_WITHOUT_SCOPE) throw new NoClusterAccess(run.stderr);
  if (run.failed) throw new Error(run.stderr || `The credential helper, ${command}, did not run.`);

  const { server, "certificate-authority-data": certificateAuthority } = clusters[0].cluster;
  return { server, certificateAuthority, token: credential.parse(JSON.parse(run.stdout)).status.token };
}
