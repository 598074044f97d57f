// The site's patch for the pods: its scripts and nginx configuration, and the init containers that publish the content.
import { scryptSync } from "node:crypto";
import { ConfigMap, Secret, Service } from "@pulumi/kubernetes/core/v1";
import * as pulumi from "@pulumi/pulumi";
import { pickBy, uniq } from "lodash";
import { PRIVATE_RANGES } from "../../common/networks";
import { readShippedFiles } from "../../common/shipped-file";
import { isSet } from "../../common/values";
import type { PodPatch, PodTemplate } from "../../core/args";
import { unlessEmpty } from "../../core/merge";
import { selectorOf } from "../../core/names";
import { dnsNameOf } from "../../core/web";
import type { CreateContext } from "../../stack/feature";
import { shortHashOf } from "../../stack/template-hashes";
import type { SiteConfig, SiteSettings } from "./keys";
import { HEALTH_PORT, LIVE, MOUNTS, PASSWORD_MOUNT, PEER_PORT, SETTINGS_FOLDER } from "./names";
import { nginxFiles, type NginxSettings } from "./nginx/files";
import type { FolderSettings } from "./nginx/folder-conf";
import { upstreamOf } from "./nginx/proxy";

/** Describes the content that the pods publish. A stack with no content has the starter page instead. */
export interface PodContent {
  /** The id of the folder's release, or of the image and the path in it. */
  readonly release: string;
  /** The id of the earlier release whose removed assets may still be served. It is used only for image content. */
  readonly lingering: string;
  readonly folder?: FolderSettings;
}

const SCRIPTS = ["common", "start", "copy", "publish", "follow", "stage", "stage-image", "link", "rules", "convert"];

/** Egress to the internet excludes the private ranges, carrier-grade NAT, and the link-local metadata range. */
const PUBLIC_ADDRESSES = { cidr: "0.0.0.0/0", except: [...PRIVATE_RANGES, "100.64.0.0/10", "169.254.0.0/16"] };

const PROBES = {
  // start.sh may first have to restore a large site's files on the volume, so nginx has an hour to start.
  startupProbe: { failureThreshold: 3600 },
  readinessProbe: { httpGet: { path: "/ready", port: HEALTH_PORT }, periodSeconds: 1 },
  // An overloaded nginx closes new connections, which would fail an HTTP probe. start.sh restarts an nginx that hangs.
  livenessProbe: { tcpSocket: { port: HEALTH_PORT }, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 },
};

/** Returns the files that the pods have in /etc/doks-nginx, by name. */
export const settingsFiles = (web: NginxSettings, folder?: FolderSettings): Record<string, string> => ({
  ...nginxFiles(web, folder),
  ...readShippedFiles(`${__dirname}/scripts`, [...SCRIPTS.map((name) => `${name}.sh`), "starter.html"]),
});

/** Hashes the pod's nginx config, scripts, env and mounts. A pod takes only a release that has the same hash. */
export function settingsHash(web: SiteConfig, content: PodContent | undefined, additions: PodPatch = {}): string {
  const { containers = [], volumes } = additions.template?.spec ?? {};
  const nginx = containers.find(({ name }) => name === "nginx");
  const added = pickBy({ env: nginx?.env, volumes, mounts: nginx?.volumeMounts }, isSet);
  return shortHashOf([settingsFiles(web, content?.folder), web.fallback, added]);
}

