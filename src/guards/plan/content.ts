// What the pods are to publish, and whose assets may linger. A volume cannot tell: it may have missed some releases, or
// come from a backup.
import { createHash } from "node:crypto";
import { difference, sumBy } from "lodash";
import { error, type Finding } from "../../common/findings";
import { NO_LINGERING } from "../../common/names";
import type { WebConfig } from "../../config/schema";
import type { Published } from "../../deployed";
import { compareAccessRules } from "../../nginx/access-rules";
import { withoutOwnLines } from "../../nginx/custom-conf";
import { nginxFiles } from "../../nginx/files";
import type { FolderSettings } from "../../nginx/folder-conf";
import { listRules } from "../../nginx/netlify/compile";
import { readRules } from "../../nginx/netlify/rules";
import { isDotPath } from "../../releases/dot-files";
import type { Release } from "../../releases/release";
import type { ContentArgs } from "../../web/pod";

/** nginx takes its settings from a ConfigMap, which may hold one mebibyte. */
const MOST_SETTINGS_BYTES = 900_000;

/** Whether the new settings may serve a file that the deployed ones hide. A forced rule of _redirects hides one too. */
export function mayOpenFiles(web: WebConfig, folder?: FolderSettings, published?: Published): boolean {
  if (published?.nginx === undefined) return true;
  const forced = published.rules.split("\n").filter((rule) => rule.startsWith("_redirects") && rule.endsWith("!"));
  const lifted = difference(forced, folder ? listRules(folder.rules) : []);
  return lifted.length > 0 || compareAccessRules(withoutOwnLines(published.nginx), web.nginx).mayOpen;
}

export async function planContent(
  web: WebConfig,
  folderRelease?: Release,
  published?: Published,
): Promise<{ args?: ContentArgs; findings: Finding[] }> {
  if (!web.content) return { findings: [] };
  const { folder, findings = [] } = folderRelease ? await settingsOf(web, folderRelease) : {};
  const release = folderRelease?.id ?? createHash("sha256").update(JSON.stringify(web.content)).digest("hex");
  const earlier = release === published?.release ? published.lingering : published?.release;
  // A removed file must not outlast the rule that hid it.
  const lingering = (mayOpenFiles(web, folder, published) ? undefined : earlier) ?? NO_LINGERING;
  return { args: { release, lingering, folder }, findings };
}

async function settingsOf(
  web: WebConfig,
  release: Release,
): Promise<{ folder?: FolderSettings; findings?: Finding[] }> {
  const paths = new Set(release.files.map(({ path }) => path));
  const { rules, findings } = await readRules({ root: release.folder.root, paths, names: web.loadBalancer });
  const folder = { rules, charsets: release.charsets, hasDotAssets: [...paths].some(isDotPath) };
  if (sumBy(Object.values(nginxFiles(web, folder)), (text) => Buffer.byteLength(text)) > MOST_SETTINGS_BYTES) {
    const text =
      "_redirects and _headers come to over 900 kB of settings, which Kubernetes cannot hold. Shorten or merge rules.";
    findings.push(error("content-refused", "web.content", text));
  }
  return { folder, findings };
}
