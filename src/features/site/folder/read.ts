// Lists the files in the folder of web.content. Only names and bytes count, so every checkout gives the same result.
import * as fs from "node:fs";
import * as path from "node:path";
import { difference, xorBy } from "lodash";
import { error, show, showSome, warning, type Finding } from "../../../common/findings";
import { isMap, messageOf } from "../../../common/values";
import { isRulesFile, refuseForeignAccessRule } from "./check-files";
import { isDotName, isUsual, referredTo } from "./dot-files";
import { repositoryOf } from "./git";

export interface Folder {
  readonly root: string;
  /** The files are in the same order on every operating system. */
  readonly files: readonly FolderFile[];
  readonly folders: number;
  readonly bytes: number;
  /** The dot files that are not published, except well-known ones such as .git. */
  readonly leftOut: readonly string[];
}

export interface FolderFile {
  /** The path relative to the site's root, with forward slashes. */
  readonly path: string;
  readonly size: number;
  /** The file's path on disk. It is set only if `path` is an added NFC spelling of a name with decomposed accents. */
  readonly source?: string;
}

/** The folders that web.content may be relative to. They differ only if Pulumi.yaml's `main` is in another folder. */
interface BaseFolders {
  readonly program: string;
  readonly project: string;
}

/** The pods' scripts write a newline in a file name as this character, so no file name may contain it. */
export const SEPARATOR = "\x1f";

const KEY = "web.content";
const LIMIT = { bytes: 2 * 2 ** 30, files: 100_000, folders: 100_000 };
const WAY_OUT = "Leave out what the site does not need, or put it in an image and set web.content to { image, path }.";
const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "is a link to nothing. Remove it, or put back what it points at",
  ENOTDIR: "is a link to nothing. Remove it, or put back what it points at",
  ELOOP: "is a link that leads back to itself. Remove it",
  EACCES: "may not be read. Change its permissions",
};

const overLimit = (limit: string): Error => new Error(`it is over the limit of ${limit}. ${WAY_OUT}`);
const isHidden = (name: string): boolean => isDotName(name) || isUsual(name) || isRulesFile(name);
const partsFrom = (folder: string, to: string): string[] => path.relative(folder, to).split(path.sep);
const contains = (folder: string, inner: string): boolean =>
  partsFrom(folder, inner)[0] !== ".." && !path.isAbsolute(path.relative(folder, inner));

export function readFolder(bases: BaseFolders, name: string): { folder?: Folder; findings: Finding[] } {
  const findings: Finding[] = [];
  try {
    const [root, other] = findFolders(bases, name);
    if (other) {
      const text = `${show(name)} is both beside the program and beside Pulumi.yaml. The one beside the program is published.`;
      findings.push(warning("content-ambiguous", KEY, text));
    }
    checkPlace(bases, root);
    const folder = listFiles(root);
    if (folder.files.length === 0) {
      throw new Error("it holds no file, so the site would be wiped. Build the site first, or remove the key.");
    }
    if (folder.leftOut.length > 0) {
      const text = `dot files stay private, so these are left out: ${showSome(folder.leftOut)}. To publish one, rename it.`;
      findings.push(warning("files-left-out", KEY, text));
    }
    const withBackslash = folder.files.find((file) => file.path.includes("\\"));
    if (withBackslash) {
      const text = `${show(withBackslash.path)} has a backslash in its name, which a browser turns into a slash. If a zip file from Windows has left it, unpack that with another tool.`;
      findings.push(warning("files-left-out", KEY, text));
    }
    return { folder, findings };
  } catch (failure) {
    return { findings: [error("content-refused", KEY, `cannot publish ${show(name)}: ${messageOf(failure)}`)] };
  }
}

function findFolders({ program, project }: BaseFolders, folder: string): string[] {
  const found = [program, project]
    .map((base) => path.resolve(base, folder))
    .filter((candidate) => fs.existsSync(candidate) && fs.statSync(candidate).isDirectory())
    .map((candidate) => fs.realpathSync(candidate));
  if (found.length > 0) return [...new Set(found)];
  if (folder.includes("\\")) throw new Error("the path has a backslash. Write a slash, which works on every system.");
  throw new Error("the project has no such folder. Check the path, or build the site first.");
}

/** Throws if the folder is outside the project, or would publish the program or the stack files. */
function checkPlace({ program, project }: BaseFolders, root: string): void {
  const bases = [program, project].map((base) => fs.realpathSync(base));
  const isInside = (base: string | undefined): boolean => base !== undefined && contains(base, root);
  if (!(bases.some(isInside) || isInside(repositoryOf(project))) || bases.some((base) => contains(root, base))) {
    const fix = "Move the site to one, such as site/.";
    throw new Error(`it must be a folder inside the project or its Git repository. ${fix}`);
  }
  if (root.split(path.sep).includes(".git")) throw new Error("it is Git's own folder. Name the site's folder.");
}

