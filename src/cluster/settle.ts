import type * as pulumi from "@pulumi/pulumi";

/** Every output has this method, but the SDK leaves it out of its types. */
interface Settling<T> {
  promise(): Promise<T | undefined>;
}

/** An output's value, or undefined where a preview does not know it. `apply` would then never call back. */
export const settle = <T>(output: pulumi.Output<T>): Promise<T | undefined> =>
  (output as unknown as Settling<T>).promise();
