// Checks that a site fits on a volume in the middle of a release, when it takes the most space.
import { error, type Finding } from "../../../common/findings";
import { formatMebibytes } from "../../../common/quantities";
import type { Folder, FolderFile } from "./read";

const BLOCK_BYTES = 4096;
/** ext4 provides this many usable bytes and inodes per gibibyte, after its journal, its tables and its reserve. */
const PER_GIBIBYTE = { bytes: 0.88 * 2 ** 30, inodes: 65_000 };

const onDisk = (files: readonly FolderFile[]): number =>
  files.reduce((sum, { size }) => sum + Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES, 0);

export function* checkRoom(folder: Folder, mebibytes: number, storageClass: string): Iterable<Finding> {
  const { files, folders } = folder;
  const mayLinger = files.filter(({ path }) => !path.endsWith(".html"));
  // Each directory takes a block twice: in the release's copy under .doks-nginx, and in the site's root.
  const unpackedBytes = onDisk(files) + 2 * folders * BLOCK_BYTES;
  // The volume must hold the old site, the new site, its archive, and the removed assets that are still served.
  const forBytes = Math.ceil((3 * unpackedBytes + onDisk(mayLinger)) / PER_GIBIBYTE.bytes);
  const inodes = 2 * files.length + mayLinger.length + 4 * folders;
  // XFS allocates inodes as it needs them.
  const forInodes = storageClass.includes("xfs") ? 1 : Math.ceil(inodes / PER_GIBIBYTE.inodes);
  const needed = Math.max(forBytes, forInodes) * 1024;
  if (needed <= mebibytes) return;
  const isForInodes = forInodes > forBytes;
  const what = isForInodes
    ? `${files.length.toLocaleString("en")} files, each with an inode,`
    : `${Math.round(folder.bytes / 1e6).toLocaleString("en")} MB`;
  const why = "During a release, a volume holds the old site, the new one and its archive.";
  const text = `${what} do not fit on ${formatMebibytes(mebibytes)}. ${why} Set web.storage to ${formatMebibytes(needed)} or more.`;
  yield error("content-does-not-fit", "web.content", text);
}
