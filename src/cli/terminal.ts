import { createInterface } from "node:readline/promises";
import type { Terminal } from "../clients/terminal";
import { EXIT, Stop } from "./exit";

export function openTerminal({ yes = false } = {}): Terminal {
  return {
    log: console.log,
    warn: console.error,
    async confirm(plan, ifNot = "Nothing has changed.") {
      console.log(`${plan.join("\n")}\n`);
      if (!yes && !(await askToGoAhead())) throw new Stop(EXIT.declined, ifNot);
    },
  };
}

async function askToGoAhead(): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new Stop(EXIT.usage, "There is no terminal to ask in, so nothing has changed. Add --yes to go ahead.");
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close it with no answer.
  const closed = new Promise<string>((resolve) => terminal.on("close", () => resolve("")));
  const answer = await Promise.race([terminal.question("Go ahead? (yes/no) ").catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
