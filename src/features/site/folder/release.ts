// Makes a folder into a release: hashes its files, reads _redirects and _headers, and omits the files that rules hide.
import { isAscii, isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import * as path from "node:path";
import { setImmediate } from "node:timers/promises";
import { partition } from "lodash";
import { error, showSome, warning, type Finding } from "../../../common/findings";
import { mebibytes } from "../../../common/quantities";
import { listingOf } from "../releases/compare";
import { releaseOf, type HashedFile, type Release } from "../releases/release";
import type { Listing } from "../releases/volume";
import { checkRules } from "../rules-files/check";
import { readRules } from "../rules-files/rules";
import { packed, sourceOf, type Rules } from "../rules-files/source";
import { checkNetlifyToml } from "../rules-files/toml";
import { visitorOf, type Routing } from "../rules-files/visit";
import { NETLIFY_TOML, openedByOtherRules, withheldAmong } from "../rules-files/withhold";
import { checkCompressed, checkStart } from "./check-files";
import { chunksOf, type Folder } from "./read";

export interface FolderRelease extends Release {
  readonly folder: Folder;
  /** These files of the folder are not published, usually because a forced rule in _redirects hides them. */
  readonly withheld: readonly HashedFile[];
  /** This maps each page's path to its encoding. */
  readonly charsets: Readonly<Record<string, string>>;
  readonly hasHomePage: boolean;
  readonly findings: readonly Finding[];
}

export interface ReleaseSettings extends Routing {
  readonly resources?: { readonly limits: { readonly memory: string } };
}

const KEY = "web.content";
/** Hashing yields to the event loop after this many bytes, so that the program's API requests can proceed. */
const BYTES_BETWEEN_PAUSES = 4_000_000;
/** The rules' packed source must fit in a ConfigMap of one mebibyte, and the compiled rules in the pod's memory. */
const MOST_RULES_BYTES = { source: 900_000, compiled: 12_000_000 };
/** nginx needs 10 kB for a rule's regex, and a release loads three copies: the old, the new, and `nginx -t`'s. */
const MEBIBYTES_PER_PATTERN = 3 * 0.01;

/** Returns a page's encoding. Many UTF-8 pages still declare a legacy charset, so the bytes are checked too. */
function charsetOf(start: Buffer): string | undefined {
  const head = start.toString("latin1", 0, 1024);
  const named = /<meta[^>]+charset\s*=\s*["']?([\w-]{1,40})/i.exec(head)?.[1].toLowerCase();
  if (!named || named.startsWith("utf")) return "utf-8";
  if (named.startsWith("iso-2022")) return named;
  // A pure ASCII page reads the same in every other encoding, so it needs no charset setting in nginx.
  if (isAscii(start)) return undefined;
  return isUtf8(start) ? "utf-8" : named;
}

async function hashFiles(folder: Folder): Promise<{ files: HashedFile[]; charsets: Record<string, string> }> {
  const files: HashedFile[] = [];
  const buffer = Buffer.allocUnsafe(1024 * 1024);
  const charsets: Record<string, string> = {};
  let sincePause = 0;
  for (const file of folder.files) {
    const hash = createHash("sha256");
    for (const bytes of chunksOf(folder, file, buffer)) {
      checkStart(file.path, file.size, bytes);
      const charset = /\.html?$/i.test(file.path) && charsetOf(bytes);
      if (charset) charsets[file.path] ??= charset;
      hash.update(bytes);
    }
    files.push({ path: file.path, size: file.size, source: file.source, hash: hash.digest("hex") });
    sincePause += file.size;
    if (sincePause < BYTES_BETWEEN_PAUSES) continue;
    sincePause = 0;
    await setImmediate();
  }
  await checkCompressed(folder.root, new Set(folder.files.filter(({ source }) => !source).map((file) => file.path)));
  return { files, charsets };
}

/** Tells whether a request for / ends at a page that is not empty, at another host, or at a path of web.proxy. */
export function answersHome(files: Listing, { redirects }: Rules, routing: Routing): boolean {
  const { end, file = "" } = visitorOf(redirects, files, routing)("/");
  return end === "elsewhere" || Boolean(files.get(file)?.size);
}

export async function readFolderRelease(folder: Folder, routing: ReleaseSettings): Promise<FolderRelease> {
  const { rules, findings } = await readRules(folder.root, routing.loadBalancer);
  const { files: all, charsets } = await hashFiles(folder);
  const paths = all.map((file) => file.path);
  const hidden = new Set(withheldAmong(paths, rules.redirects, routing));
  const [withheld, files] = partition(all, (file) => hidden.has(file.path));
  const [release, listing] = [releaseOf(files, rules), listingOf({ files })];
  const hasHomePage = answersHome(listing, rules, routing);

  findings.push(...checkRules(rules, listing, routing), ...checkRulesSize(release, routing));
  const opened = openedByOtherRules([...listing.keys()], rules.redirects, routing);
  if (opened.length > 0) {
    const text = `a forced rule hides ${showSome(opened)}, but another rule leads there, so that is published. To keep it private, change one of the rules.`;
    findings.push(warning("rules-not-applied", KEY, text));
  }
  const toml = withheld.find((file) => NETLIFY_TOML.test(file.path));
  if (toml) findings.push(...(await checkNetlifyToml(path.join(folder.root, toml.path), [...listing.keys()], routing)));
  const hadHomePage = (): boolean => hidden.has("index.html") || answersHome(listingOf({ files: all }), rules, routing);
  const losesHome = !hasHomePage && hidden.size > 0 && hadHomePage();
  if (losesHome || files.length === 0) {
    const text = "a forced rule of _redirects hides the home page, so it would not be published. Narrow that rule.";
    findings.push(error("content-refused", KEY, text));
  }
  for (const name of hidden) delete charsets[name];
  return { ...release, folder, withheld, charsets, hasHomePage, findings };
}

function* checkRulesSize({ rules, bundle }: Release, { resources }: ReleaseSettings): Iterable<Finding> {
  if (bundle.text.length > MOST_RULES_BYTES.compiled || packed(sourceOf(rules)).length > MOST_RULES_BYTES.source) {
    const text = "_redirects and _headers are too large for Kubernetes and the pods to hold. Shorten or merge rules.";
    yield error("content-refused", KEY, text);
  }
  const patterns = bundle.text.match(/^"~/gm)?.length ?? 0;
  // The rules' regexes may use three quarters of the container's memory limit.
  const needed = Math.ceil((patterns * MEBIBYTES_PER_PATTERN) / 0.75);
  if (!resources || needed <= mebibytes(resources.limits.memory)) return;
  const fix = `Set web.resources.limits.memory to ${needed}Mi or more, or use fewer stars and placeholders.`;
  yield error("content-refused", KEY, `the patterns of _redirects and _headers do not fit in the pods' memory. ${fix}`);
}
