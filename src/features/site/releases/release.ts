// A release is a site's files and rules. Its id is the hash of its manifest, so every checkout gives the same id.
import { sha256 } from "../../../common/values";
import { SEPARATOR, type Folder, type FolderFile } from "../folder/read";
import { hasRules, sourceOf, type Rules } from "../rules-files/source";
import { bundleOf, type Bundle } from "./bundle";

export interface Release {
  readonly id: string;
  readonly files: readonly HashedFile[];
  readonly rules: Rules;
  readonly manifest: Buffer;
  readonly bundle: Bundle;
  /** The folder on disk. It is undefined for a converted release, whose files exist only on the pods. */
  readonly folder?: Folder;
}

export interface HashedFile extends FolderFile {
  readonly hash: string;
}

/** Returns a file's path as a manifest has it, with a leading ./ and no line break. */
const listedPath = ({ path }: FolderFile): string => `./${path.replaceAll("\n", SEPARATOR)}`;
export const pathIn = (listed: string): string => listed.slice(2).replaceAll(SEPARATOR, "\n");

/** Returns a published file's mtime in seconds: 30 bits of its hash, so that nginx's ETag is the same on every pod. */
export const mtimeOf = ({ hash }: Pick<HashedFile, "hash">): number => Math.floor(parseInt(hash.slice(0, 8), 16) / 4);

export function releaseOf(files: readonly HashedFile[], rules: Rules): Release {
  // The pods compare manifests in byte order. JavaScript sorts in that order only if the strings are Latin-1.
  const lines = files.map((file) => Buffer.from(`${file.hash} ${file.size} ${listedPath(file)}`).toString("latin1"));
  if (hasRules(rules)) lines.push(`rules ${sha256(sourceOf(rules), 32)}`);
  const manifest = Buffer.from(`${lines.sort().join("\n")}\n`, "latin1");
  return { id: sha256(manifest, 12), files, rules, manifest, bundle: bundleOf(rules) };
}

export function filesInManifest(text: string): HashedFile[] {
  return text.split("\n").flatMap((line) => {
    const [, hash, size, listed] = /^([0-9a-f]+) (\d+) (\.\/[^]*)$/.exec(line) ?? [];
    return listed ? { hash, size: Number(size), path: pathIn(listed) } : [];
  });
}
