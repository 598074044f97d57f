// What tells a stack from every other: its backend, organization, project and name.
import os from "node:os";
import path from "node:path";
import { z } from "zod";
import { runPulumi, type StackAddress } from "./cli";

export interface StackIdentity {
  readonly backend: string;
  readonly organization: string;
  readonly project: string;
  readonly stack: string;
}

export async function identify({ name, folder }: StackAddress, project: string): Promise<StackIdentity> {
  const [login, fullName] = await Promise.all([
    runPulumi(["whoami"], folder, "--json"),
    runPulumi(["stack"], folder, `--stack=${name}`, "--show-name", "--fully-qualify-stack-names"),
  ]);
  const { url } = z.object({ url: z.string() }).parse(JSON.parse(login));
  // In its old layout, a self-managed backend gives only the bare name.
  const [stack, , organization = "organization"] = fullName.trim().split("/").reverse();
  return { backend: backendOf(url, folder), organization, project, stack };
}

/** The same whatever a colleague's login, credentials and options. A local folder goes by its full path. */
export function backendOf(url: string, folder: string): string {
  const local = /^file:\/\/([^?]*)/.exec(url)?.[1];
  if (local !== undefined) return path.resolve(folder, local.replace(/^~/, os.homedir()));
  const { protocol, host, pathname, searchParams } = new URL(url);
  // At Azure, a container's name is unique only within its account.
  const account = searchParams.has("storage_account") ? `?${searchParams.get("storage_account")}` : "";
  // Pulumi Cloud's address ends in the user's name.
  return `${protocol}//${host}${protocol.startsWith("http") ? "" : pathname.replace(/\/+$/, "")}${account}`;
}
