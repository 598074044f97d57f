// Runs the real index.ts on Pulumi's runtime mocks.
import fs from "node:fs";
import path from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { MockMonitor } from "@pulumi/pulumi/runtime/mocks";
import { mapValues, merge, omit } from "lodash";
import YAML from "yaml";
import today from "../../index";
import { withoutAccount } from "../sandbox/stack-file";
import { Account, type Json } from "./account";

export interface Options {
  /** A committed stack file to start from. */
  stack?: string;
  /** Laid over it, by key without the prefix. */
  config?: Json;
  /** Laid over it, by full key. */
  rawConfig?: Json;
  secretKeys?: string[];
  /** The result of the run before. */
  after?: { outputs: Json };
  account?: Partial<Account>;
  /** A released program, in place of today's. */
  program?: () => Promise<unknown>;
}

export const readStackFile = (stack: string) =>
  YAML.parse(withoutAccount(fs.readFileSync(path.join(__dirname, `../../Pulumi.${stack}.yaml`), "utf8"))).config;

export const valueOf = (output: unknown) => (pulumi.output(output) as Json).promise() as Promise<Json>;

export async function deploy(options: Options = {}) {
  const { stack, config = {}, rawConfig, secretKeys = [], after, account: facts, program = today } = options;
  const prefixed = Object.fromEntries(Object.entries(config).map(([key, value]) => [`doks-nginx:${key}`, value]));
  const all = merge(stack ? readStackFile(stack) : {}, prefixed, rawConfig);
  const account = Object.assign(new Account(after?.outputs), facts);
  await pulumi.runtime.setMocks(account, "doks-nginx", stack ?? "test", false, "acme");
  pulumi.runtime.setAllConfig(
    mapValues(all, (value) => (typeof value === "string" ? value : JSON.stringify(value))),
    secretKeys,
  );
  process.env.PULUMI_CONFIG_SECRET_KEYS = JSON.stringify(secretKeys);

  // A mock is not shown a resource's options, but the request that reaches it has them.
  const registered = jest.spyOn(MockMonitor.prototype, "registerResource");
  const warned = jest.spyOn(console, "warn").mockImplementation();
  const informed = jest.spyOn(console, "log").mockImplementation();
  // The SDK takes a stack trace for every promise, and mapping them to sources is most of a run's time.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  let [raw, error]: [Json, string?] = [{}];
  try {
    raw = await program();
  } catch (thrown) {
    if (!pulumi.RunError.isInstance(thrown)) throw thrown;
    error = thrown.message;
  }
  const outputs = await valueOf(raw);
  await pulumi.runtime.disconnect();
  Error.stackTraceLimit = stackTraceLimit;

  const resources: Json[] = registered.mock.calls.map(([request]: Json[]) => ({
    ...omit(request.toObject(), "object"),
    kind: request.getType().split(":").at(-1),
    inputs: pulumi.runtime.deserializeProperties(request.getObject()),
  }));
  const warnings = warned.mock.calls.join("\n");
  [registered, warned, informed].forEach((spy) => spy.mockRestore());
  const one = (kind: string, name?: string) =>
    resources.find((resource) => resource.kind === kind && (name ?? resource.name) === resource.name);
  return {
    raw,
    outputs,
    error,
    warnings,
    resources,
    one,
    lookups: account.lookups,
    cluster: one("KubernetesCluster")?.inputs,
  };
}
