// `npm run bench`: what the program costs, as ratios within one run. docs/performance.md has the method.
import os from "node:os";
import { RELEASES } from "../releases";
import { onPath } from "../sandbox/prerequisites";
import { ratio, run } from "./measure";
import { comparePreviews, deploy, deployEmptyProgram, deployLarge, deployRelease } from "./previews";
import { compareRequests } from "./requests";

async function main(): Promise<void> {
  if (!onPath("wrk")) throw new Error("wrk is not on PATH: apt-get install wrk");
  console.log(
    `${os.availableParallelism()} cores of ${os.cpus()[0].model}, Node ${process.version}, Pulumi ${await run("pulumi", "version")}`,
  );

  const dev = await deploy("dev");
  const [ours, empty, emptyUnchecked] = await comparePreviews([
    dev,
    await deployEmptyProgram("empty", {}),
    await deployEmptyProgram("empty-unchecked", { noCheck: true }),
  ]);
  ratio("Preview time, dev to empty", ours.seconds, empty.seconds, "s", { most: 1.15 });
  ratio("Peak memory, dev to empty", ours.megabytes, empty.megabytes, "MB", { most: 1.25 });
  ratio("Preview time, dev to empty with no type check", ours.seconds, emptyUnchecked.seconds, "s");
  ratio("Peak memory, dev to empty with no type check", ours.megabytes, emptyUnchecked.megabytes, "MB");

  for (const release of RELEASES) {
    const [today, released] = await comparePreviews([dev, await deployRelease(release)]);
    ratio(`Preview time, dev to that of release ${release}`, today.seconds, released.seconds, "s", { most: 1.1 });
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

  const [served, stock] = await compareRequests();
  ratio("Requests a second, ours to stock", served, stock, "/s", { least: 1 });

  const [large, small] = await comparePreviews([await deployLarge(), dev]);
  ratio("Preview time, 30 replicas and 10 pools to dev", large.seconds, small.seconds, "s", { most: 1.5 });
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
