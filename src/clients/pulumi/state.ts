// The stack's state, as `pulumi stack export` gives it. That takes no lock, so it works in the middle of a run.
import { z } from "zod";
import { pulumiJson, type StackAddress } from "./cli";

const properties = z.record(z.string(), z.unknown()).default({});
const resource = z.object({
  urn: z.string(),
  id: z.string().optional(),
  /** Its provider's URN and id, joined by "::". */
  provider: z.string().optional(),
  inputs: properties,
  outputs: properties,
  protect: z.boolean().optional(),
  /** Each is in seconds. */
  customTimeouts: z.record(z.string(), z.unknown()).optional(),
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

export async function exportStack(stack: StackAddress, ...flags: string[]): Promise<State> {
  return exported.parse(await pulumiJson(["stack", "export"], stack, ...flags)).deployment;
}
