// From the stack's state to what is deployed. The engine plans against the state, so the guards must too.
import { get } from "lodash";
import { z } from "zod";
import type { State, StateResource } from "../clients/pulumi/state";
import { ownerOfClaim } from "../common/names";
import { mebibytes } from "../common/quantities";
import { addressesIn, ANNOTATION_PREFIX } from "../edge/annotations";
import { aliasesIn } from "../nginx/edge-conf";
import { CLAIM_SIZE } from "../web/metadata";
import type { Deployed, DeployedCluster, DeployedPool, DeployedWeb, ObjectRef, PendingDelete } from ".";
import {
  asIfWithoutParents,
  CLUSTER,
  EXISTING_CLUSTER,
  isMarkedPool,
  isOwnPool,
  isOwnRecord,
  LOCK,
  nameOf,
  NAMESPACE,
  STATEFUL_SET,
  typeAndName,
  typeOf,
  TYPES,
} from "./own-resources";
import { clusterSettings, poolSettings } from "./provider-outputs";
import { publishedBy, variables } from "./published";

// These are the ends of our resources' URNs.
const PROVIDER = "pulumi:providers:kubernetes::cluster";
const BACKUPS = "kubernetes:batch/v1:CronJob::backup";
const DESIRED = "kubernetes:core/v1:ConfigMap::desired";
const EDGE = "kubernetes:core/v1:ConfigMap::edge";
const CERTIFICATE = "digitalocean:index/certificate:Certificate::site";
const UPTIME_CHECK = "digitalocean:index/uptimeCheck:UptimeCheck::site";
const NETWORK_POLICY = "kubernetes:networking.k8s.io/v1:NetworkPolicy::web";
const LOAD_BALANCER = "kubernetes:core/v1:Service::public";
const CERTIFICATE_NAME = ["metadata", "annotations", `${ANNOTATION_PREFIX}certificate-name`];
const NAMED_BY: Readonly<Record<string, PendingDelete["key"] | undefined>> = {
  [NAMESPACE]: "namespace",
  "kubernetes:core/v1:Service::headless": "serviceName",
  [STATEFUL_SET]: "name",
  "kubernetes:policy/v1:PodDisruptionBudget::web": "name",
};

const metadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  annotations: z.record(z.string(), z.unknown()).optional(),
});
const kubernetesObject = z.object({ metadata });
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
    volumeClaimTemplates: z.array(z.object({ spec: claimSpec })).min(1),
  }),
});
const certificateOutputs = z.object({ name: z.string(), domains: z.array(z.string()), state: z.string().nullish() });
const lockOutputs = z.object({ togglesSwitchedOff: z.array(z.string()) });
const lastCluster = z
  .object({ clusterId: z.string(), vpcUuid: z.string().optional() })
  .transform(({ clusterId, vpcUuid }) => ({ id: clusterId, vpcUuid }));
const providerInputs = z.object({ clusterIdentifier: z.string() });
/** A secret's plain text is JSON. */
const revealedSecret = z
  .object({ plaintext: z.string() })
  .transform(({ plaintext }): unknown => JSON.parse(plaintext))
  .pipe(z.string());

const textAt = (value: unknown, path: string[]): string | undefined => z.string().safeParse(get(value, path)).data;

const valuesOf = ({ inputs, outputs }: StateResource): unknown => ({ ...inputs, ...outputs });
const lastUpdateFailed = ({ initErrors = [] }: StateResource): boolean => initErrors.length > 0;

