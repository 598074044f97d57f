// Defines the site's config keys, such as web.content and web.nginx, and the checks on combinations of them.
import { z } from "zod";
import { error, type Finding, show, warning } from "../../common/findings";
import * as field from "../../stack/config/fields";
import { list, section, text } from "../../stack/config/fields";
import type { Rule } from "../../stack/config/rules/rule";
import { imageRules } from "../../stack/config/rules/web";
import type { Settings, ValuesOf } from "../../stack/config/schema";
import { IN_PLACE, ROLLS, type Rows } from "../../stack/guards/rows/row";
import type { Folder } from "./folder/read";
import { checkPasswordUse, htpasswd } from "./htpasswd";
import { namesOnlyIpv4 } from "./nginx/access-rules";
import type { PodAdditions } from "./nginx/check/pitfalls";
import type { HostNames } from "./nginx/proxy";
import { checkProxyEntries, proxyEntry } from "./proxy-keys";

const content = section({
  folder: text(/^[^\0]{1,1000}$/, "Use the path of a folder in the project.").optional(),
  image: field.image.optional(),
  path: text(/^\/[^\0]{1,1000}$/, "Use the absolute path of a folder in the image.").optional(),
});

/** Parses web.fallback. It goes into nginx.conf and an env variable, so it may have no character special to either. */
const page = field.scalar("Use the path of a page in the site, such as /index.html.", (value) => {
  const path = value.replace(/^\.?\/?/, "/");
  return /^(\/[\w-][\w.-]{0,200}){1,10}\.html?$/.test(path) && !/^\.[^/]/.test(value) ? path : undefined;
});

/** Parses web.nginx. Leading blank lines are kept, so that the line numbers in error messages are right. */
const nginx = field.scalar("Use nginx directives as one text of at most 65,536 bytes.", (value, raw) =>
  typeof raw === "string" && Buffer.byteLength(value) <= 65_536 ? raw.trimEnd().replaceAll("\r\n", "\n") : undefined,
);

export const schema = {
  web: {
    content: field
      .orFalse(z.preprocess((value) => (typeof value === "string" ? { folder: value } : value), content).optional())
      .optional(),
    fallback: field.orFalse(page.optional()).optional(),
    nginx: field.orFalse(nginx.default("")).default(""),
    proxy: list(proxyEntry, 50).default([]),
    behindProxy: field.flag.default(false),
  },
  secrets: { htpasswd: htpasswd.optional() },
  // `render` cannot decrypt the secret htpasswd, so it uses this placeholder. No known password has this hash.
  standIns: { htpasswd: `stand-in:{SHA}${"A".repeat(27)}=` },
};

export const rows: Rows<ValuesOf<typeof schema>> = {
  "web.content.folder": { ...IN_PLACE, note: "Setting or removing it rolls." },
  "web.content.image": ROLLS,
  "web.content.path": ROLLS,
  "web.fallback": ROLLS,
  "web.nginx": ROLLS,
  "web.proxy[].path": ROLLS,
  "web.proxy[].host": ROLLS,
  "web.proxy[].to": ROLLS,
  "web.behindProxy": ROLLS,
  htpasswd: ROLLS,
};

export type SiteSettings = Settings &
  ValuesOf<typeof schema> & {
    /** This key belongs to the feature `edge`. The site reads only its host names. */
    web: { loadBalancer?: HostNames };
    /** The files of web.content, if that is a folder. `readFiles` adds them to the config. */
    folder?: Folder;
  };
export type SiteConfig = SiteSettings["web"];

function* contentForm({ web }: SiteSettings): Iterable<Finding> {
  if (!web.content) return;
  const { folder, image, path } = web.content;
  const isFolder = folder && !image && !path;
  const isImage = !folder && image && path;
  if (!isFolder && !isImage) {
    const text = `${show(web.content)} is not valid. Give a folder, or an image and the path in it.`;
    yield error("conflicting-keys", "web.content", text);
  }
}

/** Warns of IPv4-only `allow` and `deny` lists, because the stack that proxies to this site may take IPv6 visitors. */
function* ipv6BehindProxy({ web }: SiteSettings): Iterable<Finding> {
  if (!web.behindProxy || !namesOnlyIpv4(web.nginx)) return;
  const text =
    "`allow` and `deny` list only IPv4 addresses, but the front that routes to this site may also take visitors over IPv6. " +
    "A listed visitor would then be wrongly refused or admitted. Add their IPv6 ranges.";
  yield warning("nginx-doubtful", "web.nginx", text);
}

/** The checks of web.nginx are loaded only if the key is set. */
export function checkNginxKey(web: SiteConfig, additions: PodAdditions): Finding[] {
  if (!web.nginx) return [];
  const { checkNginx } = require("./nginx/check") as typeof import("./nginx/check");
  return [...checkNginx(web, additions)];
}

/** web.nginx is first checked before the user's `extend` runs, so that check assumes any mount, egress and sidecar. */
export const ANY_ADDITIONS: PodAdditions = { mounts: ["/"], hasEgress: true, hasSidecars: true };
const NO_ADDITIONS: PodAdditions = { mounts: [], hasEgress: false, hasSidecars: false };

const HOST_NAME_KEYS = ["web.loadBalancer.hostname", "web.loadBalancer.aliases"] as const;

export const rules: readonly Rule<SiteSettings>[] = [
  ...imageRules<SiteSettings>("web.content.image", ({ web }) => web.content?.image),
  { check: contentForm, reads: ["web.content"] },
  { check: checkProxyEntries, reads: ["web.proxy", "web.namespace", "web.name", "web.serviceName", ...HOST_NAME_KEYS] },
  { check: ipv6BehindProxy, reads: ["web.nginx", "web.behindProxy"] },
  { check: checkPasswordUse, reads: ["web.nginx", "htpasswd"] },
  {
    check: ({ web }, hasAdditions) => checkNginxKey(web, hasAdditions ? ANY_ADDITIONS : NO_ADDITIONS),
    reads: ["web.nginx", "web.image", "web.proxy", "web.content", ...HOST_NAME_KEYS],
  },
];
