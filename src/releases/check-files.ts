// Files whose bytes are not what visitors are meant to get. stage-image.sh has the same checks.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { show } from "../common/findings";
import type { Folder, FolderFile } from "./folder";

const LARGEST_BYTES = 16 * 1024;
const IF_MEANT = "To publish this very text, make the file's first line empty.";

export function checkStart({ path: name, size }: FolderFile, bytes: Buffer): void {
  if (size > LARGEST_BYTES) return;
  const start = bytes.toString("latin1", 0, 60);
  if (/^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\n/.test(start)) {
    throw new Error(`${show(name)} is a Git LFS pointer, and not the file itself. Run \`git lfs pull\`. ${IF_MEANT}`);
  }
  // A file that is named like a key may have a certificate above it.
  const text = /\.(pem|key)$/i.test(name) && !/^\r?\n/.test(start) ? bytes.toString("latin1") : start.split("\n")[0];
  if (/^-----BEGIN .*PRIVATE KEY/m.test(text)) {
    throw new Error(`${show(name)} is a private key. Move it out of the folder. ${IF_MEANT}`);
  }
}

/** nginx gives a browser page.html.gz in place of page.html, whatever is in it. */
export async function checkCompressed({ root, files }: Folder): Promise<void> {
  const names = new Set(files.filter(({ source }) => !source).map(({ path }) => path));
  const hashOf = async (name: string, ...filters: NodeJS.ReadWriteStream[]): Promise<string> => {
    const hash = createHash("sha256");
    await pipeline([fs.createReadStream(path.join(root, name)), ...filters, hash]);
    return hash.digest("hex");
  };
  for (const name of names) {
    if (!names.has(`${name}.gz`)) continue;
    const [plain, unpacked] = await Promise.all([hashOf(name), hashOf(`${name}.gz`, createGunzip()).catch(() => "")]);
    if (plain !== unpacked) {
      const fix = "Compress it again, or delete or rename the .gz file.";
      throw new Error(`${show(`${name}.gz`)} does not hold ${show(name)}, and browsers would get it instead. ${fix}`);
    }
  }
}
