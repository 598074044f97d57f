// Reads the state and the identity of the stack that this program is running for.
import { getOrganization, getProject, getRootDirectory, getStack } from "@pulumi/pulumi/metadata";
import { projectFolder, type StackAddress } from "./cli";
import { exportStack, identify, type StackIdentity, type State } from "./state";

/** Pulumi gives this name to the organization on a self-managed backend. */
const SELF_MANAGED = "organization";

const addressOf = (name: string): StackAddress => ({ name, folder: projectFolder(getRootDirectory()) });
const fullName = (): string => `${getOrganization()}/${getProject()}/${getStack()}`;

/** Calls `ask` with the full stack name, and then with the bare name, which a legacy self-managed backend requires. */
export async function withOwnStackName<T>(ask: (name: string) => Promise<T>): Promise<T> {
  const answer = ask(fullName());
  return getOrganization() === SELF_MANAGED ? answer.catch(() => ask(getStack())) : answer;
}

const startExport = (): Promise<State> => withOwnStackName((name) => exportStack(addressOf(name)));

// `pulumi stack export` takes about as long as loading the provider SDKs, so it starts on import. Only the Pulumi CLI
// sets PULUMI_NODEJS_MONITOR, so an inline Automation API program, which may run many stacks, gets no early export.
const earlyExports = new Map(process.env.PULUMI_NODEJS_MONITOR ? [[fullName(), startExport()]] : []);
// The caller of exportOwnStack reports a failed export, which must not count as an unhandled rejection before then.
for (const state of earlyExports.values()) state.catch(() => undefined);

export function exportOwnStack(): Promise<State> {
  const early = earlyExports.get(fullName());
  earlyExports.clear();
  return early ?? startExport();
}

export function identifyOwnStack(): Promise<StackIdentity> {
  return withOwnStackName((name) => identify(addressOf(name), getProject()));
}
