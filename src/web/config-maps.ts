// The ConfigMaps behind the pod's scripts and nginx's settings.
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core } from "@pulumi/kubernetes/types/input";
import { LIVE } from "../common/names";
import type { WebConfig } from "../config/schema";
import { edgeConf } from "../nginx/edge-conf";
import { nginxFiles } from "../nginx/files";
import { podScripts } from "../releases/pod-scripts";
import type { Metadata } from "./metadata";

export interface ConfigMaps {
  readonly settings: ConfigMap;
  readonly edge: ConfigMap;
  readonly volumes: core.v1.Volume[];
}

/** By their names in /etc/doks-nginx. */
export const settingsFiles = ({ nginx }: Pick<WebConfig, "nginx">): Record<string, string> => ({
  ...nginxFiles(nginx),
  ...podScripts(),
});

export function createConfigMaps(web: WebConfig, metadata: Metadata, provider: Provider): ConfigMaps {
  // Pulumi names this one anew when its data changes, which rolls the pods.
  const settings = new ConfigMap("settings", { metadata, immutable: true, data: settingsFiles(web) }, { provider });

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