export function deployedIn(state: State): Deployed {
  const all = asIfWithoutParents([...state.resources, ...state.pending_operations.map(({ resource }) => resource)]);
  const [resources, pending] = [all.slice(0, state.resources.length), all.slice(state.resources.length)];
  const current = resources.filter((resource) => !resource.delete && !resource.pendingReplacement);
  const find = (end: string): StateResource | undefined => current.find((resource) => typeAndName(resource) === end);

  const cluster = find(CLUSTER) ?? find(EXISTING_CLUSTER);
  const statefulSet = find(STATEFUL_SET);
  // Halfway through a move, the namespace is the new one, but the data is still with the StatefulSet.
  const anchor = statefulSet ?? find(NAMESPACE);
  const ref = anchor && refOf(anchor, resources);
  const ownPatches = current.filter((patch) => typeOf(patch) === TYPES.claim && /^www-\d+$/.test(nameOf(patch)));
  const patches = ownPatches.filter((patch) => refOf(patch, resources).clusterId === ref?.clusterId);
  const [certificate, backups] = [find(CERTIFICATE), find(BACKUPS)];
  const stack = resources.find((one) => typeOf(one) === TYPES.stack);
  const namespaces = [...current, ...pending].filter((resource) => typeAndName(resource) === NAMESPACE);
  return {
    isProtected: [CLUSTER, NAMESPACE, STATEFUL_SET, LOCK].some((end) => find(end)?.protect),
    cluster: cluster && clusterIn(cluster),
    pools: new Map(current.filter((one) => isOwnPool(one, find(LOCK))).map((pool) => [nameOf(pool), poolIn(pool)])),
    web: ref && webIn(ref, statefulSet, patches),
    certificate: certificate && certificateIn(certificate),
    certificateNames: resources
      .filter((one) => typeAndName(one) === CERTIFICATE)
      .flatMap(({ inputs }) => textAt(inputs, ["name"]) ?? []),
    loadBalancer: find(LOAD_BALANCER) && addressesIn(get(find(LOAD_BALANCER)?.outputs, "status")),
    url: textAt(stack?.outputs, ["url"]),
    hasAlerts: find(UPTIME_CHECK) !== undefined,
    alerts: { down: find(`${TYPES.alert}::down`), certificate: find(`${TYPES.alert}::certificate`) },
    egress: get(find(NETWORK_POLICY)?.inputs, "spec.egress"),
    servedCertificate: textAt(find(LOAD_BALANCER)?.inputs, CERTIFICATE_NAME),
    aliases: find(LOAD_BALANCER) && aliasesIn(textAt(find(EDGE)?.inputs, ["data", "edge.conf"]) ?? ""),
    backups: backups && backupsIn(backups),
    published: statefulSet && publishedBy(statefulSet, resources, find(DESIRED)),
    lastCluster: [find(LOCK), stack].map((one) => lastCluster.safeParse(one?.outputs).data).find(Boolean),
    recordIds: resources.filter(isOwnRecord).flatMap(({ id }) => id ?? []),
    hasHostnameRecord: resources.some((one) => isOwnRecord(one) && /^site( AAAA)?$/.test(nameOf(one))),
    pendingDeletes: pendingDeletesIn(resources),
    ownNamespaces: namespaces.map((namespace) => refOf(namespace, resources)),
    togglesSwitchedOff: lockOutputs.safeParse(find(LOCK)?.outputs).data?.togglesSwitchedOff ?? [],
    kubeconfig: revealedSecret.safeParse(find(PROVIDER)?.inputs.kubeconfig).data,
  };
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

function certificateIn(resource: StateResource): Deployed["certificate"] {
  // One whose creation failed may have no more outputs than its id.
  const { name, domains, state } = certificateOutputs.parse({ ...resource.inputs, state: resource.outputs.state });
  return { name, domains, hasFailed: state === "error" || lastUpdateFailed(resource) };
}

function backupsIn({ inputs }: StateResource): Deployed["backups"] {
  const env = variables.parse(get(inputs, "spec.jobTemplate.spec.template.spec.containers[0].env"));
  const keep = Number(env.find(({ name }) => name === "KEEP")?.value);
  return { keep, schedule: textAt(inputs, ["spec", "schedule"]) ?? "" };
}

function poolIn(resource: StateResource): DeployedPool {
  return {
    settings: { ...poolSettings.parse(valuesOf(resource)), id: z.string().parse(resource.id) },
    isMarked: isMarkedPool(resource),
    lastUpdateFailed: lastUpdateFailed(resource),
  };
}

function refOf(object: StateResource, all: StateResource[]): ObjectRef {
  const provider = all.find(({ urn, id }) => `${urn}::${id}` === object.provider);
  const { name, namespace = name } = kubernetesObject.parse(valuesOf(object)).metadata;
  // A killed run's pending operation can outlive its provider, and then names no cluster.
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
  const claims = patches
    .flatMap((patch) => claimOutputs.safeParse(valuesOf(patch)).data ?? [])
    .filter(({ metadata }) => metadata.namespace === namespace);
  if (!statefulSet) return { clusterId, settings: { namespace, ...fromClaims(claims) } };

  const { metadata, spec } = statefulSetOutputs.parse(valuesOf(statefulSet));
  const { name } = metadata;
  const { serviceName, replicas } = spec;
  const template = spec.volumeClaimTemplates[0].spec;
  // The template keeps its first size for good, while the claims grow.
  const storage = largest([
    template.resources.requests.storage,
    ...claims.filter((claim) => statefulSetOf(claim) === name).map(sizeOf),
    String(metadata.annotations?.[CLAIM_SIZE]),
  ]);
  return {
    clusterId,
    settings: { namespace, name, serviceName, replicas, storage, storageClass: template.storageClassName },
  };
}

/** Claims outlive a StatefulSet that someone has deleted, and still tell most of what it was. */
function fromClaims(claims: Claim[]): Partial<DeployedWeb["settings"]> {
  if (claims.length === 0) return {};
  const [first] = claims;
  return {
    name: statefulSetOf(first),
    storage: largest(claims.map(sizeOf)),
    storageClass: first.spec.storageClassName,
  };
}

const statefulSetOf = ({ metadata }: Claim): string | undefined => ownerOfClaim(metadata.name)?.name;
const sizeOf = ({ spec }: Claim): string => spec.resources.requests.storage;
const largest = (sizes: string[]): string => sizes.reduce((a, b) => (mebibytes(b) > mebibytes(a) ? b : a));
