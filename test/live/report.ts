// Everything that the script prints or writes into its report passes through this file, which removes the secrets.
import fs from "node:fs";
import os from "node:os";
import { stripVTControlCharacters } from "node:util";
import { escapeRegExp } from "lodash";
import { describeResource, type Ledger } from "./ledger";

export type Verdict = "passed" | "failed" | "skipped" | "stopped";

/** These patterns catch the secrets that the script never sees, such as a token that a provider has fetched. */
const PATTERNS: [RegExp, string][] = [
  [/\bdo[a-z]_v\d+_\w+/g, "[redacted]"],
  [/\b(Bearer\s+)[\w.~+/=-]{8,}/gi, "$1[redacted]"],
  [/\b((?:token|password|passphrase|client-key-data|clientKey)\\*"?\s*[:=]\s*\\*"?)[\w.~+/=-]{16,}/gi, "$1[redacted]"],
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*-----|$)/g, "[redacted]"],
  [/(?<=:\/\/)[^\s/]+(?=@)/g, "[redacted]"],
];
const LONGEST_LOG = 20_000;

export class Report {
  private readonly secrets = new Set<string>();
  private readonly lines: string[] = [];
  private readonly logs: string[] = [];
  private target?: { file: string; ledger: Ledger };

  constructor(private readonly print: (text: string) => void) {}

  hide(secret: string | undefined): void {
    if (secret) this.secrets.add(secret).add(Buffer.from(secret).toString("base64").replace(/=+$/, ""));
  }

  redact(text: string): string {
    let safe = stripVTControlCharacters(text);
    for (const secret of this.secrets) safe = safe.replaceAll(secret, "[redacted]");
    for (const [pattern, replacement] of PATTERNS) safe = safe.replace(pattern, replacement);
    return safe;
  }

  /** From now on the file is written after each change, so that a killed run leaves a report too. */
  writeTo(file: string, ledger: Ledger): void {
    this.target = { file, ledger };
    fs.writeFileSync(file, "");
  }

  /** The text goes to the terminal only. */
  say(text: string): void {
    this.print(this.redact(text));
  }

  /** The text goes to the terminal and to the report's summary. */
  line(text: string): void {
    this.say(text);
    this.lines.push(text);
    this.save();
  }

  step(verdict: Verdict, name: string, seconds: number, detail: string): void {
    const [first] = detail.split("\n");
    this.line(`${verdict.padEnd(7)} ${name.padEnd(14)} ${String(Math.round(seconds)).padStart(4)} s  ${first}`);
    if (first !== detail) this.log(name, detail);
  }

  /** The text goes to the report only. It is redacted before it is shortened, so that no half of a secret stays. */
  log(title: string, text: string): void {
    const safe = this.redact(text).trim();
    this.logs.push(`### ${title}\n\n${fenced(safe.length > LONGEST_LOG ? `[...]${safe.slice(-LONGEST_LOG)}` : safe)}`);
    this.save();
  }

  private save(): void {
    if (!this.target) return;
    const { file, ledger } = this.target;
    const parts = [
      `# The doks-nginx run ${ledger.header.name}`,
      `It ran on Node.js ${process.version}, on ${process.platform} ${process.arch}.`,
      fenced(this.lines.join("\n")),
      "## What it created",
      fenced(ledger.resources.map(describeResource).join("\n")),
      "## Log",
      ...this.logs,
    ];
    const home = new RegExp(`${escapeRegExp(os.homedir())}(?=/)`, "g");
    try {
      fs.writeFileSync(file, `${this.redact(parts.join("\n\n")).replace(home, "~")}\n`);
    } catch {
      // A full disk must not stop the clean-up.
      this.target = undefined;
      this.say(`The report ${file} could not be written, and is incomplete.`);
    }
  }
}

const fenced = (text: string) => `\`\`\`\`text\n${text}\n\`\`\`\``;
