// The released versions, one folder each. They are kept as archives, since a shallow clone and a template have no history.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";

export const CHECKOUT = path.resolve(__dirname, "../..");

export const VERSIONS = fs
  .readdirSync(__dirname, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

/** Makes the folder a project that holds the version's program, and runs it on the checkout's packages. */
export function unpackVersion(version: string, folder: string): string {
  fs.mkdirSync(folder, { recursive: true });
  const input = fs.readFileSync(path.join(__dirname, version, "program.tar.gz"));
  execa.sync("tar", ["-xzf", "-"], { cwd: folder, input });
  fs.symlinkSync(path.join(CHECKOUT, "node_modules"), path.join(folder, "node_modules"), "junction");
  return folder;
}

/** The paths of stack files that, between them, set every key of the version. */
export function stackFilesOf(version: string): string[] {
  const folder = path.join(__dirname, version, "stacks");
  return fs.readdirSync(folder).map((name) => path.join(folder, name));
}

interface Commands {
  /** Each command's arguments and flags, as its help shows them. */
  usage: Record<string, string[]>;
  exitCodes: Record<string, number>;
  /** The type of each field of `backups --json`, for a ready backup. */
  backupsJson: Record<string, string>;
  /** This is the same for `releases --json`, outside a Git repository. */
  releasesJson?: Record<string, string>;
}

/** What scripts may rely on. Undefined for a version that had no commands. */
export function commandsOf(version: string): Commands | undefined {
  const file = path.join(__dirname, version, "commands.json");
  return fs.existsSync(file) ? (JSON.parse(fs.readFileSync(file, "utf8")) as Commands) : undefined;
}
