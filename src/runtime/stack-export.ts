// The stack's state, as `pulumi stack export` gives it. That takes no lock, so it works in the middle of a run.
import * as pulumi from "@pulumi/pulumi";
import execa from "execa";
import { z } from "zod";
import { projectFolder } from "./project";

const LIMIT_SECONDS = 60;
/** What Pulumi calls the organization on a self-managed backend. */
const SELF_MANAGED = "organization";

const properties = z.record(z.string(), z.unknown()).default({});
const resource = z.object({
  urn: z.string(),
  id: z.string().optional(),
  /** Its provider's URN and id, joined by "::". */
  provider: z.string().optional(),
  inputs: properties,
  outputs: properties,
  protect: z.boolean().optional(),
  /** Read, and not managed. */
  external: z.boolean().optional(),
  /** Replaced, and still to be deleted. */
  delete: z.boolean().optional(),
  /** Deleted, and still to be made anew. */
  pendingReplacement: z.boolean().optional(),
  /** Set when its last create or update failed. */
  initErrors: z.array(z.string()).optional(),
});
const deployment = z.object({
  resources: z.array(resource).default([]),
  /** What a killed run was doing. */
  pending_operations: z.array(z.object({ resource })).default([]),
});
export const EMPTY_STATE: State = { resources: [], pending_operations: [] };
const exported = z.object({ deployment: deployment.nullish().transform((state) => state ?? EMPTY_STATE) });

export type StateResource = z.infer<typeof resource>;
export type State = z.infer<typeof deployment>;

/** A failure quotes only what the CLI wrote to its standard error, since its output may hold secrets. */
export async function exportStack(name: string, ...flags: string[]): Promise<State> {
  const run = await execa("pulumi", ["stack", "export", `--stack=${name}`, "--non-interactive", ...flags], {
    // From another folder, the CLI could choose another backend.
    cwd: projectFolder(),
    env: { PULUMI_SKIP_UPDATE_CHECK: "true" },
    stdin: "ignore",
    timeout: LIMIT_SECONDS * 1000,
    reject: false,
  });
  if (run.timedOut) throw new Error(`\`pulumi stack export\` gave no answer in ${LIMIT_SECONDS} s`);
  if (run.exitCode === undefined) throw new Error("`pulumi` did not run; it must be on PATH");
  if (run.failed) throw new Error(`\`pulumi stack export\` failed: ${run.stderr}`);
  if (!run.stdout.startsWith("{")) throw new Error("`pulumi stack export` printed no state");
  return exported.parse(JSON.parse(run.stdout)).deployment;
}

/** Asks about the stack that this program runs for, under each name that its backend may know it by. */
export async function askAboutOwnStack<T>(ask: (name: string) => Promise<T>): Promise<T> {
  const [organization, stack] = [pulumi.getOrganization(), pulumi.getStack()];
  const answer = ask(`${organization}/${pulumi.getProject()}/${stack}`);
  // In its old layout, a self-managed backend takes only the bare name.
  return organization === SELF_MANAGED ? answer.catch(() => ask(stack)) : answer;
}

export async function exportOwnStack(): Promise<State> {
  // Pulumi's runtime mocks run a program with no engine, and so with no state.
  return pulumi.runtime.hasEngine() ? askAboutOwnStack(exportStack) : EMPTY_STATE;
}
