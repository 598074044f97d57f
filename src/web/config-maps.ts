// The ConfigMaps behind the pod's scripts and nginx's settings.
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core } from "@pulumi/kubernetes/types/input";
import { LIVE } from "../common/names";
import type { WebConfig } from "../config/schema";
import { edgeConf } from "../nginx/edge-conf";
import { nginxFiles, type NginxSettings } from "../nginx/files";
import type { FolderSettings } from "../nginx/folder-conf";
import { podScripts } from "../releases/pod-scripts";
import type { Metadata } from "./metadata";

export interface ConfigMaps {
  readonly settings: ConfigMap;
  readonly edge: ConfigMap;
  readonly volumes: core.v1.Volume[];
}

/** By their names in /etc/doks-nginx. */
export const settingsFiles = (web: NginxSettings, folder?: FolderSettings): Record<string, string> => ({
  ...nginxFiles(web, folder),
  ...podScripts(),
});

export function createConfigMaps(
  web: WebConfig,
  folder: FolderSettings | undefined,
  metadata: Metadata,
  provider: Provider,
): ConfigMaps {
  // Pulumi names this one anew when its data changes, which rolls the pods.
  const settings = new ConfigMap(
    "settings",
    { metadata, immutable: true, data: settingsFiles(web, folder) },
    { provider },
  );

  // This one is updated in place, so the pods stay.
  const edge = new ConfigMap("edge", { metadata, data: { "edge.conf": edgeConf(web.loadBalancer) } }, { provider });

  const volumes = [
    { name: "settings", configMap: { name: settings.metadata.name } },
    { name: "edge", configMap: { name: edge.metadata.name } },
    // A release writes this one, and not Pulumi.
    { name: LIVE, configMap: { name: LIVE, optional: true } },
  ];
  return { settings, edge, volumes };
}
