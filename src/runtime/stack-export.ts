// The stack's state, as `pulumi stack export` gives it. That takes no lock, so it works in the middle of a run.
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { askPulumi } from "./pulumi-cli";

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

export async function exportStack(name: string, ...flags: string[]): Promise<State> {
  return exported.parse(await askPulumi(["stack", "export"], name, ...flags)).deployment;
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
