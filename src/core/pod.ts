// The pod template: one nginx container that meets the `restricted` Pod Security Standard, with any patches merged in.
import type { core } from "@pulumi/kubernetes/types/input";
import {
  type ContainerSpec,
  DEFAULT_RESOURCES,
  type PodPatch,
  type PodTemplate,
  volumesOf,
  type WebArgs,
} from "./args";
import { merge, unlessEmpty } from "./merge";
import { CLAIM_PLACEHOLDER, POD_USER, PORT_SYSCTL, selectorOf, SITE_ROOT } from "./names";

/**
 * The nginx container's default command. The official image's configuration needs root and a writable root file system,
 * so this script writes one that needs neither. It also creates index.html if the volume has none.
 */
const SERVE_THE_VOLUME = `
[ -e ${SITE_ROOT}/index.html ] || hostname > ${SITE_ROOT}/index.html
cat > /dev/shm/nginx.conf <<END
pid /dev/shm/nginx.pid;
events {}
http {
  ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path /dev/shm/${use};`).join(" ")}
  include /etc/nginx/mime.types;
  access_log /dev/stdout;
  server { listen 80; root ${SITE_ROOT}; }
}
END
exec nginx -e stderr -c /dev/shm/nginx.conf -g "daemon off;"`;

/** Every container gets these settings, unless it has its own. */
export const CONTAINER_DEFAULTS = {
  // With the policy Always, a pod could not restart while the registry is down.
  imagePullPolicy: "IfNotPresent",
  securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  // Kubernetes copies the end of a failed container's log into the pod's status, where Pulumi shows it.
  terminationMessagePolicy: "FallbackToLogsOnError",
};

export const labelsOf = (web: WebArgs): Record<string, string> => ({ ...web.labels, ...selectorOf(web) });

export function podTemplate(web: WebArgs, patches: readonly PodPatch[]): core.v1.PodTemplateSpec {
  const { metadata, spec } = patches.reduce((base, { template }) => merge(base, template), nginxPod(web));
  const withDefaults = (own: ContainerSpec): ContainerSpec =>
    merge({ ...CONTAINER_DEFAULTS, name: own.name, resources: own.resources ?? DEFAULT_RESOURCES }, own);
  return {
    metadata,
    spec: {
      ...spec,
      initContainers: spec?.initContainers?.map(withDefaults),
      containers: spec?.containers?.map(withDefaults) ?? [],
    },
  };
}

function nginxPod(web: WebArgs): PodTemplate {
  const nginx = {
    name: "nginx",
    image: web.image,
    command: ["sh", "-c", SERVE_THE_VOLUME],
    resources: web.resources,
    ports: [{ name: "web", containerPort: 80 }],
    volumeMounts: volumesOf(web).map(({ name, mountPath }) => ({ name, mountPath })),
    startupProbe: { tcpSocket: { port: "web" }, periodSeconds: 1, failureThreshold: 60 },
    // The preStop sleep keeps nginx serving until the Service has dropped the pod. SIGQUIT then drains open requests.
    lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
  };
  // Each of web.volumes gets a dummy volume, which the StatefulSet controller replaces with the pod's own claim.
  // Without it, a preview's server-side dry run would reject a volumeMount whose claim template does not exist yet.
  const placeholders = Object.keys(web.volumes ?? {}).map((name) => ({
    name,
    persistentVolumeClaim: { claimName: CLAIM_PLACEHOLDER },
  }));
  const onAnotherNode = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: selectorOf(web) } };
  return merge<PodTemplate>(
    { spec: commonPodSpec(web) },
    {
      metadata: { labels: labelsOf(web) },
      spec: {
        containers: [nginx],
        volumes: unlessEmpty(placeholders),
        // A headless Service maps no ports, so nginx must listen on port 80. This sysctl allows that without root.
        securityContext: { sysctls: [{ name: PORT_SYSCTL, value: "80" }] },
        affinity: {
          podAntiAffinity: {
            preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: onAnotherNode }],
          },
        },
      },
    },
  );
}

/** Returns the settings that make any pod run unprivileged, on the nodes that the site may use. */
export function commonPodSpec(web: WebArgs): Omit<core.v1.PodSpec, "containers" | "initContainers" | "volumes"> {
  return {
    imagePullSecrets: unlessEmpty(web.imagePullSecrets?.map((name) => ({ name }))),
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: POD_USER,
      runAsGroup: POD_USER,
      fsGroup: POD_USER,
      fsGroupChangePolicy: "OnRootMismatch",
      seccompProfile: { type: "RuntimeDefault" },
    },
    nodeSelector: unlessEmpty(web.nodeSelector),
    tolerations: unlessEmpty(web.tolerations),
  };
}
