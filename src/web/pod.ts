import type { core } from "@pulumi/kubernetes/types/input";
import type { WebConfig } from "../config/schema";
import { CLAIM, selectorOf } from "./metadata";

const USER = 10001;
// nginx.conf and the scripts name these too.
const SITE_ROOT = "/usr/share/nginx/html";
const SETTINGS_FOLDER = "/etc/doks-nginx";
const HEALTH_PORT = 8081;
const SITE_MOUNT = "/site";

const MOUNTS = [
  { name: CLAIM, mountPath: SITE_ROOT },
  { name: "settings", mountPath: SETTINGS_FOLDER, readOnly: true },
];

/** What all containers share. */
function container(web: WebConfig, name: string, command: string[]): core.v1.Container {
  return {
    name,
    command,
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

/** nginx starts only after these, so it never serves a half-copied site. */
function initContainers(web: WebConfig): core.v1.Container[] {
  const publish = (what: string): core.v1.Container =>
    container(web, "publish", ["sh", `${SETTINGS_FOLDER}/publish.sh`, what]);
  // Kubernetes would expand $(NAME) in an argument; $$ is a plain $.
  const copy = (folder: string): core.v1.Container =>
    container(web, "copy", ["sh", `${SETTINGS_FOLDER}/copy.sh`, folder.split("$").join("$$")]);

  if (!web.content) return [publish("starter")];
  if (web.content.path) return [{ ...copy(web.content.path), image: web.content.image }, publish("site")];
  const volumeMounts = [...MOUNTS, { name: "site", mountPath: SITE_MOUNT, readOnly: true }];
  return [{ ...copy(`${SITE_MOUNT}/..data`), volumeMounts }, publish("site")];
}

export function podSpec(web: WebConfig, volumes: core.v1.Volume[]): core.v1.PodSpec {
  return {
    initContainers: initContainers(web),
    containers: [
      {
        ...container(web, "nginx", ["nginx", "-e", "stderr", "-c", `${SETTINGS_FOLDER}/nginx.conf`]),
        ports: [{ name: "web", containerPort: 80 }],
        readinessProbe: { httpGet: { path: "/", port: HEALTH_PORT }, periodSeconds: 2 },
        livenessProbe: { tcpSocket: { port: "web" }, periodSeconds: 10 },
        // Keeps serving while the Service forgets the pod. The image's SIGQUIT then lets open requests finish.
        lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
      },
    ],
    volumes,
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
