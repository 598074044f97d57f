// Collects nginx's configuration files: the shipped ones, and those generated from the stack file and the folder.
import { mebibytes } from "../../../common/quantities";
import { readShippedFiles } from "../../../common/shipped-file";
import { SETTINGS_SOURCE } from "../names";
import { customConf } from "./custom-conf";
import { folderConf, type FolderSettings } from "./folder-conf";
import { fileExtensionsConf, typesConf } from "./media-types";
import { withCopiesForProxy } from "./proxied-locations";
import { proxyFiles, type ProxySettings } from "./proxy-conf";

export interface NginxSettings extends ProxySettings {
  readonly resources: { readonly limits: { readonly memory: string } };
}

const SHIPPED =
  "nginx headers clean-urls ask-peers fallback bare-folders peers peer-headers well-known buffers timeout rules-location";
const WORKERS = 2;
/** The most memory that nginx.conf's buffers allow one connection, and the memory that the rest of the pod needs. */
const MEMORY = { kibibytesPerConnection: 110, mebibytesBeside: 32 };

/** Returns the connections per worker, capped so that slow gzipped downloads cannot exceed the memory limit. */
function connectionsFor(limit: string): number {
  const fitting = ((mebibytes(limit) - MEMORY.mebibytesBeside) * 1024) / MEMORY.kibibytesPerConnection / WORKERS;
  return Math.min(Math.max(Math.floor(fitting), 256), 4096);
}

/** Raises the open-file limit, since containerd 2 allows 1,024 and a connection may hold a socket and a file. */
const workersConf = (connections: number): string =>
  `worker_processes ${WORKERS};\nworker_rlimit_nofile ${2 * connections + 64};\nevents { worker_connections ${connections}; }\n`;

export function shippedConf(): Record<string, string> {
  const names = SHIPPED.split(" ").map((name) => `${name}.conf`);
  return readShippedFiles(`${__dirname}/conf`, names);
}

export function nginxFiles(web: NginxSettings, folder?: FolderSettings): Record<string, string> {
  const { nginx, proxy, behindProxy, resources } = web;
  const withCopies = withCopiesForProxy(nginx, proxy);
  return {
    ...shippedConf(),
    ...folderConf(folder),
    ...proxyFiles({ ...web, nginx: withCopies }),
    "custom.conf": customConf(withCopies, proxy),
    "types.conf": typesConf(),
    "extensions.conf": fileExtensionsConf(),
    "workers.conf": workersConf(connectionsFor(resources.limits.memory)),
    [SETTINGS_SOURCE]: JSON.stringify({ nginx, proxy, behindProxy }),
  };
}
