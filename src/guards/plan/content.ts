// What the pods are to publish, and whose assets may linger. A volume cannot tell: it may have missed some releases, or
// come from a backup.
import { createHash } from "node:crypto";
import { NO_LINGERING } from "../../common/names";
import type { WebConfig } from "../../config/schema";
import type { Published } from "../../deployed";
import { compareAccessRules } from "../../nginx/access-rules";
import { withoutOwnLines } from "../../nginx/custom-conf";
import { isDotPath } from "../../releases/dot-files";
import type { FolderRelease } from "../../releases/folder-release";
import type { ContentArgs } from "../../web/pod";

/** Tells whether the new web.nginx may serve a file that the deployed one hides. */
export const mayOpenFiles = (web: WebConfig, published?: Published): boolean =>
  published?.nginx === undefined || compareAccessRules(withoutOwnLines(published.nginx), web.nginx).mayOpen;

export function planContent(web: WebConfig, own?: FolderRelease, published?: Published): ContentArgs | undefined {
  if (!web.content) return undefined;
  const folder = own && { charsets: own.charsets, hasDotAssets: own.files.some(({ path }) => isDotPath(path)) };
  const release = own?.id ?? createHash("sha256").update(JSON.stringify(web.content)).digest("hex");
  const earlier = release === published?.release ? published.lingering : published?.release;
  // A removed file must not outlast the rule that hid it. Forced rules that an earlier version kept in the settings go with this upgrade.
  const losesRules = published?.rulesInSettings?.redirects.some(({ force }) => force);
  const lingering = (mayOpenFiles(web, published) || losesRules ? undefined : earlier) ?? NO_LINGERING;
  return { release, lingering, folder, rules: own?.rules };
}
