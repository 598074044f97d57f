import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import execa from "execa";

export const ROUNDS = 7;
export const run = async (program: string, ...args: string[]) =>
  (await execa(program, args, { timeout: 600_000 })).stdout;
function median(values: number[]) {
  const [sorted, middle] = [values.toSorted((a, b) => a - b), (values.length - 1) / 2];
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export interface Cost {
  seconds: number;
  /** The peak of the process that runs the program. */
  megabytes: number;
}

export async function timePulumi(folder: string, ...args: string[]): Promise<Cost> {
  const [probe, peak] = ["probe.js", "peak"].map((name) => path.join(os.tmpdir(), name));
  const record = `require("fs").writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS))`;
  fs.writeFileSync(probe, `if (process.argv[1]?.includes("cmd/run")) process.on("exit", () => ${record});`);
  fs.rmSync(peak, { force: true });
  const started = performance.now();
  await execa("pulumi", args, { cwd: folder, env: { NODE_OPTIONS: `--require ${probe}` }, timeout: 900_000 });
  return { seconds: (performance.now() - started) / 1000, megabytes: Number(fs.readFileSync(peak, "utf8")) / 1024 };
}

/** Takes each subject in turn, round after round, so that a busy spell hits them all. The first round only warms up. */
export async function interleave<Subject, Sample>(
  subjects: Subject[],
  measure: (subject: Subject) => Promise<Sample>,
  rounds = ROUNDS,
) {
  const samples = subjects.map((): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, subject] of subjects.entries()) samples[index].push(await measure(subject));
  }
  return samples.map((taken) => taken.slice(1));
}

export function ratio(
  title: string,
  ours: number[],
  theirs: number[],
  unit: string,
  goal?: { most?: number; least?: number },
) {
  const value = median(ours) / median(theirs);
  const isMet = value <= (goal?.most ?? Infinity) && value >= (goal?.least ?? 0);
  const verdict = goal ? `; goal ${goal.most ?? goal.least}: ${isMet ? "met" : "MISSED"}` : "";
  const spread = (values: number[]) =>
    `${median(values).toFixed(1)} ${unit} [${Math.min(...values).toFixed(1)} to ${Math.max(...values).toFixed(1)}]`;
  console.log(`${title}: ${value.toFixed(value < 0.1 ? 3 : 2)} (${spread(ours)} against ${spread(theirs)})${verdict}`);
}
