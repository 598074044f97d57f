// Whichever stack manages a cluster deletes it with all that other stacks run on it.
import { uniq } from "lodash";
import { POD, SERVICE } from "../clients/kubernetes/kinds";
import { warning, type Finding } from "../common/findings";
import { messageOf } from "../common/values";
import type { TargetCluster } from "../deployed/target-cluster";

const MOST_NAMES = 20;

/** For the edit that drops `protect`, and for one that rebuilds the cluster. */
export async function checkOtherWorkloads(
  { kubernetes }: TargetCluster,
  key: string,
  ownNamespace?: string,
): Promise<Finding[]> {
  const isOthers = (namespace = ""): boolean => namespace !== ownNamespace && !namespace.startsWith("kube-");
  try {
    const [pods, services] = await Promise.all([kubernetes.objects(POD).list(), kubernetes.objects(SERVICE).list()]);
    const balancers = services.filter(
      ({ metadata, spec }) => spec.type === "LoadBalancer" && isOthers(metadata.namespace),
    );
    const namespaces = uniq([...pods, ...balancers].map(({ metadata }) => metadata.namespace).filter(isOthers));
    if (namespaces.length === 0) return [];

    const names = balancers.slice(0, MOST_NAMES).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    const billed = names.length > 0 ? ` The load balancers of ${names.join(", ")} may stay billed.` : "";
    const text = `deleting the cluster also deletes the workloads in these namespaces: ${namespaces.slice(0, MOST_NAMES).join(", ")}.`;
    return [warning("other-workloads", key, `${text}${billed} Destroy their stacks first.`)];
  } catch (failure) {
    return [warning("cluster-unreachable", key, `cannot tell what else runs on the cluster. ${messageOf(failure)}`)];
  }
}