/** `settings` is the result of `settingsHash`. `peers` is the DNS name under which the pods find each other. */
export function siteContainers(
  web: SiteConfig,
  content: PodContent | undefined,
  settings: string,
  peers?: pulumi.Input<string>,
  hasPasswords = false,
): PodTemplate["spec"] {
  const { image, path } = web.content ?? {};
  const source = !content ? ["starter"] : image ? ["image", content.release, content.lingering] : ["folder", settings];
  const run = (script: string, ...args: string[]): string[] => ["sh", `${SETTINGS_FOLDER}/${script}`, ...args];
  const env = [
    { name: "PEERS", value: peers },
    { name: "FALLBACK", value: web.fallback },
  ].filter(({ value }) => value !== undefined);
  // A new pod waits 6 s before nginx starts, so that the other pods can find it despite the 5 s cluster DNS cache.
  const startDelay = peers ? [{ name: "LEAST_SECONDS", value: "6" }] : [];

  // nginx starts only after the init containers have ended, so it never serves a half-copied site.
  const shared = { image: web.image, resources: web.resources, volumeMounts: MOUNTS };
  const publish = {
    ...shared,
    name: "publish",
    command: run("publish.sh", ...source),
    env: unlessEmpty([...env, ...startDelay]),
  };
  // Kubernetes would expand $(NAME) in an argument, and reads $$ as a plain $.
  const copy = path ? [{ ...shared, name: "copy", image, command: run("copy.sh", path.split("$").join("$$")) }] : [];
  const nginx = {
    name: "nginx",
    command: run("start.sh", ...source),
    env: unlessEmpty(env),
    volumeMounts: hasPasswords ? [...MOUNTS, PASSWORD_MOUNT] : MOUNTS,
    ...PROBES,
  };
  return { initContainers: [...copy, publish], containers: [nginx] };
}

export function siteTraffic(web: SiteConfig): Pick<PodPatch, "ingress" | "egress"> {
  // If web.content is set, the pods fetch files from each other, so the NetworkPolicy must allow that traffic.
  const peers = [{ podSelector: { matchLabels: selectorOf(web) } }];
  const ports = [{ protocol: "TCP", port: PEER_PORT }];
  const targets = web.proxy.map((proxy) => upstreamOf(proxy, web.namespace));
  // Egress to a Service allows every port, because a NetworkPolicy sees the targetPort, not the Service's port.
  const inside = uniq(targets.flatMap(({ service }) => service?.namespace ?? [])).map((name) => ({
    to: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } }],
  }));
  const outside = uniq(targets.flatMap(({ service, port }) => (service ? [] : port))).map((port) => ({
    to: [{ ipBlock: PUBLIC_ADDRESSES }],
    ports: [{ protocol: "TCP", port }],
  }));
  const upstreams = [...inside, ...outside];
  return web.content
    ? { ingress: [{ from: peers, ports }], egress: [{ to: peers, ports }, ...upstreams] }
    : { egress: upstreams };
}

/** Hashes htpasswd with scrypt. A readable pod annotation derives from the result, so guessing must be slow. */
export const passwordFingerprint = (htpasswd: string, salt: string): string =>
  scryptSync(htpasswd, salt, 16).toString("hex");

export function createPodResources(
  { web, htpasswd }: SiteSettings,
  content: PodContent | undefined,
  { metadata, provider, additions }: CreateContext,
): { resources: pulumi.CustomResource[]; patch: PodPatch } {
  // An immutable ConfigMap gets a new name from Pulumi whenever its data changes, and that rolls the pods.
  const data = settingsFiles(web, content?.folder);
  const settings = new ConfigMap("settings", { metadata, immutable: true, data }, { provider });
  // The Secret is immutable too, so a changed password rolls the pods and has reached them all when `pulumi up` ends.
  const passwords = htpasswd
    ? [
        new Secret(
          "doks-nginx-auth",
          { metadata, immutable: true, stringData: pulumi.secret({ htpasswd }) },
          { provider },
        ),
      ]
    : [];
  const volumes = [
    { name: "settings", configMap: { name: settings.metadata.name } },
    { name: LIVE, configMap: { name: LIVE, optional: true } },
    ...passwords.map((secret) => ({ name: PASSWORD_MOUNT.name, secret: { secretName: secret.metadata.name } })),
  ];

  // This Service publishes pods that are not ready too, so that peers can resolve a pod before it gets visitors.
  const spec = {
    clusterIP: "None",
    publishNotReadyAddresses: true,
    selector: selectorOf(web),
    ports: [{ name: "peers", port: PEER_PORT }],
  };
  const peers = content ? [new Service("peers", { metadata, spec }, { provider })] : [];

  const hash = settingsHash(web, content, additions);
  const containers = siteContainers(web, content, hash, peers.map(dnsNameOf).at(0), passwords.length > 0);
  return {
    resources: [settings, ...passwords, ...peers],
    patch: { template: { spec: { ...containers, volumes } }, ...siteTraffic(web), dependsOn: peers },
  };
}
