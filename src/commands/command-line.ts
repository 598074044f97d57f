// The command line. A project that installs the package runs it as `npx doks-nginx`, and a checkout as npm scripts.
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { messageOf } from "../common/values";
import { FEATURES } from "../features";
import { YES } from "../stack/feature";
import { openStack, type Stack } from "../stack/open";
import { drift, preview } from "./report";
import { resize } from "./resize";
import { status } from "./status";
import { EXIT, openTerminal, Stop } from "./terminal";

const EXIT_CODES = `
Exit codes:
  ${EXIT.done}  The command succeeded, or had nothing to do.
  ${EXIT.failed}  The command failed or was refused, drift found a difference, or status found the site not well.
  ${EXIT.usage}  The command line is wrong, or the command needs --yes since there is no terminal.
  ${EXIT.declined}  You answered no, and nothing has changed.`;

function stackName(name: string): string {
  if (/^\w[\w./-]*$/.test(name)) return name;
  throw new InvalidArgumentError("Name one stack, such as prod.");
}

/** Fails if `npm run` swallowed a flag because `--` was missing. A lost --pod would make `restore` restore all pods. */
function refuseLostFlags(_program: Command, { options }: Command): void {
  // --yes is not checked, because npx has its own --yes flag, which also sets npm_config_yes.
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

const open = (name: string, yes?: boolean): Promise<Stack> => openStack(FEATURES, name, openTerminal({ yes }));

command("status", "Say whether the site is well, and if not, why and what to do.")
  .option("--json", "print { well, verdict, problems } and more")
  .action(async (name: string, options: { json?: boolean }) => {
    if (!(await status(await open(name), options))) process.exitCode = EXIT.failed;
  });
command("preview", "Report what `pulumi up` would do to the site, and what it would cost.").action(preview);
command("render", "Print the stack's Kubernetes objects as YAML. It needs no account, and changes nothing.").action(
  async (name: string) => {
    // `render` is loaded on demand, because it loads Pulumi's SDK and the whole program, which no other command needs.
    const { render } = require("./render") as typeof import("./render");
    if (!(await render(name))) process.exitCode = EXIT.failed;
  },
);
command("drift", "Fail if the cloud differs from the code, a pod is down or a backup is overdue.").action(drift);
for (const feature of FEATURES) feature.commands?.({ command, open });
command("resize", "Give the default pool a new size, on the same cluster.")
  .argument("<size>", "a Droplet size, such as s-4vcpu-8gb")
  .option(...YES)
  .action(async (name: string, size: string, { yes }: { yes?: boolean }) => resize(await open(name, yes), size));

function reportFailure(failure: unknown): void {
  if (failure instanceof CommanderError) {
    // Commander has already printed the help text or the usage error.
    process.exitCode = failure.exitCode === 0 ? EXIT.done : EXIT.usage;
    return;
  }
  console.error(messageOf(failure));
  process.exitCode = failure instanceof Stop ? failure.exitCode : EXIT.failed;
}

void program
  .parseAsync()
  .catch(reportFailure)
  // Exit once stdout is flushed. Node.js would otherwise wait for the timeout of a child process that failed to start.
  .then(() => process.stdout.write("", () => process.exit()));
