// The names, folders and ports that the site's pod uses itself.
import { CLAIM, LIVE, SITE_ROOT } from "../common/names";
import { PEER_PORT } from "./metadata";

// nginx.conf and the scripts name these too.
export const SETTINGS_FOLDER = "/etc/doks-nginx";
export const HEALTH_PORT = 8081;
export const MOUNTS = [
  { name: CLAIM, mountPath: SITE_ROOT },
  { name: "settings", mountPath: SETTINGS_FOLDER, readOnly: true },
  { name: "edge", mountPath: "/etc/doks-nginx-edge", readOnly: true },
  { name: LIVE, mountPath: "/etc/doks-nginx-live", readOnly: true },
];

/** What the pod has of its own, and no addition may take. */
export const OWN = {
  containers: ["nginx", "publish", "copy"],
  variables: ["PEERS", "FALLBACK", "LEAST_SECONDS"],
  volumes: MOUNTS.map(({ name }) => name),
  folders: [...MOUNTS.map(({ mountPath }) => mountPath), "/dev/shm"],
  ports: ["web", 80, HEALTH_PORT, PEER_PORT],
};
