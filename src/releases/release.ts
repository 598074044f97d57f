// A release is a folder under the hash of its manifest. Only names and bytes count, so every checkout gives the same id.
import { isAscii, isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { checkCompressed, checkStart } from "./check-files";
import { chunksOf, SEPARATOR, type Folder, type FolderFile } from "./folder";

export interface Release {
  readonly id: string;
  readonly folder: Folder;
  readonly files: readonly HashedFile[];
  /** Of each page, by its path. */
  readonly charsets: Readonly<Record<string, string>>;
}

export interface HashedFile extends FolderFile {
  readonly hash: string;
}

/** So that the program's look-ups go on meanwhile. */
const BYTES_BETWEEN_PAUSES = 4_000_000;

/** A path as the pod's lists have it. */
export const listedPath = ({ path }: FolderFile): string => `./${path.replaceAll("\n", SEPARATOR)}`;

/** In the form that stage.sh reads. */
export function manifestOf(files: readonly HashedFile[]): Buffer {
  const lines = files.map((file) => Buffer.from(`${file.hash} ${file.size} ${listedPath(file)}`).toString("latin1"));
  return Buffer.from(`${lines.sort().join("\n")}\n`, "latin1");
}

/** A published file's mtime, in seconds. common.sh says why it comes from the hash. */
export const mtimeOf = ({ hash }: HashedFile): number => Math.floor(parseInt(hash.slice(0, 8), 16) / 4);

/** What a page says of itself. Many a UTF-8 page has kept the line of an older one, so that counts only if its bytes agree. */
function charsetOf(start: Buffer): string | undefined {
  const named = /<meta[^>]+charset\s*=\s*["']?([\w-]{1,40})/i
    .exec(start.toString("latin1", 0, 1024))?.[1]
    .toLowerCase();
  if (!named || named.startsWith("utf")) return "utf-8";
  if (named.startsWith("iso-2022")) return named;
  // Either would do for it, so it must not change the settings.
  if (isAscii(start)) return undefined;
  return isUtf8(start) ? "utf-8" : named;
}

export async function releaseOf(folder: Folder | undefined): Promise<Release | undefined> {
  if (!folder) return undefined;
  const files: HashedFile[] = [];
  const buffer = Buffer.allocUnsafe(1024 * 1024);
  const charsets: Record<string, string> = {};
  let sincePause = 0;
  for (const file of folder.files) {
    const hash = createHash("sha256");
    for (const bytes of chunksOf(folder, file, buffer)) {
      checkStart(file, bytes);
      const charset = /\.html?$/i.test(file.path) && charsetOf(bytes);
      if (charset) charsets[file.path] ??= charset;
      hash.update(bytes);
    }
    files.push({ ...file, hash: hash.digest("hex") });
    sincePause += file.size;
    if (sincePause < BYTES_BETWEEN_PAUSES) continue;
    sincePause = 0;
    await setImmediate();
  }
  await checkCompressed(folder);
  return { id: createHash("sha256").update(manifestOf(files)).digest("hex").slice(0, 12), folder, files, charsets };
}
