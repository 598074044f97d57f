#!/usr/bin/env node
// The commands. `npx doks-nginx` runs them in a project that installs the package, and the npm scripts in a checkout.
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { listBackups } from "../backups/list";
import { restore } from "../backups/restore";
import type { Request } from "../backups/restore/journal";
import { takeBackup } from "../backups/take";
import { messageOf } from "../common/values";
import { openStack, type Stack } from "../deployed/stack";
import { listReleases } from "../releases/commands/list";
import { rollback, type RollbackRequest } from "../releases/commands/rollback";
import { resize } from "../resize";
import { status } from "../status";
import { EXIT, Stop } from "./exit";
import { drift, preview } from "./report";
import { openTerminal } from "./terminal";

const EXIT_CODES = `
Exit codes:
  ${EXIT.done}  It is done, or there was nothing to do.
  ${EXIT.failed}  It failed or was refused, drift found a difference, or status found the site not well.
  ${EXIT.usage}  The command line is wrong, or it needs --yes since there is no terminal.
  ${EXIT.declined}  You answered no, and nothing has changed.`;

function stackName(name: string): string {
  if (/^\w[\w./-]*$/.test(name)) return name;
  throw new InvalidArgumentError("Name one stack, such as prod.");
}

function podChoice(text: string): number | "all" {
  if (text.toLowerCase() === "all") return "all";
  const ordinal = /^(?:[a-z][a-z0-9-]*-)?(\d{1,3})$/.exec(text)?.[1];
  if (!ordinal) throw new InvalidArgumentError("Give the pod's number, such as 0, or all.");
  return Number(ordinal);
}

/** Without a -- before them, npm takes the flags for its own, and a restore of one pod would become one of all. */
function refuseLostFlags(_program: Command, { options }: Command): void {
  // npx has a --yes of its own.
  const flags = options.map((option) => option.name()).filter((flag) => flag !== "yes");
  const lost = flags.find((flag) => process.env[`npm_config_${flag.replace("-", "_")}`] !== undefined);
  if (lost) throw new Stop(EXIT.usage, `npm has kept --${lost} for itself. Put -- before the stack's name.`);
}

const program = new Command("doks-nginx")
  .description("Commands for a doks-nginx stack. Run them in the folder of Pulumi.yaml.")
  .showHelpAfterError("Add --help to see the usage.")
  .addHelpText("afterAll", EXIT_CODES)
  .hook("preAction", refuseLostFlags)
  .exitOverride();

const command = (name: string, description: string): Command =>
  program.command(name).description(description).argument("<stack>", "the stack's name, such as prod", stackName);

interface Options extends Request, RollbackRequest {
  readonly json?: boolean;
  readonly yes?: boolean;
}

const open = (name: string, yes?: boolean): Promise<Stack> => openStack(name, openTerminal({ yes }));

const YES = ["-y, --yes", "go ahead without asking"] as const;

command("status", "Say whether the site is well, and if not, why and what to do.")
  .option("--json", "print { well, verdict, problems } and more")
  .action(async (name: string, options: Options) => {
    if (!(await status(await open(name), options))) process.exitCode = EXIT.failed;
  });
command("preview", "Report what `pulumi up` would do to the site, and what it would cost.").action(preview);
command("drift", "Fail if the cloud differs from the code, a pod is down or a backup is overdue.").action(drift);
command("releases", "List the kept releases of the site's folder, with the newest first.")
  .option("--json", "print a list of { id, createdAt, live } and more")
  .action(async (name: string, options: Options) => listReleases(await open(name), options));
command("rollback", "Make an earlier release live, with no restart and no upload.")
  .option("--to <id>", "an id from `releases` (default: the one before the live one)")
  .option("--across-settings", "serve it under today's settings, although it came with others")
  .option(...YES)
  .action(async (name: string, options: Options) => rollback(await open(name, options.yes), options));
command("backup", "Take a backup of each volume now, and wait until it is ready.").action(async (name: string) =>
  takeBackup(await open(name)),
);
command("backups", "List the backups and the retained volumes that can be restored.")
  .option("--json", "print a list of { id, pod, createdAt, ready } and more")
  .action(async (name: string, options: Options) => listBackups(await open(name), options));
command("restore", "Put a backup, or a retained volume, under one pod or all.")
  .option("--pod <number>", "only this pod, or all (default: all, or the one that --from was of)", podChoice)
  .option("--from <id>", "an id from `backups` (default: each pod's newest ready backup)")
  .option(...YES)
  .action(async (name: string, { pod, from, yes }: Options) => restore(await open(name, yes), { pod, from }));
command("resize", "Give the default pool a new size, on the same cluster.")
  .argument("<size>", "a Droplet size, such as s-4vcpu-8gb")
  .option(...YES)
  .action(async (name: string, size: string, { yes }: Options) => resize(await open(name, yes), size));

function reportFailure(failure: unknown): void {
  if (failure instanceof CommanderError) {
    // It has printed the help, or the mistake.
    process.exitCode = failure.exitCode === 0 ? EXIT.done : EXIT.usage;
    return;
  }
  console.error(messageOf(failure));
  process.exitCode = failure instanceof Stop ? failure.exitCode : EXIT.failed;
}

void program
  .parseAsync()
  .catch(reportFailure)
  // Once all is written. Node would otherwise sit out the time limit of a program that it could not start.
  .then(() => process.stdout.write("", () => process.exit()));
