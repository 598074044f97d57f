// How the site's pods and claims are found. The StatefulSet gives them their names.
interface Named {
  /** The StatefulSet's. */
  readonly name: string;
}

/** The claim template's name. */
export const CLAIM = "www";

/** Where a pod has its volume. The scripts and nginx.conf name it too. */
export const SITE_ROOT = "/usr/share/nginx/html";

export const podName = ({ name }: Named, ordinal: number): string => `${name}-${ordinal}`;
export const claimName = (web: Named, ordinal: number): string => `${CLAIM}-${podName(web, ordinal)}`;

/** The StatefulSet and the pod that a claim is for. Undefined for any other claim. */
export function ownerOfClaim(claim: string): { name: string; ordinal: number } | undefined {
  const [, name, ordinal] = new RegExp(`^${CLAIM}-(.+)-(\\d+)$`).exec(claim) ?? [];
  return name ? { name, ordinal: Number(ordinal) } : undefined;
}

export const selectorOf = ({ name }: Named): Record<string, string> => ({
  "app.kubernetes.io/name": "nginx",
  "app.kubernetes.io/instance": name,
});

/** In place of the id of the release whose assets may linger. */
export const NO_LINGERING = "none";

/** The ConfigMaps with the release that `pulumi up` wants, and with the one that the pods serve. */
export const DESIRED = "doks-nginx-desired";
export const LIVE = "doks-nginx-live";

/** Of a restore's own objects, such as the ConfigMap with its journal. backups/job/loop.cjs names it too. */
export const RESTORE = "doks-nginx-restore";

/** A script, style, font or picture. Only such a dot file is published, and only if a published file refers to it. */
export const DOT_ASSET_EXTENSIONS = "[cm]?js|wasm|css|woff2?|[ot]tf|eot|png|jpe?g|gif|svg|webp|avif|ico";

/** This file in the settings ConfigMap lists web.proxy for the report and for `status`. nginx never reads it. */
export const RULES_LIST = "rules.txt";

/** Our extra pools have this `customTimeouts.delete`. The unusual value marks them as ours in the state, and changes no pool. */
export const POOL_DELETE_SECONDS = 1801;
