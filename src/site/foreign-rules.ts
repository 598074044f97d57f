// The settings of other hosts. nginx reads none of them, so a path that they guard would be open here.
import * as fs from "node:fs";
import { show } from "../runtime/findings";

const SETTINGS = /^(_headers|_redirects|netlify\.toml|\.htaccess)$/i;
/** stage-image.sh has the same. */
const GUARD = /^[^#]*(basic-auth["' ]*[:=]|[\s{,]role *=|authtype +(basic|digest))/i;

export const isRulesFile = (name: string): boolean => /^_(headers|redirects)$/i.test(name);

export function refuseForeignGuard(entry: string, file: string, name: string): void {
  if (!SETTINGS.test(entry) || !fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return;
  // Without its zero bytes, UTF-16 reads the same.
  const lines = fs
    .readFileSync(file, "latin1")
    .replaceAll("\0", "")
    .split(/\r\n?|\n/);
  // The line itself may hold a password.
  const line = lines.findIndex((text) => GUARD.test(text)) + 1;
  if (line === 0) return;
  const fix = "Guard that path in web.nginx, with auth_basic or deny, and remove the line.";
  throw new Error(`line ${line} of ${show(name)} guards a path, which nginx would leave open. ${fix}`);
}
