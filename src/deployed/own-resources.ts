// Tells the program's own resources in a state from those that a project has added with `extend`.
import type { StateResource } from "../clients/pulumi/state";
import { POOL_DELETE_SECONDS } from "../common/names";

export const TYPES = {
  cluster: "digitalocean:index/kubernetesCluster:KubernetesCluster",
  pool: "digitalocean:index/kubernetesNodePool:KubernetesNodePool",
  record: "digitalocean:index/dnsRecord:DnsRecord",
  alert: "digitalocean:index/uptimeAlert:UptimeAlert",
  claim: "kubernetes:core/v1:PersistentVolumeClaimPatch",
  stack: "pulumi:pulumi:Stack",
  lock: "doks-nginx:index:Lock",
};

/** Returns "type::name". The stack's and the project's names come before that in a URN, and a rename changes them. */
export const typeAndName = ({ urn }: StateResource): string => urn.split("::").slice(2).join("::");
export const typeOf = ({ urn }: StateResource): string => urn.split("::")[2];
export const nameOf = ({ urn }: StateResource): string => urn.split("::").slice(3).join("::");

export const CLUSTER = `${TYPES.cluster}::cluster`;
export const EXISTING_CLUSTER = `${TYPES.cluster}::existing`;
export const LOCK = `${TYPES.lock}::lock`;
export const NAMESPACE = "kubernetes:core/v1:Namespace::web";
export const STATEFUL_SET = "kubernetes:apps/v1:StatefulSet::web";

const withoutParent = (urn: string): string => urn.replace(/^((?:.*?::){2})(?:(?!::).)*\$/, "$1");

/** A project's transformation may give our resources a parent, whose type then stands before theirs in each URN. */
export function asIfWithoutParents(resources: StateResource[]): StateResource[] {
  const flat = resources.map((one) => ({
    ...one,
    urn: withoutParent(one.urn),
    provider: one.provider && withoutParent(one.provider),
  }));
  const has = (list: StateResource[], ends: string[]): boolean => list.some((one) => ends.includes(typeAndName(one)));
  // Otherwise a resource with a parent is the project's own, even if it has one of our names.
  const groups = [[CLUSTER, EXISTING_CLUSTER], [NAMESPACE, STATEFUL_SET], [LOCK]];
  return groups.some((ends) => has(flat, ends) && !has(resources, ends)) ? flat : resources;
}

export const isMarkedPool = (pool: StateResource): boolean => pool.customTimeouts?.delete === POOL_DELETE_SECONDS;

/** Earlier versions set no marker. Until the lock records that one is set, a pool is ours if it is named as we name them. */
export function isOwnPool(pool: StateResource, lock?: StateResource): boolean {
  if (typeOf(pool) !== TYPES.pool || pool.external) return false;
  return isMarkedPool(pool) || (!lock?.outputs.marksPools && pool.inputs.name === nameOf(pool));
}

/** The hostname's records are called "site" and "site AAAA". An alias's are called after the alias. */
export function isOwnRecord(record: StateResource): boolean {
  const { type, name, domain } = record.inputs;
  const ending = type === "AAAA" ? " AAAA" : "";
  const names = ["site", `${String(name)}.${String(domain)}`.replace(/^@\./, "")].map((one) => one + ending);
  return typeOf(record) === TYPES.record && (type === "A" || type === "AAAA") && names.includes(nameOf(record));
}
