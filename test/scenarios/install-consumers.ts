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

  const pinned = Object.entries(devDependencies).filter(
    ([name]) => name in peerDependencies || ["typescript", "@types/node"].includes(name),
  );
  const archive = path.join(scratch, tarball);
  const { stdout: registry } = await run(CHECKOUT, "npm", "config", "get", "registry");
  const commands = {
    "from-tarball": ["npm", "install", "--prefer-offline", archive],
    "from-git": ["npm", "install", "--prefer-offline", `git+file://${repository}`],
    pnpm: ["npx", "--yes", "pnpm@10", "add", "--prefer-offline", archive],
    bun: ["npx", "--yes", "bun@1", "add", `--registry=${registry}`, archive],
    yarn: ["npx", "--yes", "yarn@1", "add", `--registry=${registry}`, archive],
  };
  for (const [name, [program, ...args]] of Object.entries(commands)) {
    const type = program === "npx" ? "module" : undefined;
    // Without this, Yarn gives the provider SDKs a second and newer copy of Pulumi.
    const resolutions = name === "yarn" ? { "@pulumi/pulumi": devDependencies["@pulumi/pulumi"] } : undefined;
    fs.mkdirSync(path.join(scratch, name));
    fs.writeFileSync(
      path.join(scratch, name, "package.json"),
      JSON.stringify({ name, type, dependencies: Object.fromEntries(pinned), resolutions }),
    );
    await run(name, program, ...args);
  }
}
