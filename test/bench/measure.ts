import execa from "execa";

export const ROUNDS = 7;
export const run = async (program: string, ...args: string[]) =>
  (await execa(program, args, { timeout: 600_000 })).stdout;
const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Takes each subject in turn, round after round, so that a busy spell hits them all. The first round only warms up. */
export async function interleave<Subject, Sample>(subjects: Subject[], measure: (subject: Subject) => Promise<Sample>) {
  const samples = subjects.map((): Sample[] => []);
  for (let round = 0; round <= ROUNDS; round++) {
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
  console.log(`${title}: ${value.toFixed(2)} (${spread(ours)} against ${spread(theirs)})${verdict}`);
}
