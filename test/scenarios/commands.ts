// Runs the project's commands as a user does, by their npm scripts.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";

export async function command(name: string, ...args: string[]) {
  const options = { all: true, reject: false, timeout: 380_000, stdin: "ignore" } as const;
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

function noStepsSeen() {
  const file = path.join(fs.mkdtempSync(path.join(process.env.TMPDIR!, "steps-")), "seen");
  fs.writeFileSync(file, "");
  return file;
}

function runToBeKilled(args: string[], env: { STEPS_SEEN: string; ONLY_AFTER?: string }) {
  const node = ["--require", path.join(__dirname, "kill-after-new-step.cjs"), "--import", "tsx", "src/cli/main.ts"];
  return execa("node", [...node, ...args], { env, all: true, reject: false, timeout: 300_000 });
}

/** Kills a command right after the change whose method, path and body match. */
export async function killedAfter(step: RegExp, args: string[]) {
  const run = await runToBeKilled(args, { STEPS_SEEN: noStepsSeen(), ONLY_AFTER: step.source });
  expect(run).toMatchObject({ signal: "SIGKILL" });
}

/**
 * Runs a command again and again, and kills each run right after the first change that no earlier run has made.
 * So it is cut after every one of its steps, and must go on from there. Gives the number of kills.
 */
export async function killedAtEachStep(
  args: string[],
  afterEachKill: () => Promise<unknown>,
  isOver = () => Promise.resolve(false),
) {
  const STEPS_SEEN = noStepsSeen();
  for (let kills = 0; ; kills++) {
    const run = await runToBeKilled(args, { STEPS_SEEN });
    if (run.exitCode === 0) return kills;
    if (run.signal !== "SIGKILL") throw new Error(`After ${kills} kills, ${args.join(" ")} failed:\n${run.all}`);
    await afterEachKill();
    if (await isOver()) return kills + 1;
  }
}
