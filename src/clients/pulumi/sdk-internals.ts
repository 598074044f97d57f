// Calls that rely on undocumented parts of Pulumi, like core/sdk-internals.ts. Tests fail if an upgrade breaks a call.
import { createRequire } from "node:module";
import { getVersion } from "@pulumi/digitalocean/utilities";
import * as pulumi from "@pulumi/pulumi";
import { version } from "@pulumi/pulumi/version";
import isBelow from "semver/functions/lt";
import { z } from "zod";
import { awaitOutput } from "../../core/sdk-internals";

/** Tells why a resource got no id: true if it failed under --continue-on-error, and false if --target excluded it. */
export async function hasFailed<T>(itsOutput: pulumi.Output<T>): Promise<boolean> {
  try {
    // The outputs of a failed resource are unknown before SDK 3.252, and reject from that version on.
    return !(await (itsOutput as unknown as { isKnown: Promise<boolean> }).isKnown) && isBelow(version, "3.252.0");
  } catch {
    return true;
  }
}

/** Returns a resource's outputs as plain values. An output that is unknown in this run is undefined. */
export async function awaitOutputs(resource: pulumi.Resource): Promise<Record<string, unknown>> {
  const values: Record<string, unknown> = {};
  for (const [name, output] of Object.entries(resource)) {
    if (pulumi.Output.isInstance(output)) values[name] = await awaitOutput(output);
  }
  return values;
}

/** Tells whether a config key holds a secret at any depth. The SDK has this function, but omits it from its types. */
export const isConfigSecret = (key: string): boolean =>
  (pulumi.runtime as unknown as { isConfigSecret(key: string): boolean }).isConfigSecret(key);

const resourceOutputs = z.object({
  outputs: z.record(z.string(), z.object({ type: z.string(), outputs: z.record(z.string(), z.unknown()) })),
});

/** Asks the engine for the type and outputs of each resource in a stack's state. No current SDK wraps this call. */
export async function readResourceOutputs(stackName: string): Promise<z.infer<typeof resourceOutputs>["outputs"]> {
  const answer: unknown = await pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", { stackName });
  return resourceOutputs.parse(answer).outputs;
}

/**
 * Makes a preview start the DigitalOcean provider now, while the guards wait for their API calls. It does so by
 * invoking a provider function that does not exist, which sends no request. `pulumi up` skips this, because it would
 * store the provider's config in the state before the guards have checked the token.
 */
export function startProviderEarly(): void {
  if (!pulumi.runtime.hasEngine() || !pulumi.runtime.isDryRun()) return;
  pulumi.runtime.invoke("digitalocean:index/none:none", {}, { version: getVersion() }).catch(() => undefined);
}

/** Lets `require` load a project's TypeScript with the compiler that Pulumi would use, unless a loader is in place. */
export function compileTypeScriptAsPulumiDoes(): void {
  if (require.extensions[".ts"]) return;
  const load = createRequire(__filename);
  const tools = load("@pulumi/pulumi/tsutils") as { typeScriptRequireStrings(): Record<string, string> };
  const { tsnodeRequire, typescriptRequire } = tools.typeScriptRequireStrings();
  const compilerOptions = { target: "ES2020", module: "commonjs", moduleResolution: "node", esModuleInterop: true };
  const tsNode = load(tsnodeRequire) as { register(options: object): void };
  tsNode.register({ compiler: typescriptRequire, transpileOnly: true, skipProject: true, compilerOptions });
}
