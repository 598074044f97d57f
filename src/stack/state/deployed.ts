// Reads what is deployed from the stack's state. Pulumi plans against the state, so the guards use the state too.
import { get, has } from "lodash";
import { z } from "zod";
import type { State, StateResource } from "../../clients/pulumi/state";
import { largestSize } from "../../common/quantities";
import {
  CLAIM,
  CLAIM_PLACEHOLDER,
  CLAIM_SERVICE,
  CLAIM_SIZE,
  ownerOfClaim,
  POOL_DELETE_SECONDS,
} from "../../core/names";
import { type PodRequests, requestsIn } from "../config/pod-requests";
import type { WebConfig } from "../config/schema";
import { clusterSettings, type ClusterSettings, poolSettings, type PoolSettings } from "./provider-outputs";
import {
  asIfWithoutParents,
  BUDGET_ID,
  claimPatchOf,
  CLUSTER_ID,
  EXISTING_CLUSTER_ID,
  isCurrent,
  lastUpdateFailed,
  LOCK_ID,
  nameOf,
  NAMESPACE_ID,
  NETWORK_POLICY_ID,
  PROVIDER_ID,
  type Resources,
  resourcesOf,
  SERVICE_ID,
  STATEFUL_SET_ID,
  textAt,
  typeAndName,
  typeOf,
  TYPES,
} from "./resources";

export interface Deployed {
  readonly isProtected: boolean;
  readonly cluster?: DeployedCluster;
  /** The node pools other than the default pool, by name. */
  readonly pools: ReadonlyMap<string, DeployedPool>;
  readonly web?: DeployedWeb;
  readonly pods?: DeployedPods;
  readonly resources: Resources;
  /** The ids of the last `up`'s cluster and VPC. They are kept even if a refresh drops the cluster from the state. */
  readonly lastCluster?: { readonly id: string; readonly vpcUuid?: string };
  /** The Kubernetes objects that an unfinished rebuild has replaced but not yet deleted. */
  readonly pendingDeletes: readonly PendingDelete[];
  /** The namespace that the stack created, and any namespace that a killed run was creating. */
  readonly ownNamespaces: readonly ObjectRef[];
  /** The cluster options, such as routingAgent, that an earlier run disabled because their config keys were removed. */
  readonly togglesSwitchedOff: readonly string[];
  /** The kubeconfig is available only if the state was exported with --show-secrets. */
  readonly kubeconfig?: string;
}

export interface DeployedCluster {
  readonly id: string;
  /** A cluster that the stack uses through cluster.existing is not managed. */
  readonly isManaged: boolean;
  readonly settings: ClusterSettings;
  /** The inputs that Pulumi last sent to the provider. */
  readonly inputs: Readonly<Record<string, unknown>>;
  /** True if the cluster's last update failed. `settings` may then hold values that DigitalOcean rejected. */
  readonly lastUpdateFailed: boolean;
}

export interface DeployedPool {
  readonly settings: PoolSettings;
  /** True if the pool has the delete timeout that identifies our own pools. Earlier versions did not set it. */
  readonly isMarked?: boolean;
  readonly lastUpdateFailed: boolean;
}

export interface DeployedWeb {
  readonly clusterId: string;
  /** The deployed `web` values. Only `namespace` is known if a run stopped before it created the StatefulSet. */
  readonly settings: Pick<WebConfig, "namespace"> &
    Partial<Pick<WebConfig, "name" | "serviceName" | "replicas" | "storage" | "storageClass">> & {
      /** The volumes other than the site's own, by name. */
      readonly volumes?: Readonly<Record<string, { readonly storage: string; readonly storageClass?: string }>>;
    };
}

/** The location of a Kubernetes object. A Namespace has its own name in `namespace`. */
interface ObjectRef {
  readonly clusterId: string;
  readonly namespace: string;
  readonly name: string;
}

interface PendingDelete extends ObjectRef {
  /** The config key under `web` that names the object. */
  readonly key: "namespace" | "name" | "serviceName";
}

/** The StatefulSet's pod template and the pods' NetworkPolicy, as the program last declared them. */
export interface DeployedPods {
  readonly replicas?: number;
  readonly keepsVolumes: boolean;
  readonly annotations: Readonly<Record<string, unknown>>;
  /** The image of the nginx container. */
  readonly image?: string;
  readonly requests: PodRequests;
  /** The mount path of each of web.volumes, by the volume's name. */
  readonly volumes: Readonly<Record<string, string>>;
  readonly egress?: unknown;
}

const NAMED_BY: Readonly<Record<string, PendingDelete["key"] | undefined>> = {
  [NAMESPACE_ID]: "namespace",
  [SERVICE_ID]: "serviceName",
  [STATEFUL_SET_ID]: "name",
  [BUDGET_ID]: "name",
};

const metadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  annotations: z.record(z.string(), z.unknown()).optional(),
});
const claimSpec = z.object({
  storageClassName: z.string().optional(),
  resources: z.object({ requests: z.object({ storage: z.string() }) }),
});
const claimOutputs = z.object({ metadata, spec: claimSpec });
type Claim = z.infer<typeof claimOutputs>;
const statefulSetOutputs = z.object({
  metadata,
  spec: z.object({
    serviceName: z.string(),
    replicas: z.number(),
    volumeClaimTemplates: z.array(z.object({ metadata: metadata.optional(), spec: claimSpec })).min(1),
  }),
});
const lockOutputs = z.object({ togglesSwitchedOff: z.array(z.string()) });
const lastCluster = z
  .object({ clusterId: z.string(), vpcUuid: z.string().optional() })
  .transform(({ clusterId, vpcUuid }) => ({ id: clusterId, vpcUuid }));
const providerInputs = z.object({ clusterIdentifier: z.string() });
/** A state exported with --show-secrets holds each secret as JSON in the field `plaintext`. */
const revealedSecret = z
  .object({ plaintext: z.string() })
  .transform(({ plaintext }): unknown => JSON.parse(plaintext))
  .pipe(z.string());

const valuesOf = ({ inputs, outputs }: StateResource): unknown => ({ ...inputs, ...outputs });

export function deployedIn(state: State): Deployed {
  const all = asIfWithoutParents([...state.resources, ...state.pending_operations.map(({ resource }) => resource)]);
  const [resources, pending] = [all.slice(0, state.resources.length), all.slice(state.resources.length)];
  const stack = resources.find((one) => typeOf(one) === TYPES.stack);
  const index = resourcesOf(resources, stack?.outputs);
  const [{ find }, current] = [index, resources.filter(isCurrent)];

  const cluster = find(CLUSTER_ID) ?? find(EXISTING_CLUSTER_ID);
  const statefulSet = find(STATEFUL_SET_ID);
  // Prefer the StatefulSet's location: after a half-finished move to a new namespace, the data is still in the old one.
  const anchor = statefulSet ?? find(NAMESPACE_ID);
  const ref = anchor && refOf(anchor, resources);
  const ownPatches = current.filter(isOwnClaimPatch);
  const patches = ownPatches.filter((patch) => refOf(patch, resources).clusterId === ref?.clusterId);
  const namespaces = [...current, ...pending].filter((resource) => typeAndName(resource) === NAMESPACE_ID);
  return {
    isProtected: [CLUSTER_ID, NAMESPACE_ID, STATEFUL_SET_ID, LOCK_ID].some((end) => find(end)?.protect),
    cluster: cluster && clusterIn(cluster),
    pools: new Map(current.filter((one) => isOwnPool(one, find(LOCK_ID))).map((pool) => [nameOf(pool), poolIn(pool)])),
    web: ref && webIn(ref, statefulSet, patches),
    pods: readPods(index),
    resources: index,
    lastCluster: [find(LOCK_ID), stack].map((one) => lastCluster.safeParse(one?.outputs).data).find(Boolean),
    pendingDeletes: pendingDeletesIn(resources),
    ownNamespaces: namespaces.map((namespace) => refOf(namespace, resources)),
    togglesSwitchedOff: lockOutputs.safeParse(find(LOCK_ID)?.outputs).data?.togglesSwitchedOff ?? [],
    kubeconfig: revealedSecret.safeParse(find(PROVIDER_ID)?.inputs.kubeconfig).data,
  };
}

export function readPods({ find }: Resources): DeployedPods | undefined {
  const statefulSet = find(STATEFUL_SET_ID);
  if (!statefulSet) return undefined;
  const { spec } = statefulSet.inputs;
  return {
    replicas: z.number().safeParse(get(spec, "replicas")).data,
    keepsVolumes: get(spec, "persistentVolumeClaimRetentionPolicy.whenScaled") !== "Delete",
    annotations: z.record(z.string(), z.unknown()).catch({}).parse(get(spec, "template.metadata.annotations")),
    image: textAt(spec, "template.spec.containers[0].image"),
    requests: requestsIn(get(spec, "template.spec")),
    volumes: extraMountsIn(get(spec, "template.spec")),
    egress: get(find(NETWORK_POLICY_ID)?.inputs, "spec.egress"),
  };
}

/** Returns the mount paths of web.volumes from the pod spec, because the claim templates in the inputs are stale. */
function extraMountsIn(pod: unknown): Record<string, string> {
  const list = z.array(z.looseObject({ name: z.string() })).catch([]);
  const mounts = list.parse(get(pod, "containers[0].volumeMounts"));
  const placeholders = list
    .parse(get(pod, "volumes"))
    .filter((volume) => get(volume, "persistentVolumeClaim.claimName") === CLAIM_PLACEHOLDER);
  return Object.fromEntries(
    placeholders.map(({ name }) => [
      name,
      textAt(
        mounts.find((mount) => mount.name === name),
        "mountPath",
      ) ?? "",
    ]),
  );
}

