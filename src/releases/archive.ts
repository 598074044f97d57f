// A release as a gzipped tar stream. It is made as it is sent, so no size of site needs more memory or a temporary file.
import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import type * as tarModule from "tar" with { "resolution-mode": "import" };
import { chunksOf, dateOf, type FolderFile } from "./folder";
import { batchesOfNames, startHash, type Release } from "./release";

type Tar = Pick<typeof tarModule, "Header" | "Pax">;

const BLOCK = 512;
const BATCH_BYTES = 256 * 1024;

/** `onProgress` hears how many of the site's bytes have been read. */
export async function archiveOf(release: Release, onProgress: (bytes: number) => void): Promise<AsyncIterable<Buffer>> {
  // Loaded only here, since most runs send nothing.
  const tar = await import("tar");
  const entries = Readable.from(inBatches(entriesOf(tar, release, onProgress), BATCH_BYTES), { highWaterMark: 2 });
  // The fastest level still shrinks text to about a third. A failure reaches whoever reads the result.
  return pipeline(entries, createGzip({ level: 1, chunkSize: BATCH_BYTES }), () => undefined);
}

function* entriesOf(tar: Tar, { id, folder }: Release, onProgress: (bytes: number) => void): Iterable<Buffer> {
  for (const [number, batch] of batchesOfNames(folder).entries()) {
    const names = Buffer.from(batch);
    yield* entry(tar, `names/${String(number).padStart(4, "0")}`, names.length, new Date(0), [names]);
  }

  const hash = startHash(folder);
  const buffer = Buffer.allocUnsafe(BATCH_BYTES);
  let bytes = 0;
  function* contentsOf(file: FolderFile): Iterable<Buffer> {
    for (const chunk of chunksOf(folder, file, buffer)) {
      hash.update(chunk);
      onProgress((bytes += chunk.length));
      yield chunk;
    }
  }

  for (const file of folder.files) {
    yield* entry(tar, `site/${file.path}`, file.size, dateOf(folder, file, buffer), contentsOf(file));
  }
  if (hash.digest("hex") !== id) throw new Error("the folder has changed since this run began");
  yield Buffer.alloc(2 * BLOCK);
}

function* entry(tar: Tar, path: string, size: number, mtime: Date, contents: Iterable<Buffer>): Iterable<Buffer> {
  const block = Buffer.alloc(BLOCK);
  const needsPax = new tar.Header({ path, size, mtime, mode: 0o644, type: "File" }).encode(block);
  if (needsPax) yield new tar.Pax({ path }).encode();
  yield block;
  yield* contents;
  yield Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
}

/** Copies the pieces into buffers of one size, since each write to zlib costs a trip to its thread. */
function* inBatches(pieces: Iterable<Buffer>, size: number): Iterable<Buffer> {
  let batch = Buffer.allocUnsafe(size);
  let filled = 0;
  for (const piece of pieces) {
    for (let taken = 0; taken < piece.length;) {
      const count = piece.copy(batch, filled, taken);
      taken += count;
      filled += count;
      if (filled < size) continue;
      yield batch;
      batch = Buffer.allocUnsafe(size);
      filled = 0;
    }
  }
  yield batch.subarray(0, filled);
}
