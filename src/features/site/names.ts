// The names, paths and ports that the site's pods use. The scripts and the nginx configuration have the same values.
import { CLAIM, SITE_ROOT } from "../../core/names";
import type { Reserved } from "../../stack/feature";

export const SETTINGS_FOLDER = "/etc/doks-nginx";
export const HEALTH_PORT = 8081;
/** A pod serves its files to the other pods of the site on this port. */
export const PEER_PORT = 8082;

/** This ConfigMap names the release that `pulumi up` wants. Pulumi owns it. */
export const DESIRED = "doks-nginx-desired";
/** This ConfigMap names the release that the pods serve. The release code and `rollback` write it, not Pulumi. */
export const LIVE = "doks-nginx-live";

/** This word takes the place of a release id when the pods may keep serving no earlier release's removed assets. */
export const NO_LINGERING = "none";

/** A dot file is published only if it is a script, style, font or picture, and a published file refers to it. */
export const DOT_ASSET_EXTENSIONS = "[cm]?js|wasm|css|woff2?|[ot]tf|eot|png|jpe?g|gif|svg|webp|avif|ico";

/** This entry of the settings ConfigMap stores web.nginx, web.proxy and web.behindProxy. nginx never reads it. */
export const SETTINGS_SOURCE = "web.json";

export const MOUNTS = [
  { name: CLAIM, mountPath: SITE_ROOT },
  { name: "settings", mountPath: SETTINGS_FOLDER, readOnly: true },
  // The feature `edge` provides this volume.
  { name: "edge", mountPath: "/etc/doks-nginx-edge", readOnly: true },
  { name: LIVE, mountPath: "/etc/doks-nginx-live", readOnly: true },
];

/** Only nginx's container mounts the Secret of the key htpasswd, and only if that key is set. */
export const PASSWORD_MOUNT = { name: "doks-nginx-auth", mountPath: "/etc/doks-nginx-auth", readOnly: true };
export const PASSWORD_FILE = `${PASSWORD_MOUNT.mountPath}/htpasswd`;

export const RESERVED: Reserved = {
  containers: ["publish", "copy"],
  variables: ["PEERS", "FALLBACK", "LEAST_SECONDS"],
  volumes: [...MOUNTS, PASSWORD_MOUNT].map(({ name }) => name),
  folders: [...MOUNTS.map(({ mountPath }) => mountPath), PASSWORD_MOUNT.mountPath, "/dev/shm"],
  ports: [HEALTH_PORT, PEER_PORT],
};
