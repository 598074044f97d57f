// What every pod of the stack has in common: it passes the `restricted` level, and runs on the nodes that the site may use.
import type { core } from "@pulumi/kubernetes/types/input";
import { unlessEmpty } from "../common/values";
import type { WebConfig } from "../config/schema";

const USER = 10001;

export const UNPRIVILEGED = {
  runAsNonRoot: true,
  runAsUser: USER,
  runAsGroup: USER,
  fsGroup: USER,
  fsGroupChangePolicy: "OnRootMismatch",
  seccompProfile: { type: "RuntimeDefault" },
};

/** For each container. */
export const RESTRICTED = {
  // With Always, a restart would depend on the registry.
  imagePullPolicy: "IfNotPresent",
  securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  // Puts the end of a failed container's log into the pod's status, where Pulumi finds it.
  terminationMessagePolicy: "FallbackToLogsOnError",
};

export function commonPodSpec(web: WebConfig): Omit<core.v1.PodSpec, "containers"> {
  return {
    imagePullSecrets: unlessEmpty(web.imagePullSecrets.map((name) => ({ name }))),
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: UNPRIVILEGED,
    nodeSelector: unlessEmpty(web.nodeSelector),
    tolerations: unlessEmpty(web.tolerations),
  };
}
