import * as pulumi from "@pulumi/pulumi";

/** Something to tell the user about one config key. */
export interface Finding {
  readonly level: "error" | "warning";
  readonly key: string;
  readonly text: string;
}

/** Marks a warning about something that no `up` will undo. The drift check fails on it. */
export const DRIFT = "differs from the config";

export const error = (key: string, text: string): Finding => ({ level: "error", key, text });
export const warning = (key: string, text: string): Finding => ({ level: "warning", key, text });

/** A value as the user should see it: quoted, on one line, and cut short. */
export function show(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 100 ? `${text.slice(0, 100)}...` : text;
}

/** An error that Pulumi prints as it is, with no stack trace. */
export function plainError(message: string): pulumi.RunError {
  // Pulumi formats the stack even so, and Node 20 spins for half a minute on the paths in the SDK's source maps.
  return Object.assign(new pulumi.RunError(message), { stack: message });
}

export const refusal = (errors: readonly Finding[]): pulumi.RunError =>
  plainError(errors.map(({ key, text }) => `${key}: ${text}`).join("\n"));

/** Logs the warnings, then stops the program with all the errors at once. */
export function report(findings: Iterable<Finding>): void {
  const errors: Finding[] = [];
  for (const finding of findings) {
    if (finding.level === "error") errors.push(finding);
    else void pulumi.log.warn(`${finding.key}: ${finding.text}`);
  }
  if (errors.length > 0) throw refusal(errors);
}
