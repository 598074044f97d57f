// `npm run bench [previews] [serving] [visits] [releases] [inodes]`: ratios within one run. docs/performance.md has the method.
import os from "node:os";
import { onPath } from "../sandbox/prerequisites";
import { writeFiles } from "../scenarios/world";
import { VERSIONS } from "../versions";
import { interleave, ratio, run } from "./measure";
import {
  comparePreviews,
  deployBeside,
  deployLarge,
  deployMinimalProgram,
  deployVersion,
  type Subject,
} from "./previews";
import { compareRequests, compareRules } from "./requests";
import { compareReleases, countInodes, countLostVisits, serveApp } from "./sites";

const EVERYTHING = { content: "everything", loadBalancer: { hostname: "www.example.com" }, backups: true };

async function previews(first: Subject[]): Promise<void> {
  const subjects = [...first];
  writeFiles("everything", { "index.html": "home" });
  subjects.push(await deployBeside("everything", process.cwd(), { web: EVERYTHING }));
  for (const version of VERSIONS) subjects.push(await deployVersion(version));
  // A single preview's time varies by more than the difference between the programs, so this takes many rounds.
  const [minimal, ours, everything, ...released] = await comparePreviews(subjects, 21);
  ratio("Preview time, dev to a minimal program", ours.seconds, minimal.seconds, "s", { most: 1.2 });
  ratio("Peak memory, dev to a minimal program", ours.megabytes, minimal.megabytes, "MB", { most: 1.25 });
  ratio("Preview time, with a site, HTTPS and backups to a minimal program", everything.seconds, minimal.seconds, "s");
  for (const [index, version] of VERSIONS.entries()) {
    ratio(`Preview time, dev to that of version ${version}`, ours.seconds, released[index].seconds, "s", { most: 1.1 });
  }

  const commands = [
    ["npm", "run", "status", "--", "everything"],
    ["pulumi", "preview", "--expect-no-changes", "--stack=everything"],
  ];
  const [status, preview] = await interleave(commands, async ([program, ...args]) => {
    const started = performance.now();
    await run(program, ...args);
    return (performance.now() - started) / 1000;
  });
  ratio("Time of status, to a no-change preview of the same stack", status, preview, "s", { most: 1 });

  await run("cloud", "calls");
  await run("pulumi", "preview", "--stack=dev");
  const calls: string[] = JSON.parse(await run("cloud", "calls"));
  const lifetimes = calls
    .filter((call) => call.includes("/credentials"))
    .map((call) => Number(call.split("expiry_seconds=")[1]) || Infinity);
  const isMet = calls.length <= 4 && lifetimes.every((seconds) => seconds <= 3600);
  console.log(
    `API calls in a preview: ${calls.length}, tokens of ${lifetimes.join(", ")} s; goal 4 and 3600 s: ${isMet ? "met" : "MISSED"}`,
  );

  const [small, large] = await comparePreviews([subjects[1], await deployLarge()]);
  ratio("Preview time, 30 replicas and 10 pools to dev", large.seconds, small.seconds, "s", { most: 1.5 });
  // Thirty idle pods would slow all that follows.
  await run(
    "kubectl",
    "delete",
    "namespace/large",
    "namespace/everything",
    ...VERSIONS.map((one) => `namespace/version-${one}`),
  );
}

async function serving(): Promise<void> {
  const [without, withRules, atLimits] = await compareRules();
  ratio("Requests a second, with 2,000 rules and 100 patterns to none", withRules, without, "/s", { least: 0.89 });
  ratio("Requests a second, with 10,000 rules and 1,000 patterns to none", atLimits, without, "/s");
  await serveApp();
  const [served, stock] = await compareRequests();
  ratio("Requests a second, ours to stock", served, stock, "/s", { least: 0.95 });
}

const PARTS = { previews, serving, visits: countLostVisits, releases: compareReleases, inodes: countInodes };

async function main(wanted: string[]): Promise<void> {
  if (!onPath("wrk")) throw new Error("wrk is not on PATH: apt-get install wrk");
  if (!wanted.every((name) => name in PARTS)) throw new Error(`The parts are: ${Object.keys(PARTS).join(", ")}`);
  console.log(
    `${os.availableParallelism()} cores of ${os.cpus()[0].model}, Node ${process.version}, Pulumi ${await run("pulumi", "version")}`,
  );
  const parts = Object.entries(PARTS).filter(([name]) => wanted.length === 0 || wanted.includes(name));
  // The first makes the sandbox's one cluster.
  const first = [await deployMinimalProgram(), await deployBeside("dev", process.cwd(), {})];
  for (const [, measure] of parts) await measure(first);
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
