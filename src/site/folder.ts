// Reads the folder form of `web.content`. Only names and bytes count, so every checkout gives the same result.
import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import * as path from "node:path";
import { error, show, warning, type Finding } from "../runtime/findings";
import { isMap, messageOf } from "../runtime/values";

/** By path, with forward slashes. */
export type SiteFiles = ReadonlyMap<string, Buffer>;

/** The folders that `web.content` may be relative to. They are the same unless `main` is in a folder of its own. */
export interface Bases {
  readonly program: string;
  readonly project: string;
}

const KEY = "web.content";
/** The files travel in one ConfigMap, which holds 1 MiB. */
const LIMIT = { bytes: 1_000_000, entries: 1000 };
const WAY_OUT = "Put the site in a container image, and set web.content to { image, path }.";
const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "is a link to nothing. Remove it, or put back what it points at",
  ENOTDIR: "is a link to nothing. Remove it, or put back what it points at",
  ELOOP: "is a link that leads back to itself. Remove it",
  EACCES: "may not be read. Change its permissions",
};

const isHidden = (name: string): boolean => name.startsWith(".") && name !== ".well-known";
const partsFrom = (folder: string, to: string): string[] => path.relative(folder, to).split(path.sep);
const contains = (folder: string, inner: string): boolean =>
  partsFrom(folder, inner)[0] !== ".." && !path.isAbsolute(path.relative(folder, inner));

export function readSite(bases: Bases, folder: string): { files: SiteFiles; findings: Finding[] } {
  const findings: Finding[] = [];
  try {
    const [root, other] = findFolders(bases, folder);
    if (other) {
      const text = `${show(folder)} is both beside the program and beside Pulumi.yaml. The one beside the program is published.`;
      findings.push(warning("content-ambiguous", KEY, text));
    }
    checkPlace(bases, root);
    const files = readFiles(root);
    if (files.size === 0) {
      throw new Error("it holds no file, so the site would be wiped. Build the site first, or remove the key.");
    }
    if (!files.has("index.html")) {
      findings.push(warning("no-index-page", KEY, `${show(folder)} has no index.html, so / may answer 403.`));
    }
    return { files, findings };
  } catch (failure) {
    const refused = error("content-refused", KEY, `cannot publish ${show(folder)}: ${messageOf(failure)}`);
    return { files: new Map(), findings: [refused] };
  }
}

function findFolders({ program, project }: Bases, folder: string): string[] {
  const found = [program, project]
    .map((base) => path.resolve(base, folder))
    .filter((candidate) => fs.existsSync(candidate) && fs.statSync(candidate).isDirectory())
    .map((candidate) => fs.realpathSync(candidate));
  if (found.length === 0) throw new Error("the project has no such folder. Check the path, or build the site first.");
  return [...new Set(found)];
}

/** A folder that holds the program or the stack files would publish them. */
function checkPlace({ program, project }: Bases, root: string): void {
  const bases = [program, project].map((base) => fs.realpathSync(base));
  if (!bases.some((base) => contains(base, root)) || bases.some((base) => contains(root, base))) {
    throw new Error("it must be a folder inside the project. Move the site to one, such as site/.");
  }
}

function readFiles(root: string): SiteFiles {
  const files = new Map<string, Buffer>();
  const seen = { bytes: 0, entries: 0 };

  function readFolder(folder: string, prefix: string): void {
    for (const entry of visibleNames(folder, prefix)) {
      const name = prefix + entry;
      if (name === "lost+found") throw new Error("lost+found belongs to the volume's file system. Rename it.");
      if (++seen.entries > LIMIT.entries) {
        throw new Error(`it is over the limit of ${LIMIT.entries} files and folders. ${WAY_OUT}`);
      }
      const real = naming(name, () => fs.realpathSync(path.join(folder, entry)));
      if (!contains(root, real) || partsFrom(root, real).some(isHidden)) {
        throw new Error(`the link ${show(name)} leads out of the folder, or to a dot file. Copy in what it points at.`);
      }
      const stats = fs.statSync(real);
      if (stats.isDirectory()) {
        if (contains(real, folder)) {
          throw new Error(`the link ${show(name)} leads to a folder above itself. Remove it.`);
        }
        readFolder(real, `${name}/`);
        continue;
      }
      if (!stats.isFile()) throw new Error(`${show(name)} is not a plain file. Remove it.`);
      seen.bytes += stats.size;
      if (seen.bytes > LIMIT.bytes) {
        throw new Error(`it is over the limit of ${LIMIT.bytes.toLocaleString("en")} bytes. ${WAY_OUT}`);
      }
      files.set(
        name,
        naming(name, () => fs.readFileSync(real)),
      );
    }
  }

  readFolder(root, "");
  return files;
}

function visibleNames(folder: string, prefix: string): string[] {
  const all = naming(prefix || ".", () => fs.readdirSync(folder, { encoding: "buffer" }));
  const visible = all.filter((name) => !isHidden(name.toString()));
  const garbled = visible.find((name) => !isUtf8(name));
  if (garbled) throw new Error(`the name ${show(prefix + garbled.toString())} is not UTF-8. Rename it.`);
  return visible.map((name) => name.toString()).sort();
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
