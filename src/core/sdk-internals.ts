// Workarounds that rely on undocumented parts of Pulumi's SDK. Their tests fail if an upgrade changes those parts.
import * as pulumi from "@pulumi/pulumi";

/** Returns an output's value, or undefined if the value is unknown in this run or its resource has failed. */
export function awaitOutput<T>(output: pulumi.Output<T>): Promise<T | undefined> {
  // Every output has `promise()`, but the SDK's types omit it. A rejection is ignored, as Pulumi reports it itself.
  return (output as unknown as { promise(): Promise<T | undefined> }).promise().catch(() => undefined);
}

/** Returns the same value, still secret if it was, but with no dependency on the resource that it comes from. */
export function withoutDependencies(output: pulumi.Output<string>): pulumi.Output<string> {
  return pulumi.all([awaitOutput(output), pulumi.isSecret(output)]).apply(([value, isSecret]) => {
    // An unknown value, as in the first preview, is passed on unchanged.
    if (value === undefined) return output;
    return isSecret ? pulumi.secret(value) : pulumi.output(value);
  });
}

/** Returns an error that Pulumi prints without a stack trace. */
export function plainError(message: string): pulumi.RunError {
  // Pulumi formats even a RunError's stack trace, which takes 30 s on Node.js 20 because of the SDK's source maps.
  return Object.assign(new pulumi.RunError(message), { stack: message });
}
