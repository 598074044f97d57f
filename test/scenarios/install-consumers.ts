// Sets up projects outside the checkout that use it as a package, the way a user would.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { devDependencies, peerDependencies } from "../../package.json";
import { CHECKOUT, copyCheckout } from "../sandbox/checkout";

export async function installConsumers(scratch: string): Promise<void> {
  const run = (folder: string, program: string, ...args: string[]) =>
    execa(program, args, { cwd: path.resolve(scratch, folder) });

  const repository = path.join(scratch, "repository");
  copyCheckout(repository);
  await run(repository, "git", "init", "--quiet", "--initial-branch=main");
  await run(repository, "git", "add", ".");
  await run(
    repository,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--quiet",
    "--message=Test",
  );
  const { stdout: tarball } = await run(CHECKOUT, "npm", "pack", "--silent", `--pack-destination=${scratch}`);

  const sources = { "from-tarball": path.join(scratch, tarball), "from-git": `git+file://${repository}` };
  const pinned = Object.entries(devDependencies).filter(
    ([name]) => name in peerDependencies || ["typescript", "@types/node"].includes(name),
  );
  for (const [project, source] of Object.entries(sources)) {
    fs.mkdirSync(path.join(scratch, project));
    fs.writeFileSync(
      path.join(scratch, project, "package.json"),
      JSON.stringify({ name: project, dependencies: Object.fromEntries(pinned) }),
    );
    await run(project, "npm", "install", "--prefer-offline", source);
  }
}
