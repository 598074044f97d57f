import * as pulumi from "@pulumi/pulumi";
import type { Code } from "./codes";
import { plainError } from "./sdk-internals";

/** Something to tell the user about one config key. */
export interface Finding {
  readonly level: "error" | "warning";
  readonly code: Code;
  readonly key: string;
  readonly text: string;
}

const MOST_SHOWN = 20;

export const error = (code: Code, key: string, text: string): Finding => ({ level: "error", code, key, text });
export const warning = (code: Code, key: string, text: string): Finding => ({ level: "warning", code, key, text });

/** A value as the user should see it: quoted, on one line, and cut short. */
export function show(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 100 ? `${text.slice(0, 100)}...` : text;
}

/** The code ends the first line, since the lines below it may be YAML to paste. */
export function format({ code, key, text }: Finding): string {
  const [first, ...rest] = text.split("\n");
  return [`${key}: ${first} [${code}]`, ...rest].join("\n");
}

/** Whether a message that Pulumi printed holds a finding of this kind. */
export const hasCode = (message: string, code: Code): boolean =>
  message.split("\n").some((line) => line.trimEnd().endsWith(` [${code}]`));

function firstAndCount(findings: readonly Finding[]): string[] {
  const shown = findings.slice(0, MOST_SHOWN).map(format);
  const hidden = findings.length - shown.length;
  return hidden > 0 ? [...shown, `There are ${hidden.toLocaleString("en")} more ${findings[0].level}s.`] : shown;
}

export const refusal = (...errors: Finding[]): pulumi.RunError => plainError(firstAndCount(errors).join("\n"));

/** Logs the warnings, then stops the program with all the errors at once. */
export function report(findings: Iterable<Finding>): void {
  const all = [...findings];
  for (const message of firstAndCount(all.filter(({ level }) => level === "warning"))) void pulumi.log.warn(message);
  const errors = all.filter(({ level }) => level === "error");
  if (errors.length > 0) throw refusal(...errors);
}
