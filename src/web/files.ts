// The ConfigMaps behind the pod's files. Pulumi names each anew when its data changes, which rolls the pods.
import { createHash } from "node:crypto";
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type { core } from "@pulumi/kubernetes/types/input";
import type { Config } from "../config";
import { readShippedFile } from "../runtime/shipped-file";
import type { Metadata } from "./metadata";

const SHIPPED = ["nginx.conf", "copy.sh", "publish.sh", "starter.html"];

export interface Files {
  readonly configMaps: ConfigMap[];
  /** `settings`, and `site` when the content is a folder. */
  readonly volumes: core.v1.Volume[];
}

export function createFiles({ web, site }: Config, metadata: Metadata, provider: Provider): Files {
  const shipped = Object.fromEntries(SHIPPED.map((name) => [name, readShippedFile(__dirname, name)]));
  const data = { ...shipped, "custom.conf": `${web.nginx}\n` };
  const settings = new ConfigMap("settings", { metadata, immutable: true, data }, { provider });
  const settingsVolume = { name: "settings", configMap: { name: settings.metadata.name } };
  if (!site) return { configMaps: [settings], volumes: [settingsVolume] };

  // A ConfigMap's keys cannot hold any file name, but the paths that a volume maps them to can.
  const files = [...site].map(([path, bytes]) => ({
    path,
    bytes,
    key: createHash("sha256").update(bytes).digest("hex").slice(0, 32),
  }));
  const binaryData = Object.fromEntries(files.map(({ key, bytes }) => [key, bytes.toString("base64")]));
  const content = new ConfigMap("site", { metadata, immutable: true, binaryData }, { provider });
  const items = files.map(({ key, path }) => ({ key, path }));
  const siteVolume = { name: "site", configMap: { name: content.metadata.name, items } };
  return { configMaps: [settings, content], volumes: [settingsVolume, siteVolume] };
}
