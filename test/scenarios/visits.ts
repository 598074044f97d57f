// A single-page app in several versions, and a visitor who loads its page and then what the page names.
import fs from "node:fs";
import { get, writeFiles } from "./world";

export function writeApp(folder: string, version: string) {
  fs.rmSync(folder, { recursive: true, force: true });
  writeFiles(folder, {
    "index.html": `<script src="/assets/app-${version}.js"></script><link href="/assets/app-${version}.css">`,
    [`assets/app-${version}.js`]: `script ${version}`,
    [`assets/app-${version}.css`]: `style ${version}`,
    [`notes-${version}.txt`]: version,
  });
}

/** The version that the visitor got, or what was lost of it. */
export async function visit(url: string) {
  const { text } = await get(url);
  const [version, link] = [/app-(\w+)\.js/, /<a href="(.*?)"/].map((pattern) => pattern.exec(text)?.[1]);
  // A page that a release removes is gone for good, but a new one must be there before any link to it.
  const isLinkBroken = link && (await get(url + link)).status !== 200 && (await get(url)).text === text;
  if (isLinkBroken) return `${link} is not there`;
  return version ? loadAssets(url, version) : "no page";
}

export async function loadAssets(url: string, version: string) {
  const [script, style] = await Promise.all(
    ["js", "css"].map((ending) => get(`${url}/assets/app-${version}.${ending}`)),
  );
  const isWhole = script.text === `script ${version}` && style.text === `style ${version}`;
  return isWhole ? version : `${version} lost: ${script.status}, ${style.status}`;
}
