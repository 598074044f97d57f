import type { core } from "@pulumi/kubernetes/types/input";
import type { WebConfig } from "../config/schema";
import { selectorOf } from "./metadata";
import { HEALTH_PORT, SETTINGS_FOLDER, SITE_ROOT } from "./nginx-conf";
import { COPY_SCRIPT } from "./publish-script";

export const CLAIM = "www";
const USER = 10001;
const SITE_MOUNT = "/site";

export function podSpec(web: WebConfig, volumes: core.v1.Volume[]): core.v1.PodSpec {
  const mounts = [
    { name: CLAIM, mountPath: SITE_ROOT },
    { name: "settings", mountPath: SETTINGS_FOLDER, readOnly: true },
  ];
  const container = (name: string, command: string[], more: Partial<core.v1.Container> = {}): core.v1.Container => ({
    name,
    command,
    image: web.image,
    // With Always, a restart would depend on the registry.
    imagePullPolicy: "IfNotPresent",
    resources: web.resources,
    volumeMounts: mounts,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    // Puts nginx's own complaint into the pod's status, where Pulumi finds it.
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...more,
  });
  // Kubernetes would expand $(NAME) in an argument; $$ is a plain $.
  const copyFrom = (folder: string): string[] => ["sh", "-c", COPY_SCRIPT, "copy", folder.split("$").join("$$")];
  const copy = web.content?.path
    ? container("copy", copyFrom(web.content.path), { image: web.content.image })
    : container("copy", copyFrom(`${SITE_MOUNT}/..data`), {
        volumeMounts: [...mounts, { name: "site", mountPath: SITE_MOUNT, readOnly: true }],
      });
  const publish = container("publish", ["sh", `${SETTINGS_FOLDER}/publish.sh`, web.content ? "site" : "starter"]);

  return {
    initContainers: web.content ? [copy, publish] : [publish],
    containers: [
      container("nginx", ["nginx", "-e", "stderr", "-c", `${SETTINGS_FOLDER}/nginx.conf`], {
        ports: [{ name: "web", containerPort: 80 }],
        readinessProbe: { httpGet: { path: "/", port: HEALTH_PORT }, periodSeconds: 2 },
        livenessProbe: { tcpSocket: { port: "web" }, periodSeconds: 10 },
        // Keeps serving while the Service forgets the pod. The image's SIGQUIT then lets open requests finish.
        lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
      }),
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
