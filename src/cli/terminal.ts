// How a command talks to the person who runs it.
import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { EXIT, Stop } from "./exit";

const SECONDS_BETWEEN_NOTES = 20;

/** The command line as this person would type it: an npm script in a checkout, and otherwise npx. */
export function commandLine(command: string, ...args: (string | number)[]): string {
  const isScript = process.env.npm_command?.startsWith("run") && __filename.endsWith(".ts");
  return `${isScript ? `npm run ${command} --` : `npx doks-nginx ${command}`} ${args.join(" ")}`;
}

/** Shows the plan, and returns only if it may go ahead. */
export async function confirm(plan: string[], { yes = false }, ifNot = "Nothing has changed."): Promise<void> {
  console.log(`${plan.join("\n")}\n`);
  if (yes) return;
  if (!process.stdin.isTTY) {
    throw new Stop(EXIT.usage, "There is no terminal to ask in, so nothing has changed. Add --yes to go ahead.");
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close it with no answer.
  const closed = new Promise<string>((resolve) => terminal.on("close", () => resolve("")));
  const answer = await Promise.race([terminal.question("Go ahead? (yes/no) ").catch(() => ""), closed]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Stop(EXIT.declined, ifNot);
}

/** `whyNotYet` gives what is still missing, or undefined once the wait is over. A long wait shows that as it goes. */
export async function waitUntil(seconds: number, whyNotYet: () => Promise<string | undefined>): Promise<void> {
  const started = Date.now();
  let lastNote = started;
  for (let poll = 1; ; poll++) {
    const reason = await whyNotYet();
    if (reason === undefined) return;
    if (Date.now() - started > seconds * 1000) throw new Error(`Gave up after ${seconds} s: ${reason}.`);
    if (Date.now() - lastNote > SECONDS_BETWEEN_NOTES * 1000) {
      console.log(`  Still waiting: ${reason}.`);
      lastNote = Date.now();
    }
    await sleep(Math.min(poll * 250, 3000));
  }
}

export function ageOf(time: Date): string {
  const minutes = Math.max(Math.floor((Date.now() - time.getTime()) / 60_000), 0);
  if (minutes < 120) return count(minutes, "minute");
  return minutes < 48 * 60 ? count(Math.floor(minutes / 60), "hour") : count(Math.floor(minutes / 60 / 24), "day");
}

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

export const inUtc = (time: Date): string => `${time.toISOString().slice(0, 16).replace("T", " ")} UTC`;
