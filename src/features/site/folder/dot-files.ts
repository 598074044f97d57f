// Dot files, such as .env, stay private. The exception is an asset with such a name that a published file refers to.
import * as fs from "node:fs";
import * as path from "node:path";
import { escapeRegExp } from "lodash";
import { DOT_ASSET_EXTENSIONS } from "../names";

const ASSET = new RegExp(`\\.(${DOT_ASSET_EXTENSIONS})$`, "i");
const MAY_REFER = /\.(html?|[cm]?js|css|json|webmanifest|svg|xml|txt)$/i;
const LARGEST_BYTES = 64 * 1024 * 1024;
/** Matches well-known private files and folders. They are left out without a warning, and are not searched. */
const USUAL =
  /^(\.(git(ignore|attributes|keep|modules|hub)?|hg|svn|env(\..*)?|[\w-]*rc\.[cm]?js|DS_Store|_.*|nojekyll|keep|htaccess|htpasswd|vscode|idea|vite|cache|doks-nginx.*)|Thumbs\.db|desktop\.ini)$/i;

export const isDotName = (name: string): boolean => name.startsWith(".") && name !== ".well-known";
export const isDotPath = (file: string): boolean => file.split("/").some(isDotName);
export const isUsual = (name: string): boolean => USUAL.test(name);

/** Tells whether the name appears whole in an attribute, a string or a url(), and not in prose or a longer name. */
const hasAddress = (text: string, name: string): boolean =>
  new RegExp(`["'\`/(=]${escapeRegExp(name)}(["'\`)?#\\\\>]| \\d)`).test(text);

/** Returns the assets among `hidden` that a published file refers to, directly or through another such asset. */
export function referredTo(root: string, published: readonly string[], hidden: readonly string[]): string[] {
  const waiting = new Set(hidden.filter((file) => ASSET.test(file)));
  const found: string[] = [];
  const readers = [...published];
  for (const reader of readers) {
    if (waiting.size === 0) break;
    const file = path.join(root, reader);
    if (!MAY_REFER.test(reader) || fs.statSync(file).size > LARGEST_BYTES) continue;
    const text = fs.readFileSync(file, "utf8");
    for (const asset of waiting) {
      // A file outside a dot folder refers to an asset by that folder's name. A file inside may use a relative path.
      const fromDot = asset.slice(`/${asset}`.search(/\/\.(?!well-known)/));
      const fromReader = path.posix.relative(path.posix.dirname(reader), asset);
      if (!hasAddress(text, fromDot) && !(isDotPath(reader) && hasAddress(text, fromReader))) continue;
      waiting.delete(asset);
      found.push(asset);
      readers.push(asset);
    }
  }
  return found;
}
