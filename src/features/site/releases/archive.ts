// Streams files of a release as a gzipped tar archive, so that a large site needs no more memory or temporary file.
import { createHash } from "node:crypto";
import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import type * as tarModule from "tar" with { "resolution-mode": "import" };
import { chunksOf, folderHasChanged, type Folder } from "../folder/read";
import { mtimeOf, type HashedFile } from "./release";

const BLOCK = 512;
const BATCH_BYTES = 256 * 1024;

export async function archiveOf(folder: Folder, files: Iterable<HashedFile>): Promise<AsyncIterable<Buffer>> {
  // The tar module is loaded lazily, because most runs upload nothing.
  const tar = await import("tar");
  const entries = Readable.from(inBatches(entriesOf(tar, folder, files)), { highWaterMark: 2 });
  // The fastest gzip level still shrinks text to about a third. An error reaches the reader of the returned stream.
  return pipeline(entries, createGzip({ level: 1, chunkSize: BATCH_BYTES }), () => undefined);
}

function* entriesOf(tar: typeof tarModule, folder: Folder, files: Iterable<HashedFile>): Iterable<Buffer> {
  const buffer = Buffer.allocUnsafe(BATCH_BYTES);
  for (const file of files) {
    const { size } = file;
    const path = `./${file.path}`;
    const header = Buffer.alloc(BLOCK);
    const mtime = new Date(mtimeOf(file) * 1000);
    const needsPax = new tar.Header({ path, size, mtime, mode: 0o644, type: "File" }).encode(header);
    if (needsPax) yield new tar.Pax({ path }).encode();
    yield header;

    const hash = createHash("sha256");
    for (const chunk of chunksOf(folder, file, buffer)) {
      hash.update(chunk);
      yield chunk;
    }
    if (hash.digest("hex") !== file.hash) throw folderHasChanged(file.path);
    yield Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  }
  yield Buffer.alloc(2 * BLOCK);
}

/** Joins small buffers into batches of one size, since each write to zlib costs a round trip to the thread pool. */
function* inBatches(pieces: Iterable<Buffer>): Iterable<Buffer> {
  let batch = Buffer.allocUnsafe(BATCH_BYTES);
  let filled = 0;
  for (const piece of pieces) {
    for (let taken = 0; taken < piece.length;) {
      const count = piece.copy(batch, filled, taken);
      taken += count;
      filled += count;
      if (filled < BATCH_BYTES) continue;
      yield batch;
      batch = Buffer.allocUnsafe(BATCH_BYTES);
      filled = 0;
    }
  }
  yield batch.subarray(0, filled);
}
