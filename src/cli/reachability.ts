// Pulumi passes a preview without a word when it cannot reach the cluster, so this tries the provider's own kubeconfig.
import execa from "execa";
import { z } from "zod";
import { deployedIn } from "../edits/state";
import { readObject } from "../runtime/kubernetes-api";
import { exportStack } from "../runtime/stack-export";
import { messageOf } from "../runtime/values";

const exec = z.object({
  command: z.string(),
  args: z.array(z.string()),
  env: z.array(z.object({ name: z.string(), value: z.string() })),
});
const kubeconfig = z.object({
  clusters: z.tuple([
    z.object({ cluster: z.object({ server: z.string(), "certificate-authority-data": z.string() }) }),
  ]),
  users: z.tuple([z.object({ user: z.object({ exec }) })]),
});
const credential = z.object({ status: z.object({ token: z.string() }) });

/** Undefined when the cluster answers, or there is none yet. The reason never quotes an error that could hold a secret. */
export async function whyUnreachable(stack: string): Promise<string | undefined> {
  const deployed = await exportStack(stack, "--show-secrets")
    .then(deployedIn)
    .catch(() => undefined);
  if (!deployed) return "The stack's state could not be read.";
  if (!deployed.kubeconfig) return undefined;
  const { clusters, users } = kubeconfig.parse(JSON.parse(deployed.kubeconfig));

  const { command, args, env } = users[0].user.exec;
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const helper = await execa(command, args, { env: variables, reject: false, timeout: 60_000 });
  if (helper.failed) return helper.stderr || `The credential helper, ${command}, did not run.`;

  const { server, "certificate-authority-data": certificateAuthority } = clusters[0].cluster;
  const { token } = credential.parse(JSON.parse(helper.stdout)).status;
  return readObject({ server, certificateAuthority, token }, "/api").then(() => undefined, messageOf);
}
