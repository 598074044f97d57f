// The stack that this program runs for.
import * as pulumi from "@pulumi/pulumi";
import { projectFolder } from "../../runtime/project";
import { exportStack, type State } from "./state";

/** What Pulumi calls the organization on a self-managed backend. */
const SELF_MANAGED = "organization";

/** Asks under each name that its backend may know it by. */
export async function askAboutOwnStack<T>(ask: (name: string) => Promise<T>): Promise<T> {
  const [organization, stack] = [pulumi.getOrganization(), pulumi.getStack()];
  const answer = ask(`${organization}/${pulumi.getProject()}/${stack}`);
  // In its old layout, a self-managed backend takes only the bare name.
  return organization === SELF_MANAGED ? answer.catch(() => ask(stack)) : answer;
}

export function exportOwnStack(): Promise<State> {
  return askAboutOwnStack((name) => exportStack({ name, folder: projectFolder(pulumi.getRootDirectory()) }));
}
