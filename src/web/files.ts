// The ConfigMaps behind the pod's scripts and nginx's settings.
import * as path from "node:path";
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core } from "@pulumi/kubernetes/types/input";
import type { WebConfig } from "../config/schema";
import { readShippedFile } from "../runtime/shipped-file";
import { customConf } from "./custom-conf";
import { edgeConf } from "./edge-conf";
import type { Metadata } from "./metadata";

const SHIPPED = {
  nginx: [
    "nginx.conf",
    "headers.conf",
    "hidden.conf",
    "clean-urls.conf",
    "ask-peers.conf",
    "fallback.conf",
    "peers.conf",
    "types.conf",
    "well-known.conf",
  ],
  scripts: ["start.sh", "copy.sh", "publish.sh", "stage-image.sh", "stage-archive.sh", "link.sh", "starter.html"],
};

export interface Files {
  readonly settings: ConfigMap;
  readonly edge: ConfigMap;
  readonly volumes: core.v1.Volume[];
}

/** By their names in /etc/doks-nginx. */
export function settingsFiles(nginx: string): Record<string, string> {
  const files: Record<string, string> = { "custom.conf": customConf(nginx) };
  for (const [folder, names] of Object.entries(SHIPPED)) {
    for (const name of names) files[name] = readShippedFile(path.join(__dirname, folder), name);
  }
  return files;
}

export function createFiles(web: WebConfig, metadata: Metadata, provider: Provider): Files {
  // Pulumi names this one anew when its data changes, which rolls the pods.
  const settings = new ConfigMap(
    "settings",
    { metadata, immutable: true, data: settingsFiles(web.nginx) },
    { provider },
  );

  // This one is updated in place, so the pods stay.
  const edge = new ConfigMap("edge", { metadata, data: { "edge.conf": edgeConf(web.loadBalancer) } }, { provider });

  const volumes = [
    { name: "settings", configMap: { name: settings.metadata.name } },
    { name: "edge", configMap: { name: edge.metadata.name } },
  ];
  return { settings, edge, volumes };
}
