import * as fs from "node:fs";
import * as path from "node:path";

/** Matches a whole-line comment in a shell script or in nginx's configuration. It does not match a shebang. */
const COMMENT_LINE = /^ *#( .*)?\n/gm;

/**
 * Reads a file that this package sends to the cluster. The text is stored in the state, and a change to it can roll the
 * pods. The result therefore has LF line endings, and no line that starts with "# ", not even in a here-document.
 */
export function readShippedFile(folder: string, name: string): string {
  const text = fs.readFileSync(path.join(folder, name), "utf8").replaceAll("\r\n", "\n");
  return /\.(sh|conf)$/.test(name) ? text.replace(COMMENT_LINE, "") : text;
}

export const readShippedFiles = (folder: string, names: readonly string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, readShippedFile(folder, name)]));
