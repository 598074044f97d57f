// Names and labels by which Kubernetes, and the rest of the program, find the StatefulSet's pods and claims.
interface HasName {
  /** The name of the StatefulSet. */
  readonly name: string;
}

/** The name of the volume claim template that holds the site. */
export const CLAIM = "www";

/** A dummy claimName for each of web.volumes. The StatefulSet controller puts in the pod's own claim name. */
export const CLAIM_PLACEHOLDER = "from-the-claim-template";

/** The path at which nginx mounts the site's volume. */
export const SITE_ROOT = "/usr/share/nginx/html";

export const podName = ({ name }: HasName, ordinal: number): string => `${name}-${ordinal}`;
export const claimName = (web: HasName, ordinal: number, template = CLAIM): string =>
  `${template}-${podName(web, ordinal)}`;

/** Parses a claim name such as www-web-0 into StatefulSet name and ordinal. Returns undefined for any other name. */
export function ownerOfClaim(claim: string): { name: string; ordinal: number } | undefined {
  const [, name, ordinal] = new RegExp(`^${CLAIM}-(.+)-(\\d+)$`).exec(claim) ?? [];
  return name ? { name, ordinal: Number(ordinal) } : undefined;
}

export const selectorOf = ({ name }: HasName): Record<string, string> => ({
  "app.kubernetes.io/name": "nginx",
  "app.kubernetes.io/instance": name,
});

/** This annotation makes Pulumi force server-side apply conflicts, and so overwrite a field changed with kubectl. */
export const FORCE_APPLY = { "pulumi.com/patchForce": "true" };

/** This StatefulSet annotation stores the claims' size at zero replicas, when no claim patch in the state holds it. */
export const CLAIM_SIZE = "doks-nginx/claim-size";

/**
 * This annotation puts the StatefulSet's serviceName on each PersistentVolumeClaimPatch. A new serviceName replaces the
 * StatefulSet and perhaps its claims, and the changed annotation makes Pulumi apply the patches again.
 */
export const CLAIM_SERVICE = "doks-nginx/service";
export const claimAnnotations = (serviceName: string): Record<string, string> => ({
  ...FORCE_APPLY,
  [CLAIM_SERVICE]: serviceName,
});

/** The delete timeout of our extra node pools. The odd value identifies them in Pulumi's state, among a user's own. */
export const POOL_DELETE_SECONDS = 1801;

/** Every container runs as this user and group, which owns the files on the volumes. */
export const POD_USER = 10001;

/** This sysctl sets the lowest port that a process without root may listen on. */
export const PORT_SYSCTL = "net.ipv4.ip_unprivileged_port_start";
