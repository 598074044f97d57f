// The stack that this program runs for.
import * as pulumi from "@pulumi/pulumi";
import type { StackAddress } from "./cli";
import { identify, type StackIdentity } from "./identity";
import { projectFolder } from "./project";
import { exportStack, type State } from "./state";

/** What Pulumi calls the organization on a self-managed backend. */
const SELF_MANAGED = "organization";

const addressOf = (name: string): StackAddress => ({ name, folder: projectFolder(pulumi.getRootDirectory()) });

/** Asks under each name that its backend may know it by. */
export async function withOwnStackName<T>(ask: (name: string) => Promise<T>): Promise<T> {
  const [organization, stack] = [pulumi.getOrganization(), pulumi.getStack()];
  const answer = ask(`${organization}/${pulumi.getProject()}/${stack}`);
  // In its old layout, a self-managed backend takes only the bare name.
  return organization === SELF_MANAGED ? answer.catch(() => ask(stack)) : answer;
}

export function exportOwnStack(): Promise<State> {
  return withOwnStackName((name) => exportStack(addressOf(name)));
}

export function identifyOwnStack(): Promise<StackIdentity> {
  return withOwnStackName((name) => identify(addressOf(name), pulumi.getProject()));
}
