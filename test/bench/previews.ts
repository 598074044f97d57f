import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import YAML from "yaml";
import { unpackVersion } from "../versions";
import { interleave, run, timePulumi } from "./measure";

export interface Subject {
  folder: string;
  stack: string;
}

export async function deploy(stack: string, folder = process.cwd()): Promise<Subject> {
  await run("pulumi", "stack", "init", stack, `--cwd=${folder}`);
  await run("pulumi", "up", "--yes", "--skip-preview", `--stack=${stack}`, `--cwd=${folder}`);
  return { folder, stack };
}

/** Deploys the smallest program that does the same job. Pulumi compiles it as it does ours, with no type check. */
export async function deployMinimalProgram(): Promise<Subject> {
  const folder = path.join(os.tmpdir(), "minimal");
  fs.mkdirSync(folder);
  fs.symlinkSync(path.resolve("node_modules"), path.join(folder, "node_modules"));
  fs.copyFileSync(path.join(__dirname, "minimal-program.ts"), path.join(folder, "index.ts"));
  fs.copyFileSync(".config/tsconfig.pulumi.json", path.join(folder, "tsconfig.json"));
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ name: "minimal" }));
  fs.writeFileSync(
    path.join(folder, "Pulumi.yaml"),
    YAML.stringify({ name: "minimal", runtime: "nodejs", main: "index.ts" }),
  );
  return deploy("dev", folder);
}

/** The time of a preview with no changes, and the peak memory of the process that runs the program. */
export async function comparePreviews(subjects: Subject[], rounds?: number) {
  const preview = ({ folder, stack }: Subject) =>
    timePulumi(folder, "preview", "--expect-no-changes", `--stack=${stack}`);
  const samples = await interleave(subjects, preview, rounds);
  return samples.map((taken) => ({
    seconds: taken.map(({ seconds }) => seconds),
    megabytes: taken.map(({ megabytes }) => megabytes),
  }));
}

/** The sandbox holds one cluster, so a second stack imports the first one's, and has a namespace of its own. */
export async function deployBeside(stack: string, folder: string, changes: { cluster?: object; web?: object }) {
  const { config } = YAML.parse(fs.readFileSync("Pulumi.dev.yaml", "utf8"));
  const importId = JSON.parse(await run("cloud", "bill")).clusters[0].id;
  Object.assign(config["doks-nginx:cluster"], { name: "doks-nginx-dev", importId }, changes.cluster);
  // The minimal program's, which has room for the pods of all these stacks.
  config["doks-nginx:cluster"].nodePool.size = "s-2vcpu-2gb";
  Object.assign(config["doks-nginx:web"], { namespace: stack === "dev" ? "web" : stack }, changes.web);
  fs.writeFileSync(path.join(folder, `Pulumi.${stack}.yaml`), YAML.stringify({ config }));
  const subject = await deploy(stack, folder);
  // An import leaves some settings to the next run.
  await run("pulumi", "up", "--yes", "--skip-preview", `--stack=${stack}`, `--cwd=${folder}`);
  return subject;
}

/** dev with 30 replicas and 10 pools. */
export function deployLarge(): Promise<Subject> {
  const nodePools = Object.fromEntries(Array.from({ length: 9 }, (_, index) => [`pool-${index}`, { nodeCount: 1 }]));
  return deployBeside("large", process.cwd(), { cluster: { nodePools }, web: { replicas: 30 } });
}

/** dev, with that version's code. */
export function deployVersion(version: string): Promise<Subject> {
  return deployBeside(`version-${version}`, unpackVersion(version, path.join(os.tmpdir(), version)), {});
}
