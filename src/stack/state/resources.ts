// Finds the program's own resources in a state, as distinct from resources that a project added with `extend`.
import { get } from "lodash";
import { z } from "zod";
import type { StateResource } from "../../clients/pulumi/state";

export const TYPES = {
  cluster: "digitalocean:index/kubernetesCluster:KubernetesCluster",
  pool: "digitalocean:index/kubernetesNodePool:KubernetesNodePool",
  claim: "kubernetes:core/v1:PersistentVolumeClaimPatch",
  stack: "pulumi:pulumi:Stack",
  lock: "doks-nginx:index:Lock",
};

/** Returns "type::name", which identifies a resource even after the stack or the project is renamed. */
export const typeAndName = ({ urn }: Pick<StateResource, "urn">): string => urn.split("::").slice(2).join("::");
export const typeOf = ({ urn }: StateResource): string => urn.split("::")[2];
export const nameOf = ({ urn }: Pick<StateResource, "urn">): string => urn.split("::").slice(3).join("::");

export const CLUSTER_ID = `${TYPES.cluster}::cluster`;
export const EXISTING_CLUSTER_ID = `${TYPES.cluster}::existing`;
export const LOCK_ID = `${TYPES.lock}::lock`;
export const NAMESPACE_ID = "kubernetes:core/v1:Namespace::web";
export const STATEFUL_SET_ID = "kubernetes:apps/v1:StatefulSet::web";
export const PROVIDER_ID = "pulumi:providers:kubernetes::cluster";
export const SERVICE_ID = "kubernetes:core/v1:Service::headless";
export const BUDGET_ID = "kubernetes:policy/v1:PodDisruptionBudget::web";
export const NETWORK_POLICY_ID = "kubernetes:networking.k8s.io/v1:NetworkPolicy::web";

/** Parses the Pulumi name of a PersistentVolumeClaimPatch, such as "www-0", into the volume and the pod ordinal. */
export function claimPatchOf(name: string): { volume: string; ordinal: string } | undefined {
  const [, volume, ordinal] = /^(.+)-(\d+)$/.exec(name) ?? [];
  return volume ? { volume, ordinal } : undefined;
}

/** The resources of a stack: those in its Pulumi state, or those from before or after a previewed update. */
export interface Resources {
  /** This list includes resources that were replaced and are still to be deleted. */
  readonly all: readonly StateResource[];
  /** Returns the current resource with this "type::name". */
  readonly find: (id: string) => StateResource | undefined;
  /** The stack's outputs. A project that installs the package may export none. */
  readonly outputs: Readonly<Record<string, unknown>>;
}

export const isCurrent = (resource: StateResource): boolean => !resource.delete && !resource.pendingReplacement;

export function resourcesOf(all: readonly StateResource[], outputs: Resources["outputs"] = {}): Resources {
  return { all, outputs, find: (id) => all.find((resource) => isCurrent(resource) && typeAndName(resource) === id) };
}

export const textAt = (value: unknown, path: string | string[]): string | undefined =>
  z.string().safeParse(get(value, path)).data;

export const lastUpdateFailed = ({ initErrors = [] }: StateResource): boolean => initErrors.length > 0;

export function variableOf(container: unknown, name: string): string | undefined {
  const variables = z.array(z.object({ name: z.string(), value: z.string().optional() })).catch([]);
  return variables.parse(get(container, "env")).find((variable) => variable.name === name)?.value;
}

const withoutParent = (urn: string): string => urn.replace(/^((?:.*?::){2})(?:(?!::).)*\$/, "$1");

/** Strips parent types from the URNs if a project's transformation has given the program's resources a parent. */
export function asIfWithoutParents<One extends Pick<StateResource, "urn" | "provider">>(resources: One[]): One[] {
  const flat = resources.map((one) => ({
    ...one,
    urn: withoutParent(one.urn),
    provider: one.provider && withoutParent(one.provider),
  }));
  const has = (list: One[], ends: string[]): boolean => list.some((one) => ends.includes(typeAndName(one)));
  // Strip parents only if a core resource is not found otherwise, as a user's child resource may have the same name.
  const groups = [[CLUSTER_ID, EXISTING_CLUSTER_ID], [NAMESPACE_ID, STATEFUL_SET_ID], [LOCK_ID]];
  return groups.some((ends) => has(flat, ends) && !has(resources, ends)) ? flat : resources;
}
