// Reads the folder form of `web.content`. Only names and bytes count, so every checkout gives the same result.
import * as fs from "node:fs";
import * as path from "node:path";
import { error, show, warning, type Finding } from "../findings";

/** By path, with forward slashes. */
export type SiteFiles = ReadonlyMap<string, Buffer>;

/** The files travel in one ConfigMap, which holds 1 MiB. */
const LIMIT = { bytes: 1_000_000, entries: 1000 };
const WAY_OUT = "Put the site in a container image, and set web.content to { image, path }.";

const isHidden = (name: string): boolean => name.startsWith(".") && name !== ".well-known";
const partsFrom = (folder: string, to: string): string[] => path.relative(folder, to).split(path.sep);
const isOutside = (folder: string, to: string): boolean =>
  partsFrom(folder, to)[0] === ".." || path.isAbsolute(path.relative(folder, to));

export function readSite(project: string, folder: string): { files: SiteFiles; findings: Finding[] } {
  const files = new Map<string, Buffer>();
  try {
    if (!fs.existsSync(path.resolve(project, folder))) {
      throw new Error("the project has no such folder. Check the path, or build the site first.");
    }
    const root = fs.realpathSync(path.resolve(project, folder));
    if (isOutside(fs.realpathSync(project), root) || root === fs.realpathSync(project)) {
      throw new Error("it must be a folder inside the project. Move the site to one, such as site/.");
    }
    for (const [name, file] of walk(root, root, "", { bytes: 0, entries: 0 })) files.set(name, fs.readFileSync(file));
    if (files.size === 0) {
      throw new Error("it holds no file, so the site would be wiped. Build the site first, or remove the key.");
    }
  } catch (failure) {
    const cause = failure instanceof Error ? failure.message : String(failure);
    return { files, findings: [error("web.content", `cannot publish ${show(folder)}: ${cause}`)] };
  }
  return {
    files,
    findings: files.has("index.html")
      ? []
      : [warning("web.content", `${show(folder)} has no index.html, so / may answer 403.`)],
  };
}

function* walk(root: string, folder: string, prefix: string, seen: typeof LIMIT): Iterable<[string, string]> {
  for (const entry of fs.readdirSync(folder).sort()) {
    if (isHidden(entry)) continue;
    const [name, real] = [prefix + entry, fs.realpathSync(path.join(folder, entry))];
    if (name === "lost+found") throw new Error("lost+found belongs to the volume's file system. Rename it.");
    if (isOutside(root, real) || partsFrom(root, real).some(isHidden)) {
      throw new Error(`the link ${show(name)} leads out of the folder, or to a dot file. Copy in what it points at.`);
    }
    const stats = fs.statSync(real);
    if (++seen.entries > LIMIT.entries) {
      throw new Error(`it is over the limit of ${LIMIT.entries} files and folders. ${WAY_OUT}`);
    }
    if (stats.isDirectory()) {
      if (!isOutside(real, folder)) {
        throw new Error(`the link ${show(name)} leads to a folder above itself. Remove it.`);
      }
      yield* walk(root, real, `${name}/`, seen);
    } else {
      if (!stats.isFile()) throw new Error(`${show(name)} is not a plain file. Remove it.`);
      if ((seen.bytes += stats.size) > LIMIT.bytes) {
        throw new Error(`it is over the limit of ${LIMIT.bytes.toLocaleString("en")} bytes. ${WAY_OUT}`);
      }
      yield [name, real];
    }
  }
}
