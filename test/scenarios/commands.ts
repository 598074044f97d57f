// Runs the project's commands as a user does, by their npm scripts.
import path from "node:path";
import execa from "execa";

/** For a command that visits the site. stack.ts takes the variable away from all others. */
export const TRUSTING = { NODE_EXTRA_CA_CERTS: `${process.env.SANDBOX}/authority.crt` };

export async function command(name: string, ...args: string[]) {
  const env = name === "status" ? TRUSTING : {};
  const options = { env, all: true, reject: false, timeout: 380_000, stdin: "ignore" } as const;
  const { exitCode, stdout, all = "" } = await execa("npm", ["run", "--silent", name, "--", ...args], options);
  expect(all).not.toContain(process.env.DIGITALOCEAN_TOKEN);
  return { exitCode, stdout, all };
}

/** What it printed. Fails the test unless it succeeds. */
export async function succeeds(name: string, ...args: string[]) {
  const { exitCode, all } = await command(name, ...args);
  if (exitCode !== 0) throw new Error(`${name} ${args.join(" ")} ended with ${exitCode}:\n${all}`);
  return all;
}

export interface Listed {
  id: string;
  kind: string;
  pod: number | null;
  createdAt: string;
  sizeGiB: number;
  ready: boolean;
}

export const listed = async (stack: string): Promise<Listed[]> =>
  JSON.parse((await command("backups", stack, "--json")).stdout);

/** Kills a command right after the change whose method, path and body match. */
export async function killedAfter(change: RegExp, ...args: string[]) {
  const node = ["--require", path.join(__dirname, "kill-after.cjs"), "--require", "tsx/cjs", "src/cli/main.ts"];
  const options = { env: { KILL_AFTER: change.source }, all: true, reject: false, timeout: 300_000 };
  const { signal, all } = await execa("node", [...node, ...args], options);
  if (signal !== "SIGKILL") throw new Error(`${args.join(" ")} made no change like ${change.source}:\n${all}`);
}
