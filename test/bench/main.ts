// `npm run bench [previews] [serving] [publishing]`: ratios within one run. docs/performance.md has the method.
import os from "node:os";
import { RELEASES } from "../releases";
import { onPath } from "../sandbox/prerequisites";
import { ratio, run } from "./measure";
import { comparePreviews, deploy, deployEmptyProgram, deployLarge, deployRelease, type Subject } from "./previews";
import { compareRequests } from "./requests";
import { comparePublishing, countLostVisits } from "./sites";

async function previews(dev: Subject): Promise<void> {
  const others = [await deployEmptyProgram("empty", {}), await deployLarge()];
  for (const release of RELEASES) others.push(await deployRelease(release));
  const [ours, empty, large, ...released] = await comparePreviews([dev, ...others]);
  ratio("Preview time, dev to empty", ours.seconds, empty.seconds, "s", { most: 1.15 });
  ratio("Peak memory, dev to empty", ours.megabytes, empty.megabytes, "MB", { most: 1.25 });
  ratio("Preview time, 30 replicas and 10 pools to dev", large.seconds, ours.seconds, "s", { most: 1.5 });
  for (const [index, release] of RELEASES.entries()) {
    ratio(`Preview time, dev to that of release ${release}`, ours.seconds, released[index].seconds, "s", { most: 1.1 });
  }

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
  // Thirty idle pods would slow all that follows.
  await run("kubectl", "delete", "namespace/large");
}

async function serving(): Promise<void> {
  await countLostVisits();
  const [served, stock] = await compareRequests();
  ratio("Requests a second, ours to stock", served, stock, "/s", { least: 0.95 });
}

const PARTS = { previews, serving, publishing: comparePublishing };

async function main(wanted: string[]): Promise<void> {
  if (!onPath("wrk")) throw new Error("wrk is not on PATH: apt-get install wrk");
  if (!wanted.every((name) => name in PARTS)) throw new Error(`The parts are: ${Object.keys(PARTS).join(", ")}`);
  console.log(
    `${os.availableParallelism()} cores of ${os.cpus()[0].model}, Node ${process.version}, Pulumi ${await run("pulumi", "version")}`,
  );
  const dev = await deploy("dev");
  for (const [name, measure] of Object.entries(PARTS)) {
    if (wanted.length === 0 || wanted.includes(name)) await measure(dev);
  }
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
