// Which release's assets may linger. A volume cannot tell: it may have missed some releases, or come from a backup.
import { createHash } from "node:crypto";
import { LINGERING } from "../../common/names";
import type { WebConfig } from "../../config/schema";
import type { Published } from "../../deployed";
import { compareAccessRules } from "../../nginx/access-rules";
import { customConf } from "../../nginx/custom-conf";
import type { Release } from "../../releases/release";
import type { ContentArgs } from "../../web/pod";

export function planContent(web: WebConfig, folderRelease?: Release, published?: Published): ContentArgs | undefined {
  if (!web.content) return undefined;
  const release = folderRelease?.id ?? createHash("sha256").update(JSON.stringify(web.content)).digest("hex");
  if (!published?.release || published.nginx === undefined) return { release, lingering: LINGERING.none };

  // A removed file must not outlast the rule that hid it.
  if (compareAccessRules(published.nginx, customConf(web.nginx)).mayOpen) {
    return { release, lingering: LINGERING.none };
  }
  return { release, lingering: release === published.release ? published.lingering : published.release };
}
