// A single-page app in several versions, and a visitor who loads its page and then what the page names.
import fs from "node:fs";
import { get, writeFiles } from "./world";

/** Only a name with a hash lingers. */
export const HASH = "3f2a9c1b";

export function writeApp(folder: string, version: string) {
  fs.rmSync(folder, { recursive: true, force: true });
  writeFiles(folder, {
    "index.html": `<script src="/assets/app-${version}.${HASH}.js"></script><link href="/assets/app-${version}.${HASH}.css">`,
    [`assets/app-${version}.${HASH}.js`]: `script ${version}`,
    [`assets/app-${version}.${HASH}.css`]: `style ${version}`,
    [`notes-${version}.txt`]: version,
  });
}

/** Returns "ok" if a visit to the page ends well, after any redirects, and otherwise where it ended. */
export async function visitPage(url: string, route: string): Promise<string> {
  for (let hops = 0; hops < 5; hops++) {
    const { status, headers } = await get(url + route);
    if (!headers.location) return status === 200 ? "ok" : `${route}: ${status}`;
    route = headers.location;
  }
  return `${route}: a loop`;
}

/** The version that the visitor got, or what was lost of it. */
export async function visit(url: string) {
  const { text } = await get(url);
  const [version, link] = [/app-(\w+)\./, /<a href="(.*?)"/].map((pattern) => pattern.exec(text)?.[1]);
  // A page that a release removes is gone for good, but a new one must be there before any link to it.
  const isLinkBroken = link && (await get(url + link)).status !== 200 && (await get(url)).text === text;
  if (isLinkBroken) return `${link} is not there`;
  return version ? loadAssets(url, version) : "no page";
}

export async function loadAssets(url: string, version: string) {
  const [script, style] = await Promise.all(
    ["js", "css"].map((ending) => get(`${url}/assets/app-${version}.${HASH}.${ending}`)),
  );
  const isWhole = script.text === `script ${version}` && style.text === `style ${version}`;
  return isWhole ? version : `${version} lost: ${script.status}, ${style.status}`;
}
