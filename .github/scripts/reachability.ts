// Pulumi passes a preview without a word when it cannot reach the cluster, so this tries the provider's own kubeconfig.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import execa from "execa";
import { z } from "zod";

const exported = z.object({
  deployment: z.object({
    resources: z.array(z.object({ type: z.string(), inputs: z.unknown().optional() })).default([]),
  }),
});
const providerInputs = z.object({ kubeconfig: z.object({ plaintext: z.string() }) });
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
  const state = await execa("pulumi", ["stack", "export", "--show-secrets", `--stack=${stack}`], {
    reject: false,
    timeout: 120_000,
  });
  if (state.failed) return "The stack's state could not be read.";
  const { resources } = exported.parse(JSON.parse(state.stdout)).deployment;
  const provider = resources.find(({ type }) => type === "pulumi:providers:kubernetes");
  if (!provider) return undefined;
  const text = z.string().parse(JSON.parse(providerInputs.parse(provider.inputs).kubeconfig.plaintext));
  const { clusters, users } = kubeconfig.parse(JSON.parse(text));

  const { command, args, env } = users[0].user.exec;
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const helper = await execa(command, args, { env: variables, reject: false, timeout: 60_000 });
  if (helper.failed) return helper.stderr || `The credential helper, ${command}, did not run.`;

  const { server, "certificate-authority-data": authority } = clusters[0].cluster;
  const request = https.get(`${server}/api`, {
    ca: Buffer.from(authority, "base64"),
    headers: { authorization: `Bearer ${credential.parse(JSON.parse(helper.stdout)).status.token}` },
    signal: AbortSignal.timeout(15_000),
  });
  return once(request, "response").then(
    ([response]: IncomingMessage[]) =>
      response.resume().statusCode === 200 ? undefined : `${server} answered ${response.statusCode}.`,
    ({ code }: NodeJS.ErrnoException) =>
      `No answer from ${server} (${code}). Is it upgrading, or behind cluster.controlPlaneFirewall?`,
  );
}
