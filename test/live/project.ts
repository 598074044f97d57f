// A run has its own copy of the program, with its own stack, backend and Pulumi home, and drives it as a user does.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import YAML from "yaml";
import { z } from "zod";
import type { Ledger } from "./ledger";
import type { Options } from "./options";
import type { Report } from "./report";
import { PROJECT } from "./survey";

export const CHECKOUT = path.resolve(__dirname, "../..");
const PROGRAM = ["index.ts", "src", ".config", "package.json", "package-lock.json", "tsconfig.json"];
/** These variables could lead a command to the user's own backend, stack or cluster, or change what it does. */
const USERS_OWN = /^(PULUMI_|KUBE|DIGITALOCEAN_|SPACES_|DOKS_NGINX_|GITHUB_|GIT_)/;
/** The provider waits up to 30 minutes for a cluster, and the pods and the load balancer come after that. */
const LIMIT_MINUTES = 45;

export class Project {
  readonly stack: string;
  private readonly folder: string;
  private readonly env: NodeJS.ProcessEnv;
  private readonly home: string;
  private readonly backend: string;

  constructor(
    ledger: Ledger,
    private readonly options: Options,
    private readonly report: Report,
    private readonly signal: AbortSignal,
  ) {
    this.stack = ledger.header.name;
    [this.folder, this.home, this.backend] = ["project", "pulumi", "backend"].map((name) =>
      path.join(ledger.folder, name),
    );
    // The passphrase is never stored, so the secrets in a killed run's state cannot be read.
    const passphrase = randomBytes(24).toString("hex");
    report.hide(passphrase);
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !USERS_OWN.test(name))),
      DIGITALOCEAN_TOKEN: options.token,
      DIGITALOCEAN_API_URL: options.apiUrl,
      KUBECONFIG: "/dev/null",
      PULUMI_HOME: this.home,
      PULUMI_BACKEND_URL: `file://${this.backend}`,
      PULUMI_CONFIG_PASSPHRASE: passphrase,
      PULUMI_SKIP_UPDATE_CHECK: "true",
      ...(options.isSandbox && { PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true" }),
    };
  }

  create(): void {
    for (const folder of [this.folder, this.home, this.backend]) fs.mkdirSync(folder);
    for (const name of PROGRAM) fs.cpSync(path.join(CHECKOUT, name), path.join(this.folder, name), { recursive: true });
    fs.symlinkSync(path.join(CHECKOUT, "node_modules"), path.join(this.folder, "node_modules"));
    // The user's Pulumi.yaml may name a backend, settings or a program of their own, so only its runtime is taken.
    const original: unknown = YAML.parse(fs.readFileSync(path.join(CHECKOUT, "Pulumi.yaml"), "utf8"));
    const { runtime } = z.object({ runtime: z.unknown() }).parse(original);
    const config = { "pulumi:disable-default-providers": { value: ["kubernetes"] } };
    this.write("Pulumi.yaml", YAML.stringify({ name: PROJECT, runtime, main: "index.ts", config }));
    // The sandbox cannot download plugins, and has its own.
    if (this.options.isSandbox) {
      fs.symlinkSync(path.join(process.env.PULUMI_HOME ?? "", "plugins"), path.join(this.home, "plugins"));
    }
  }

  write(name: string, text: string): void {
    const file = path.join(this.folder, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text);
  }

  /** Sets keys such as "web.storage" in the stack file. */
  configure(values: Record<string, unknown>): void {
    const name = `Pulumi.${this.stack}.yaml`;
    const document = YAML.parseDocument(fs.readFileSync(path.join(this.folder, name), "utf8"));
    for (const [key, value] of Object.entries(values)) {
      const [top, ...rest] = key.split(".");
      document.setIn(["config", `doks-nginx:${top}`, ...rest], document.createNode(value));
    }
    this.write(name, document.toString());
  }

  pulumi(...args: string[]): Promise<string> {
    return this.run("pulumi", [...args, "--stack", this.stack, "--non-interactive"]);
  }

  /** Runs one of the product's commands, such as `rollback`, on the stack. */
  command(name: string, ...flags: string[]): Promise<string> {
    return this.run("npm", ["run", "--silent", name, "--", this.stack, ...flags]);
  }

  /** Returns the standard output, and fails unless the exit code is 0. */
  async run(program: string, args: string[], minutes = LIMIT_MINUTES): Promise<string> {
    this.signal.throwIfAborted();
    // In a process group of its own, the command does not get the terminal's Ctrl-C before this script does.
    const options = { cwd: this.folder, env: this.env, detached: true };
    const child = spawn(process.execPath, [path.join(__dirname, "supervise.cjs"), program, ...args], options);
    const printed = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text: string) => (printed[name] += text));
    }
    const stop = () => child.stdin.destroy();
    let isLate = false;
    const timer = setTimeout(() => ((isLate = true), stop()), minutes * 60_000);
    this.signal.addEventListener("abort", stop);
    try {
      await once(child, "close");
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener("abort", stop);
    }

    const title = `\`${[program, ...args].join(" ")}\``;
    // A successful `backups --json` also lists snapshots of the account that may be another stack's.
    const isPrivate = args.includes("--show-secrets") || (args.includes("backups") && child.exitCode === 0);
    this.report.log(title, `${isPrivate ? "[The output is left out.]" : printed.stdout}\n${printed.stderr}`);
    this.signal.throwIfAborted();
    if (isLate) throw new Error(`The command ${title} did not end in ${minutes} minutes.`);
    if (child.exitCode !== 0) throw new Error(`The command ${title} ended with ${child.exitCode ?? child.signalCode}.`);
    return printed.stdout;
  }
}
