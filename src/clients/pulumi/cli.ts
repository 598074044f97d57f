import execa from "execa";

export interface StackAddress {
  readonly name: string;
  /** The project's. From another folder, the CLI could choose another backend. */
  readonly folder: string;
}

const LIMIT_SECONDS = 60;

/** The JSON that a command prints about a stack. */
export async function pulumiJson(command: string[], stack: StackAddress, ...flags: string[]): Promise<unknown> {
  const printed = await runPulumi(command, stack.folder, `--stack=${stack.name}`, ...flags);
  if (!printed.startsWith("{")) throw new Error(`\`pulumi ${command.join(" ")}\` printed no JSON`);
  return JSON.parse(printed);
}

/** A failure quotes only its standard error, since its output may hold secrets. */
export async function runPulumi(command: string[], folder: string, ...flags: string[]): Promise<string> {
  const run = await execa("pulumi", [...command, "--non-interactive", ...flags], {
    cwd: folder,
    env: { PULUMI_SKIP_UPDATE_CHECK: "true" },
    stdin: "ignore",
    timeout: LIMIT_SECONDS * 1000,
    reject: false,
  });
  const what = `\`pulumi ${command.join(" ")}\``;
  if (run.timedOut) throw new Error(`${what} gave no answer in ${LIMIT_SECONDS} s`);
  if (run.exitCode === undefined) throw new Error("`pulumi` did not run; it must be on PATH");
  if (run.failed) throw new Error(`${what} failed: ${run.stderr}`);
  return run.stdout;
}
