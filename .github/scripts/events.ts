// Reads the event stream of `pulumi preview --json`. The engine has already masked the secrets in it.
import { z } from "zod";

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
const event = z.object({
  resourcePreEvent: z.object({ metadata }).optional(),
  resOutputsEvent: z.object({ metadata }).optional(),
  diagnosticEvent: z
    .object({ severity: z.string(), message: z.string(), ephemeral: z.boolean().optional() })
    .optional(),
});
const cost = z.object({ min: z.number(), max: z.number() });

export type Step = z.infer<typeof metadata>;
export type Cost = z.infer<typeof cost>;

export interface Preview {
  failed: boolean;
  steps: Step[];
  errors: string[];
  warnings: string[];
  cost: { before?: Cost; after?: Cost };
  /** Why the cluster could not be reached, if it could not. */
  unreachable?: string;
}

export function readEvents(stdout: string, stderr: string, failed: boolean): Preview {
  const lines = stdout.split("\n").filter((line) => line.startsWith("{"));
  // A run that was cut off may end in half a line.
  const events = lines.filter((line) => line.trimEnd().endsWith("}")).map((line) => event.parse(JSON.parse(line)));
  const said = (severity: string): string[] => [
    ...new Set(
      events.flatMap(({ diagnosticEvent: it }) =>
        it?.severity === severity && !it.ephemeral ? [it.message.replace(/<\{%.*?%\}>/g, "").trim()] : [],
      ),
    ),
  ];
  const steps = events.flatMap(({ resourcePreEvent }) => resourcePreEvent?.metadata ?? []);
  const isStack = (step?: Step): boolean => step?.type === "pulumi:pulumi:Stack";
  const started = steps.find(isStack);
  const finished = events.map(({ resOutputsEvent }) => resOutputsEvent?.metadata).findLast(isStack);
  const errors = said("error").filter((text) => !/^preview failed$/.test(text));
  return {
    failed,
    steps,
    // The CLI's own failures, such as a missing stack, are no events.
    errors: failed && errors.length === 0 ? [stderr.trim()] : errors,
    warnings: said("warning"),
    cost: {
      before:
        started?.op === "create" ? { min: 0, max: 0 } : cost.safeParse(started?.old?.outputs?.monthlyCostUsd).data,
      after: failed ? undefined : cost.safeParse(finished?.new?.outputs?.monthlyCostUsd).data,
    },
  };
}
