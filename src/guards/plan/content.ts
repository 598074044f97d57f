// What the pods are to publish, and whose assets may linger. A volume cannot tell: it may have missed some releases, or
// come from a backup.
import { createHash } from "node:crypto";
import { NO_LINGERING } from "../../common/names";
import type { WebConfig } from "../../config/schema";
import type { Published } from "../../deployed";
import { compareAccessRules } from "../../nginx/access-rules";
import { customConf } from "../../nginx/custom-conf";
import type { Release } from "../../releases/release";
import type { ContentArgs } from "../../web/pod";

/** Whether the new settings may serve a file that the deployed ones hide. */
export const mayOpenFiles = (web: WebConfig, published?: Published): boolean =>
  published?.nginx === undefined || compareAccessRules(published.nginx, customConf(web.nginx)).mayOpen;

export function planContent(web: WebConfig, folder?: Release, published?: Published): ContentArgs | undefined {
  if (!web.content) return undefined;
  const release = folder?.id ?? createHash("sha256").update(JSON.stringify(web.content)).digest("hex");
  const earlier = release === published?.release ? published.lingering : published?.release;
  // A removed file must not outlast the rule that hid it.
  return { release, lingering: (mayOpenFiles(web, published) ? undefined : earlier) ?? NO_LINGERING };
}
