import fs from "node:fs";
import { pick } from "lodash";

/** The code blocks of docs/library.md that start with a comment with one of these file names. */
export function shownInManual(project: string, ...names: string[]): Record<string, string> {
  const blocks = fs.readFileSync("docs/library.md", "utf8").matchAll(/```\w+\n((?:\/\/|#) (\S+)\n[^`]+)```/g);
  return pick(Object.fromEntries([...blocks].map(([, text, file]) => [file, text.replace("my-site", project)])), names);
}