function listFiles(root: string): Folder {
  const files: FolderFile[] = [];
  const hidden: string[] = [];
  const total = { folders: 0, bytes: 0 };
  function add(file: FolderFile): void {
    files.push(file);
    total.bytes += file.size;
  }

  /** `above` has the real path of each folder from the root down to the folder to list. */
  function list(above: string[], prefix: string): void {
    const folder = above[above.length - 1];
    for (const entry of namesIn(folder, prefix)) {
      const name = prefix + entry;
      if (isDotName(entry)) {
        hidden.push(...filesAt(root, name));
        continue;
      }
      if (name === "lost+found") throw new Error("lost+found belongs to the volume's file system. Rename it.");
      if (entry.includes(SEPARATOR)) throw new Error(`the name ${show(name)} has a control character. Rename it.`);
      const { real, stats } = inspect(root, folder + path.sep + entry, name);
      if (stats.isFile()) {
        add({ path: name, size: stats.size });
      } else if (!stats.isDirectory()) {
        throw new Error(`${show(name)} is not a plain file. Remove it.`);
      } else if (above.includes(real)) {
        throw new Error(`the link ${show(name)} leads to a folder above itself. Remove it.`);
      } else {
        total.folders++;
        list([...above, real], `${name}/`);
      }
      if (total.bytes > LIMIT.bytes) throw overLimit("2 GB");
      if (files.length > LIMIT.files) throw overLimit("100,000 files");
      if (total.folders > LIMIT.folders) throw overLimit("100,000 folders");
    }
  }

  list([root], "");
  const visible = files.map((file) => file.path);
  const assets = referredTo(root, visible, hidden);
  for (const name of assets) add({ path: name, size: fs.statSync(path.join(root, name)).size });
  // macOS stores accents decomposed, but links mostly use the composed form (NFC). Such a file gets both names.
  const names = new Set(files.map((file) => file.path));
  for (const file of [...files]) {
    const composed = file.path.normalize("NFC");
    if (!names.has(composed)) add({ ...file, path: composed, source: file.path });
    names.add(composed);
  }
  return { root, files, ...total, leftOut: difference(hidden, assets) };
}

/** Returns the regular files at or below a dot name. It follows no symbolic link. */
function filesAt(root: string, name: string): string[] {
  const stats = fs.lstatSync(path.join(root, name));
  if (!stats.isDirectory()) return stats.isFile() && !name.includes(SEPARATOR) ? [name] : [];
  const entries = naming(name, () => fs.readdirSync(path.join(root, name))).sort();
  return entries
    .filter((entry) => !isUsual(entry) && entry !== "node_modules")
    .flatMap((entry) => filesAt(root, `${name}/${entry}`));
}

/** Returns a file's real path and stats. It follows a symbolic link only to a published part of the site. */
function inspect(root: string, file: string, name: string): { real: string; stats: fs.Stats } {
  const stats = naming(name, () => fs.lstatSync(file));
  if (!stats.isSymbolicLink()) return { real: file, stats };
  const real = naming(name, () => fs.realpathSync(file));
  if (!contains(root, real) || partsFrom(root, real).some(isHidden)) {
    throw new Error(`the link ${show(name)} leads out of the folder, or to a dot file. Copy in what it points at.`);
  }
  return { real, stats: fs.statSync(real) };
}

function namesIn(folder: string, prefix: string): string[] {
  const all = naming(prefix || ".", () => fs.readdirSync(folder));
  for (const name of all) refuseForeignAccessRule(name, folder + path.sep + name, prefix + name);
  const visible = all.filter((name) => !isUsual(name) && !isRulesFile(name));
  // Node.js decodes bytes that are not UTF-8 as U+FFFD, and then cannot open the file by that name.
  const garbled = visible.find((name) => name.includes("\uFFFD") && !fs.existsSync(path.join(folder, name)));
  if (garbled) throw new Error(`the name ${show(prefix + garbled)} is not UTF-8. Rename it.`);
  return visible.sort();
}

/** Yields a file's bytes. Every chunk reuses the same buffer, so consume each chunk before reading the next. */
export function* chunksOf({ root }: Folder, file: FolderFile, chunk: Buffer): Iterable<Buffer> {
  const { path: name, size, source = name } = file;
  const descriptor = naming(name, () => fs.openSync(root + path.sep + source, "r"));
  try {
    for (let left = size; left > 0;) {
      const count = fs.readSync(descriptor, chunk, 0, Math.min(left, chunk.length), null);
      if (count === 0) throw folderHasChanged(name);
      left -= count;
      yield chunk.subarray(0, count);
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

export class FolderHasChanged extends Error {}
export const folderHasChanged = (name: string): Error =>
  new FolderHasChanged(`The folder has changed since this run began, at ${show(name)}. Let the build finish first.`);

/** Throws if the names or sizes of the files have changed since the folder was read, as when a build still runs. */
export function checkUnchanged({ root, files }: Folder): void {
  const now = listFiles(root).files;
  const isSame = ({ path, size }: FolderFile, at: number): boolean => path === now[at].path && size === now[at].size;
  if (now.length === files.length && files.every(isSame)) return;
  const [other] = xorBy(files, now, ({ path, size }) => `${size} ${path}`);
  throw folderHasChanged(other.path);
}

/** Turns the file system's error into one that names the file and the cause. */
function naming<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (failure) {
    const code = isMap(failure) ? String(failure.code) : "";
    throw new Error(`${show(name)} ${CAUSES[code] ?? `cannot be read (${code})`}.`);
  }
}
