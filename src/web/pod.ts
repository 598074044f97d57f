import type { core } from "@pulumi/kubernetes/types/input";
import type * as pulumi from "@pulumi/pulumi";
import type { WebConfig } from "../config/schema";
import { CLAIM, selectorOf, SITE_ROOT } from "../site/names";

export interface PodArgs {
  readonly volumes: core.v1.Volume[];
  /** The id of the folder to serve, if the content is one. */
  readonly release?: string;
  /** The name under which the pods find each other, if there is content to share. */
  readonly peers?: pulumi.Input<string>;
}

const USER = 10001;
// nginx.conf and the scripts name these too.
const SETTINGS_FOLDER = "/etc/doks-nginx";
const HEALTH_PORT = 8081;
const MOUNTS = [
  { name: CLAIM, mountPath: SITE_ROOT },
  { name: "settings", mountPath: SETTINGS_FOLDER, readOnly: true },
  { name: "edge", mountPath: "/etc/doks-nginx-edge", readOnly: true },
];

const PROBES = {
  // Repairing a large site may take long.
  startupProbe: { tcpSocket: { port: "web" }, periodSeconds: 1, failureThreshold: 3600 },
  // The other pods must find this one before its pages send visitors to them, and cluster DNS caches for 5 seconds.
  readinessProbe: { httpGet: { path: "/ready", port: HEALTH_PORT }, initialDelaySeconds: 5, periodSeconds: 1 },
  // This fails once the site is gone from the volume, and the restart puts it back.
  livenessProbe: { httpGet: { path: "/alive", port: HEALTH_PORT }, periodSeconds: 3, timeoutSeconds: 3 },
};

/** What all containers share. */
function container(web: WebConfig, name: string, script: string, args: string[]): core.v1.Container {
  return {
    name,
    command: ["sh", `${SETTINGS_FOLDER}/${script}`, ...args],
    image: web.image,
    // With Always, a restart would depend on the registry.
    imagePullPolicy: "IfNotPresent",
    resources: web.resources,
    volumeMounts: MOUNTS,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    // Puts nginx's own complaint into the pod's status, where Pulumi finds it.
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

function containersOf(
  web: WebConfig,
  { release, peers }: PodArgs,
): Pick<core.v1.PodSpec, "initContainers" | "containers"> {
  const { image, path } = web.content ?? {};
  let source = ["starter"];
  if (release) source = ["folder", release];
  if (image) source = ["image"];
  const env = [
    { name: "PEERS", value: peers },
    { name: "FALLBACK", value: web.fallback },
  ].filter(({ value }) => value !== undefined);
  const common = env.length > 0 ? { env } : {};

  // nginx starts only after these, so it never serves a half-copied site.
  const initContainers = [{ ...container(web, "publish", "publish.sh", source), ...common }];
  // Kubernetes would expand $(NAME) in an argument; $$ is a plain $.
  if (path) initContainers.unshift({ ...container(web, "copy", "copy.sh", [path.split("$").join("$$")]), image });

  const nginx = {
    ...container(web, "nginx", "start.sh", source),
    ...common,
    ...PROBES,
    ports: [{ name: "web", containerPort: 80 }],
    // Keeps serving while the Service forgets the pod. The image's SIGQUIT then lets open requests finish.
    lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
  };
  return { initContainers, containers: [nginx] };
}

export function podSpec(web: WebConfig, args: PodArgs): core.v1.PodSpec {
  return {
    ...containersOf(web, args),
    volumes: args.volumes,
    imagePullSecrets: web.imagePullSecrets.length > 0 ? web.imagePullSecrets.map((name) => ({ name })) : undefined,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: USER,
      runAsGroup: USER,
      fsGroup: USER,
      fsGroupChangePolicy: "OnRootMismatch",
      seccompProfile: { type: "RuntimeDefault" },
      // A headless Service maps no ports, so nginx must really listen on 80.
      sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "80" }],
    },
    nodeSelector: Object.keys(web.nodeSelector).length > 0 ? web.nodeSelector : undefined,
    tolerations: web.tolerations.length > 0 ? web.tolerations : undefined,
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
