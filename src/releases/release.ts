// A release is a folder under the hash of its names and bytes. Every checkout gives the same id, with no archive made.
import { createHash, type Hash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { chunk } from "lodash";
import { refusal } from "../clients/pulumi/diagnostics";
import { error } from "../common/findings";
import { messageOf } from "../common/values";
import { checkCompressed, checkStart } from "./check-files";
import { chunksOf, SEPARATOR, type Folder } from "./folder";

export interface Release {
  readonly id: string;
  readonly folder: Folder;
}

/** So that the program's look-ups go on meanwhile. */
const BYTES_BETWEEN_PAUSES = 4_000_000;

/** As many as fit on any command line. */
const NAMES_PER_BATCH = 250;

/** The files' names, in batches for the pod's shell to split. It has no xargs to rely on: busybox 1.35's garbles long lists. */
export function batchesOfNames({ files }: Folder): string[] {
  return chunk(files, NAMES_PER_BATCH).map((batch) => batch.map(({ path }) => `./${path}${SEPARATOR}`).join(""));
}

/** The id is the SHA-256 of the names, the sizes, and then the contents. stage-archive.sh computes the same in the pod. */
export function startHash(folder: Folder): Hash {
  const hash = createHash("sha256");
  for (const batch of batchesOfNames(folder)) hash.update(batch);
  for (const { size } of folder.files) hash.update(`${size}\n`);
  return hash;
}

export async function releaseOf(folder: Folder | undefined): Promise<Release | undefined> {
  if (!folder) return undefined;
  const hash = startHash(folder);
  const buffer = Buffer.allocUnsafe(1024 * 1024);
  let sincePause = 0;
  try {
    for (const file of folder.files) {
      for (const bytes of chunksOf(folder, file, buffer)) {
        checkStart(file, bytes);
        hash.update(bytes);
      }
      sincePause += file.size;
      if (sincePause < BYTES_BETWEEN_PAUSES) continue;
      sincePause = 0;
      await setImmediate();
    }
    await checkCompressed(folder);
  } catch (failure) {
    throw refusal(error("content-refused", "web.content", messageOf(failure)));
  }
  return { id: hash.digest("hex"), folder };
}
