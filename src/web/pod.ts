import type { core } from "@pulumi/kubernetes/types/input";
import * as pulumi from "@pulumi/pulumi";
import { selectorOf } from "../common/names";
import { unlessEmpty } from "../common/values";
import type { WebConfig } from "../config/schema";
import type { FolderSettings } from "../nginx/folder-conf";
import type { Rules } from "../nginx/netlify/types";
import type { Additions } from "./additions";
import { commonPodSpec, RESTRICTED, UNPRIVILEGED } from "./common-pod";
import { HEALTH_PORT, MOUNTS, SETTINGS_FOLDER } from "./reserved";

export interface ContentArgs {
  /** The id of the folder, or of the image and the path in it. */
  readonly release: string;
  /** For an image: the release whose assets may linger. */
  readonly lingering: string;
  readonly folder?: FolderSettings;
  /** A folder's rules are no part of the pod, but nginx must accept them together with the pod's settings. */
  readonly rules?: Rules;
}

export interface PodArgs {
  readonly labels: Record<string, string>;
  readonly volumes: core.v1.Volume[];
  readonly content?: ContentArgs;
  /** The hash of the settings, by which a pod knows whether a folder's release is for it. */
  readonly settings: string;
  /** The name under which the pods find each other, if there is content to share. */
  readonly peers?: pulumi.Input<string>;
  readonly additions: Additions;
  readonly hashes: Record<string, string>;
}

const SIDECAR_RESOURCES = { requests: { cpu: "10m", memory: "16Mi" }, limits: { memory: "64Mi" } };

const PROBES = {
  // Repairing a large site may take long.
  startupProbe: { tcpSocket: { port: "web" }, periodSeconds: 1, failureThreshold: 3600 },
  readinessProbe: { httpGet: { path: "/ready", port: HEALTH_PORT }, periodSeconds: 1 },
  // An overloaded nginx closes new connections, which would fail an HTTP probe. start.sh restarts one that hangs.
  livenessProbe: { tcpSocket: { port: HEALTH_PORT }, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 },
};

/** What all containers share. */
function container(web: WebConfig, name: string, script: string, args: string[]): core.v1.Container {
  return {
    ...RESTRICTED,
    name,
    command: ["sh", `${SETTINGS_FOLDER}/${script}`, ...args],
    image: web.image,
    resources: web.resources,
    volumeMounts: MOUNTS,
  };
}

function containersOf(
  web: WebConfig,
  { content, settings, peers, additions }: PodArgs,
): Pick<core.v1.PodSpec, "initContainers" | "containers"> {
  const { image, path } = web.content ?? {};
  const source = !content ? ["starter"] : image ? ["image", content.release, content.lingering] : ["folder", settings];
  const env = [
    { name: "PEERS", value: peers },
    { name: "FALLBACK", value: web.fallback },
  ].filter(({ value }) => value !== undefined);

  // publish.sh says why a pod with peers takes its time.
  const untilKnown = peers ? [{ name: "LEAST_SECONDS", value: "6" }] : [];

  // nginx starts only after these, so it never serves a half-copied site.
  const initContainers: core.v1.Container[] = [
    { ...container(web, "publish", "publish.sh", source), env: unlessEmpty([...env, ...untilKnown]) },
  ];
  // Kubernetes would expand $(NAME) in an argument; $$ is a plain $.
  if (path) initContainers.unshift({ ...container(web, "copy", "copy.sh", [path.split("$").join("$$")]), image });

  const nginx = {
    ...container(web, "nginx", "start.sh", source),
    env: unlessEmpty([...env, ...(additions.env ?? [])]),
    volumeMounts: [...MOUNTS, ...(additions.mounts ?? [])],
    ...PROBES,
    ports: [{ name: "web", containerPort: 80 }],
    // Keeps serving while the Service forgets the pod. The image's SIGQUIT then lets open requests finish.
    lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
  };
  return { initContainers, containers: [nginx, ...(additions.sidecars ?? []).map(asSidecar)] };
}

function asSidecar(own: core.v1.Container): core.v1.Container {
  const securityContext = pulumi
    .output(own.securityContext)
    .apply((given) => ({ ...RESTRICTED.securityContext, ...given }));
  return { ...RESTRICTED, resources: SIDECAR_RESOURCES, ...own, securityContext };
}

export function podTemplate(web: WebConfig, args: PodArgs): core.v1.PodTemplateSpec {
  const { labels, additions, hashes } = args;
  const annotations = { ...additions.annotations, ...hashes };
  return { metadata: { labels, annotations }, spec: podSpec(web, args) };
}

function podSpec(web: WebConfig, args: PodArgs): core.v1.PodSpec {
  return {
    ...commonPodSpec(web),
    ...containersOf(web, args),
    volumes: [...args.volumes, ...(args.additions.volumes ?? [])],
    // A headless Service maps no ports, so nginx must really listen on 80.
    securityContext: { ...UNPRIVILEGED, sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "80" }] },
    affinity: {
      podAntiAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: [
          {
            weight: 100,
            podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: selectorOf(web) } },
          },
        ],
      },
    },
  };
}
