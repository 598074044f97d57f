// The ConfigMaps behind the pod's files. Pulumi names each anew when its data changes, which rolls the pods.
import { createHash } from "node:crypto";
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core } from "@pulumi/kubernetes/types/input";
import type { Config } from "../config";
import type { Metadata } from "./metadata";
import { NGINX_CONF } from "./nginx-conf";
import { PUBLISH_SCRIPT, STARTER_PAGE } from "./publish-script";

type Volume = core.v1.Volume;

/** The volume `settings`, and `site` when the content is a folder. */
export function createFileVolumes({ web, site }: Config, metadata: Metadata, provider: Provider): Volume[] {
  const data = {
    "nginx.conf": NGINX_CONF,
    "custom.conf": `${web.nginx}\n`,
    "publish.sh": PUBLISH_SCRIPT,
    "starter.html": STARTER_PAGE,
  };
  const settings = new ConfigMap("settings", { metadata, immutable: true, data }, { provider });
  const volumes: Volume[] = [{ name: "settings", configMap: { name: settings.metadata.name } }];
  if (!site) return volumes;

  // A ConfigMap's keys cannot hold any file name, but the paths that a volume maps them to can.
  const files = [...site].map(([path, bytes]) => ({
    path,
    bytes,
    key: createHash("sha256").update(bytes).digest("hex").slice(0, 32),
  }));
  const binaryData = Object.fromEntries(files.map(({ key, bytes }) => [key, bytes.toString("base64")]));
  const content = new ConfigMap("site", { metadata, immutable: true, binaryData }, { provider });
  return [
    ...volumes,
    { name: "site", configMap: { name: content.metadata.name, items: files.map(({ key, path }) => ({ key, path })) } },
  ];
}
