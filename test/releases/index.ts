// The released versions, one folder each. They are kept as archives, since a shallow clone and a template have no history.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";

export const CHECKOUT = path.resolve(__dirname, "../..");

export const RELEASES = fs
  .readdirSync(__dirname, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

/** Makes the folder a project that holds the release's program, and runs it on the checkout's packages. */
export function unpackRelease(release: string, folder: string): string {
  fs.mkdirSync(folder, { recursive: true });
  const input = fs.readFileSync(path.join(__dirname, release, "program.tar.gz"));
  execa.sync("tar", ["-xzf", "-"], { cwd: folder, input });
  fs.symlinkSync(path.join(CHECKOUT, "node_modules"), path.join(folder, "node_modules"), "junction");
  return folder;
}

/** The paths of stack files that, between them, set every key of the release. */
export function stackFilesOf(release: string): string[] {
  const folder = path.join(__dirname, release, "stacks");
  return fs.readdirSync(folder).map((name) => path.join(folder, name));
}
