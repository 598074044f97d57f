// Access rules in the settings of other hosts. nginx does not apply them, so a path that they restrict would be open here.
import * as fs from "node:fs";
import { show } from "../common/findings";

const SETTINGS = /^(_headers|_redirects|netlify\.toml|\.htaccess)$/i;
/** stage-image.sh has the same. */
const ACCESS_RULES = [
  /basic-auth["' ]*[:=]/i,
  /(^|[\s{,])role *= *[^: ]/i,
  /^\s*(authtype\s|deny\s+from|require\s+(?!all\s+granted))/i,
];
/** We apply this one in the folder's own _redirects, where nginx/netlify/rules.ts judges it. */
const FORCED_REFUSAL = /\s(40[134]|410)!/;
const MOST_BYTES = 4_000_000;
/** Stock files use this to hide dot files and editors' backups. */
const STOCK_SECTION = /<FilesMatch[^]*?<\/FilesMatch>/gi;

export const isRulesFile = (name: string): boolean => /^_(headers|redirects)(\.gz|\.br)?$/i.test(name);

export function refuseForeignAccessRule(entry: string, file: string, name: string): void {
  const stats = SETTINGS.test(entry) && fs.statSync(file, { throwIfNoEntry: false });
  if (!stats || !stats.isFile()) return;
  if (stats.size > MOST_BYTES) {
    throw new Error(`${show(name)} is over the limit of 4 MB. Merge rules, or remove old ones.`);
  }
  // Without its zero bytes, UTF-16 reads the same.
  const text = fs.readFileSync(file, "latin1").replaceAll("\0", "");
  const lines = text.replace(STOCK_SECTION, (section) => section.replace(/./g, "")).split(/\r\n?|\n/);
  // The line itself may hold a password.
  const restricts = (one: string): boolean =>
    ACCESS_RULES.some((rule) => rule.test(one)) || (name.toLowerCase() !== "_redirects" && FORCED_REFUSAL.test(one));
  const line = lines.findIndex((one) => restricts(one.split("#")[0])) + 1;
  if (line === 0) return;
  const fix = "Restrict that path in web.nginx, with auth_basic or deny, and remove the line.";
  throw new Error(`line ${line} of ${show(name)} restricts a path, which nginx would leave open. ${fix}`);
}
