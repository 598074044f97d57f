// Runs `pulumi preview --json` and reads its event stream, in which the engine has already masked the secrets.
import execa from "execa";
import { z } from "zod";
import type { Health } from "../../stack/health/read";

const properties = z.record(z.string(), z.unknown()).nullish();
const state = z.object({ protect: z.boolean().optional(), inputs: properties, outputs: properties }).nullish();
const metadata = z.object({
  op: z.string(),
  urn: z.string(),
  type: z.string(),
  old: state,
  new: state,
  keys: z.array(z.string()).nullish(),
  diffs: z.array(z.string()).nullish(),
  detailedDiff: z.record(z.string(), z.object({ diffKind: z.string() })).nullish(),
});
const diagnostic = z.object({ severity: z.string(), message: z.string(), ephemeral: z.boolean().optional() });
const event = z.object({
  resourcePreEvent: z.object({ metadata }).optional(),
  resOutputsEvent: z.object({ metadata }).optional(),
  diagnosticEvent: diagnostic.optional(),
});
const cost = z.object({ min: z.number(), max: z.number() });

export type EngineStep = z.infer<typeof metadata>;
export type Cost = z.infer<typeof cost>;

export interface Preview {
  failed: boolean;
  steps: EngineStep[];
  errors: string[];
  warnings: string[];
  cost: { before?: Cost; after?: Cost };
  url?: { before?: string; after?: string };
  /** The facts that the features' `inspect` functions have read from the running site. */
  found?: object;
  /** The error message, if the cluster could not be reached. */
  unreachable?: string;
  /** This is true if the DigitalOcean token lacks access to the cluster, as is recommended for a pull request. */
  lacksAccess?: boolean;
  health?: Health;
  /** The running site's current problems, which do not depend on the planned changes. */
  problems?: string[];
  /** One message for each pod whose backup is overdue. */
  overdue?: string[];
  isDriftCheck?: boolean;
}

/** Starting the Pulumi program fails with this error if its config, an environment variable, is too large. */
const NOT_STARTED = /E2BIG|argument list too long/;
const NO_STACK =
  "For a new stack, run `pulumi stack init NAME` with the backend's login, commit what that adds to the stack file, and give the workflows its environments: see docs/pull-requests.md.";
const TOO_LARGE = "The config is over its limit of 131,000 bytes, so Pulumi cannot start the program.";

export function readEvents(stdout: string, stderr: string, failed: boolean): Preview {
  // The output of a run that was killed may end in an incomplete line.
  const lines = stdout.split("\n").filter((line) => line.startsWith("{") && line.trimEnd().endsWith("}"));
  const events = lines.map((line) => event.parse(JSON.parse(line)));
  const steps = events.flatMap(({ resourcePreEvent }) => resourcePreEvent?.metadata ?? []);

  const errors = messagesIn(events, "error").filter((text) => text !== "preview failed");
  // The CLI reports its own failures, such as a missing stack, on stderr and not as events.
  if (failed && errors.length === 0) errors.push(stderr.trim());
  if (errors.some((text) => text.includes("no stack named"))) errors.push(NO_STACK);
  if (errors.some((text) => NOT_STARTED.test(text))) errors.push(TOO_LARGE);

  const isStack = (step?: EngineStep): boolean => step?.type === "pulumi:pulumi:Stack";
  const started = steps.find(isStack);
  const finished = events.map(({ resOutputsEvent }) => resOutputsEvent?.metadata).findLast(isStack);
  const before = started?.op === "create" ? { min: 0, max: 0 } : costIn(started?.old);
  const after = failed ? undefined : costIn(finished?.new);
  const url = { before: urlIn(started?.old), after: urlIn(finished?.new) };
  return { failed, steps, errors, warnings: messagesIn(events, "warning"), cost: { before, after }, url };
}

function messagesIn(events: z.infer<typeof event>[], severity: string): string[] {
  const withoutColours = events
    .flatMap(({ diagnosticEvent }) => diagnosticEvent ?? [])
    .filter((diagnostic) => diagnostic.severity === severity && !diagnostic.ephemeral)
    .map(({ message }) => message.replace(/<\{%.*?%\}>/g, "").trim());
  return [...new Set(withoutColours)];
}

const urlIn = (stack: EngineStep["old"]): string | undefined => z.string().safeParse(stack?.outputs?.url).data;
const costIn = (stack: EngineStep["old"]): Cost | undefined => cost.safeParse(stack?.outputs?.monthlyCostUsd).data;

const LIMIT_MINUTES = 10;

/** Runs `pulumi preview`. It changes nothing even with `--refresh`, because a preview never saves the state. */
export async function runPreview(stack: string, ...flags: string[]): Promise<Preview> {
  const args = ["preview", "--json", "--non-interactive", "--color=never", `--stack=${stack}`, ...flags];
  const env = { PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true" };
  const run = await execa("pulumi", args, { env, timeout: LIMIT_MINUTES * 60_000, reject: false });
  const cause = run.timedOut
    ? `Pulumi did not finish in ${LIMIT_MINUTES} minutes.`
    : run.stderr || "Pulumi did not run. Is it on PATH?";
  return readEvents(run.stdout ?? "", cause, run.failed);
}
