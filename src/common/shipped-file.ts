import * as fs from "node:fs";
import * as path from "node:path";

/** A file that ships beside the code. Its text goes into the state, so it is the same from a checkout with CRLF. */
export function readShippedFile(folder: string, name: string): string {
  return fs.readFileSync(path.join(folder, name), "utf8").replaceAll("\r\n", "\n");
}

export const readShippedFiles = (folder: string, names: readonly string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, readShippedFile(folder, name)]));
