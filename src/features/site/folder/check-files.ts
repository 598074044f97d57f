// Refuses files that would leak a secret or give visitors the wrong bytes. stage-image.sh has the same checks.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { show } from "../../../common/findings";

const LARGEST_BYTES = 16 * 1024;
const IF_MEANT = "To publish this very text, make the file's first line empty.";

export function checkStart(name: string, size: number, bytes: Buffer): void {
  if (size > LARGEST_BYTES) return;
  const start = bytes.toString("latin1", 0, 60);
  if (/^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\n/.test(start)) {
    throw new Error(`${show(name)} is a Git LFS pointer, and not the file itself. Run \`git lfs pull\`. ${IF_MEANT}`);
  }
  // A .pem or .key file may have a certificate before its private key, so all of it is searched, not only line 1.
  const text = /\.(pem|key)$/i.test(name) && !/^\r?\n/.test(start) ? bytes.toString("latin1") : start.split("\n")[0];
  if (/^-----BEGIN .*PRIVATE KEY/m.test(text)) {
    throw new Error(`${show(name)} is a private key. Move it out of the folder. ${IF_MEANT}`);
  }
}

/** Throws if a .gz file differs from the file beside it, because nginx serves page.html.gz in place of page.html. */
export async function checkCompressed(root: string, names: ReadonlySet<string>): Promise<void> {
  const hashOf = async (name: string, ...filters: NodeJS.ReadWriteStream[]): Promise<string> => {
    const hash = createHash("sha256");
    await pipeline([fs.createReadStream(path.join(root, name)), ...filters, hash]);
    return hash.digest("hex");
  };
  for (const name of names) {
    if (!names.has(`${name}.gz`)) continue;
    const [plain, unpacked] = await Promise.all([hashOf(name), hashOf(`${name}.gz`, createGunzip()).catch(() => "")]);
    if (plain !== unpacked) {
      const fix = "Compress it again, or delete or rename the .gz file.";
      throw new Error(`${show(`${name}.gz`)} does not hold ${show(name)}, and browsers would get it instead. ${fix}`);
    }
  }
}

const SETTINGS = /^(_headers|_redirects|netlify\.toml|\.htaccess)$/i;
/** These patterns match Netlify's and Apache's password, role and deny rules. stage-image.sh has the same patterns. */
const ACCESS_RULES = [
  /basic-auth["' ]*[:=]/i,
  /(^|[\s{,])role *= *[^: ]/i,
  /^\s*(authtype\s|deny\s+from|require\s+(?!all\s+granted))/i,
];
/** Matches a forced status such as `403!`. In the top-level _redirects, rules-files/rules.ts handles such a line. */
const FORCED_REFUSAL = /\s(40[134]|410)!/;
const MOST_BYTES = 4_000_000;
/** Stock .htaccess files use FilesMatch to hide dot files and editors' backups, so those sections are ignored. */
const STOCK_SECTION = /<FilesMatch[^]*?<\/FilesMatch>/gi;

export const isRulesFile = (name: string): boolean => /^_(headers|redirects)(\.gz|\.br)?$/i.test(name);

/** Throws if a settings file for another web host restricts a path, because nginx would leave that path open. */
export function refuseForeignAccessRule(entry: string, file: string, name: string): void {
  const stats = SETTINGS.test(entry) && fs.statSync(file, { throwIfNoEntry: false });
  if (!stats || !stats.isFile()) return;
  if (stats.size > MOST_BYTES) {
    throw new Error(`${show(name)} is over the limit of 4 MB. Merge rules, or remove old ones.`);
  }
  // Removing the zero bytes lets the patterns match a UTF-16 file too.
  const text = fs.readFileSync(file, "latin1").replaceAll("\0", "");
  const lines = text.replace(STOCK_SECTION, (section) => section.replace(/./g, "")).split(/\r\n?|\n/);
  // The message gives only the line's number, because the line may contain a password.
  const restricts = (one: string): boolean =>
    ACCESS_RULES.some((rule) => rule.test(one)) || (name.toLowerCase() !== "_redirects" && FORCED_REFUSAL.test(one));
  const line = lines.findIndex((one) => restricts(one.split("#")[0])) + 1;
  if (line === 0) return;
  const fix = "Restrict that path in web.nginx, with auth_basic or deny, and remove the line.";
  throw new Error(`line ${line} of ${show(name)} restricts a path, which nginx would leave open. ${fix}`);
}
