// Every use of something that Pulumi does not document. test/sdk-internals.test.ts notices when one breaks.
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";

/** Every output has these, but the SDK leaves them out of its types. */
interface OutputInternals<T> {
  readonly isKnown: Promise<boolean>;
  promise(): Promise<T | undefined>;
}

/** An output's value, or undefined where this run does not know it. `apply` would then never call back. */
export function awaitOutput<T>(output: pulumi.Output<T>): Promise<T | undefined> {
  return (output as unknown as OutputInternals<T>).promise();
}

/** False where a preview cannot tell the value yet, and where its resource has failed under --continue-on-error. */
export function isKnown<T>(output: pulumi.Output<T>): Promise<boolean> {
  return (output as unknown as OutputInternals<T>).isKnown;
}

/** A resource's outputs as plain values. One that this run does not know is undefined. */
export async function awaitOutputs(resource: pulumi.Resource): Promise<Record<string, unknown>> {
  const values: Record<string, unknown> = {};
  for (const [name, output] of Object.entries(resource)) {
    if (pulumi.Output.isInstance(output)) values[name] = await awaitOutput(output);
  }
  return values;
}

/** An error that Pulumi prints as it is, with no stack trace. */
export function plainError(message: string): pulumi.RunError {
  // Pulumi formats the stack even so, and Node 20 spins for half a minute on the paths in the SDK's source maps.
  return Object.assign(new pulumi.RunError(message), { stack: message });
}

/** Tells Pulumi that the program has already said why it stops. */
export const EXIT_REPORTED = 32;

/** The config keys that hold a secret at any depth. */
export function secretConfigKeys(): string[] {
  return z.array(z.string()).parse(JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS || "[]"));
}

const resourceOutputs = z.object({
  outputs: z.record(z.string(), z.object({ type: z.string(), outputs: z.record(z.string(), z.unknown()) })),
});

/** The type and outputs of each resource in a stack's state, from the engine itself. No current SDK wraps this call. */
export async function readResourceOutputs(stackName: string): Promise<z.infer<typeof resourceOutputs>["outputs"]> {
  const answer: unknown = await pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", { stackName });
  return resourceOutputs.parse(answer).outputs;
}
