// What is deployed, in the config's own terms. The guards, the plan and the report all use this one value.
import type { StateResource } from "../clients/pulumi/state";
import type { BackupsConfig, WebConfig } from "../config/schema";
import type { Rules } from "../nginx/netlify/types";
import type { ClusterSettings, PoolSettings } from "./provider-outputs";

export interface Deployed {
  readonly isProtected: boolean;
  readonly cluster?: DeployedCluster;
  /** The extra pools, by name. */
  readonly pools: ReadonlyMap<string, DeployedPool>;
  readonly web?: DeployedWeb;
  readonly certificate?: { readonly name: string; readonly domains: readonly string[]; readonly hasFailed: boolean };
  /** Also those that a run has replaced, and has still to delete. */
  readonly certificateNames: readonly string[];
  /** What the load balancer's Service had at the last `up`. */
  readonly loadBalancer?: { readonly ip?: string; readonly ipv6?: string };
  /** The output of the last `up`. A project of the user's own may export none. */
  readonly url?: string;
  readonly hasAlerts: boolean;
  readonly alerts: Readonly<Record<"down" | "certificate", StateResource | undefined>>;
  /** The egress rules of the site's NetworkPolicy. */
  readonly egress?: unknown;
  /** The name of the certificate that the load balancer has. */
  readonly servedCertificate?: string;
  /** The load balancer's other names. Undefined if there is no load balancer. */
  readonly aliases?: readonly string[];
  /** Undefined unless the CronJob is deployed. */
  readonly backups?: BackupsConfig;
  readonly published?: Published;
  /** The cluster of the last `up`. A refresh drops one that it cannot find, but leaves this. */
  readonly lastCluster?: { readonly id: string; readonly vpcUuid?: string };
  /** Of the DNS records that the stack has made. */
  readonly recordIds: readonly string[];
  readonly hasHostnameRecord: boolean;
  /** What a rebuild has replaced, but has not got round to deleting. */
  readonly pendingDeletes: readonly PendingDelete[];
  /** The namespace that the stack has made, and any that a run was making when it was killed. */
  readonly ownNamespaces: readonly ObjectRef[];
  /** The cluster's toggles whose removal the last runs have carried out. The lock remembers them. */
  readonly togglesSwitchedOff: readonly string[];
  /** Only from a state that was exported with its secrets. */
  readonly kubeconfig?: string;
}

export interface DeployedCluster {
  readonly id: string;
  /** False for a cluster that the stack only uses. */
  readonly isManaged: boolean;
  readonly settings: ClusterSettings;
  /** What the provider was last sent. */
  readonly inputs: Readonly<Record<string, unknown>>;
  /** If so, `settings` may hold values that DigitalOcean never took. */
  readonly lastUpdateFailed: boolean;
}

export interface DeployedPool {
  readonly settings: PoolSettings;
  /** This is false for a pool that only an earlier version has deployed. */
  readonly isMarked?: boolean;
  readonly lastUpdateFailed: boolean;
}

export interface DeployedWeb {
  readonly clusterId: string;
  /** A run that stopped early may have left the namespace and nothing else. */
  readonly settings: Pick<WebConfig, "namespace"> &
    Partial<Pick<WebConfig, "name" | "serviceName" | "replicas" | "storage" | "storageClass">>;
}

/** Where a Kubernetes object is. A namespace counts as being in itself. */
export interface ObjectRef {
  readonly clusterId: string;
  readonly namespace: string;
  readonly name: string;
}

export interface PendingDelete extends ObjectRef {
  /** The key under `web` that gave it its name. */
  readonly key: "namespace" | "name" | "serviceName";
}

/** What the pod template has, and the ConfigMap `desired`. */
export interface Published {
  /** Undefined for the starter page. */
  readonly release?: string;
  /** For an image: the release whose assets may linger. */
  readonly lingering?: string;
  /** Undefined unless this version has published a folder. */
  readonly folder?: {
    readonly files: number;
    readonly hasHomePage: boolean;
    /** The folder was published for the settings with this hash. */
    readonly settings: string;
    /** This is the packed source of its rules, if it has any. */
    readonly rules?: string;
  };
  /** This is the hash of the pod template's nginx settings. It is undefined unless the pods serve a folder. */
  readonly settings?: string;
  /** An earlier version kept the folder's rules among the settings. This is undefined for any other. */
  readonly rulesInSettings?: Rules;
  /** The size that a run may have grown the claims to, before its rollout. */
  readonly storage?: string;
  readonly fallback?: string;
  readonly annotations: Readonly<Record<string, unknown>>;
  /** Of the nginx container. */
  readonly image?: string;
  readonly cpuRequest?: string;
  /** web.nginx, as the pods have it. Undefined if the state has lost that. */
  readonly nginx?: string;
  /** The text of RULES_LIST. */
  readonly rules: string;
}