function clusterIn(resource: StateResource): DeployedCluster {
  return {
    id: z.string().parse(resource.id),
    isManaged: !resource.external,
    settings: clusterSettings.parse(valuesOf(resource)),
    inputs: resource.inputs,
    lastUpdateFailed: lastUpdateFailed(resource),
  };
}

/** The program marks its own pools with a distinctive delete timeout, which the state records. */
const isMarkedPool = (pool: StateResource): boolean => pool.customTimeouts?.delete === POOL_DELETE_SECONDS;

/**
 * Tells whether this program, and not a user's code, created a node pool. Earlier versions did not mark their pools, so
 * until the Lock resource's output `marksPools` is true, a pool also counts if its Pulumi and DigitalOcean names match.
 */
function isOwnPool(pool: StateResource, lock?: StateResource): boolean {
  if (typeOf(pool) !== TYPES.pool || pool.external) return false;
  return isMarkedPool(pool) || (!lock?.outputs.marksPools && pool.inputs.name === nameOf(pool));
}

/**
 * A PersistentVolumeClaimPatch is ours, not a user's, if it is named www-N or has the annotation CLAIM_SERVICE. Earlier
 * versions did not always set that annotation, but they patched only the www claims.
 */
const isOwnClaimPatch = (patch: StateResource): boolean =>
  typeOf(patch) === TYPES.claim &&
  (claimPatchOf(nameOf(patch))?.volume === CLAIM || has(patch.inputs, ["metadata", "annotations", CLAIM_SERVICE]));

function poolIn(resource: StateResource): DeployedPool {
  return {
    settings: { ...poolSettings.parse(valuesOf(resource)), id: z.string().parse(resource.id) },
    isMarked: isMarkedPool(resource),
    lastUpdateFailed: lastUpdateFailed(resource),
  };
}

function refOf(object: StateResource, all: StateResource[]): ObjectRef {
  const provider = all.find(({ urn, id }) => `${urn}::${id}` === object.provider);
  const { name, namespace = name } = z.object({ metadata }).parse(valuesOf(object)).metadata;
  // A killed run's pending operation can outlive its provider, and then the cluster is unknown.
  return { clusterId: provider ? providerInputs.parse(provider.inputs).clusterIdentifier : "", namespace, name };
}

function pendingDeletesIn(all: StateResource[]): PendingDelete[] {
  return all.flatMap((resource) => {
    const key = NAMED_BY[typeAndName(resource)];
    return key && resource.delete ? [{ ...refOf(resource, all), key }] : [];
  });
}

function webIn(ref: ObjectRef, statefulSet: StateResource | undefined, patches: StateResource[]): DeployedWeb {
  const { clusterId, namespace } = ref;
  const claimsOf = (volume: string): Claim[] =>
    patches
      .filter((patch) => claimPatchOf(nameOf(patch))?.volume === volume)
      .flatMap((patch) => claimOutputs.safeParse(valuesOf(patch)).data ?? [])
      .filter(({ metadata }) => metadata.namespace === namespace);
  if (!statefulSet) return { clusterId, settings: { namespace, ...fromClaims(claimsOf(CLAIM)) } };

  const { metadata, spec } = statefulSetOutputs.parse(valuesOf(statefulSet));
  const { name } = metadata;
  const { serviceName, replicas } = spec;
  const [[, site], ...extra] = spec.volumeClaimTemplates.map((template) => {
    const volume = template.metadata?.name ?? CLAIM;
    const claims = claimsOf(volume).filter((claim) => claim.metadata.name.replace(/-\d+$/, "") === `${volume}-${name}`);
    // A volumeClaimTemplate is immutable, so it keeps its first size while the PersistentVolumeClaims grow.
    return [
      volume,
      { storage: largestSize([template, ...claims].map(sizeOf)), storageClass: template.spec.storageClassName },
    ] as const;
  });
  const storage = largestSize([site.storage, String(metadata.annotations?.[CLAIM_SIZE])]);
  const volumes = Object.fromEntries(extra);
  return { clusterId, settings: { namespace, name, serviceName, replicas, ...site, storage, volumes } };
}

/** Recovers the name, volume size and StorageClass of a deleted StatefulSet from its PersistentVolumeClaims. */
function fromClaims(claims: Claim[]): Partial<DeployedWeb["settings"]> {
  if (claims.length === 0) return {};
  const [{ metadata, spec }] = claims;
  return {
    name: ownerOfClaim(metadata.name)?.name,
    storage: largestSize(claims.map(sizeOf)),
    storageClass: spec.storageClassName,
  };
}

const sizeOf = ({ spec }: Pick<Claim, "spec">): string => spec.resources.requests.storage;
