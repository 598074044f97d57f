// Estimates how many nodes of a size a pool's pods need, from their resource requests and their volumes.
import { sortBy } from "lodash";
import type { Size } from "../../clients/digitalocean/look-ups";
import { requestsIn } from "../../stack/config/pod-requests";
import { allocatableMebibytes, SYSTEM_MILLICORES, VOLUMES_PER_NODE } from "../../stack/config/rules/placement";
import { isMovable, namespacedName, type Pod } from "./observe";

const MEASURES = ["cpu", "memory", "volumes", "pods"] as const;
type Room = Record<(typeof MEASURES)[number], number>;

const PODS_PER_NODE = 110;

export function nodesNeeded(pods: readonly Pod[], size: Size): number {
  function needOf({ metadata, spec }: Pod): Room {
    const { millicores, mebibytes } = requestsIn(spec);
    const volumes = spec.volumes.filter(({ persistentVolumeClaim }) => persistentVolumeClaim).length;
    // Memory requests in kube-system count as 0, because DigitalOcean's allocatable figure already excludes those pods.
    const memory = metadata.namespace === "kube-system" ? 0 : mebibytes;
    return { cpu: millicores, memory, volumes, pods: 1 };
  }

  const emptyNode: Room = {
    cpu: size.vcpus * 1000 - SYSTEM_MILLICORES.reserved,
    memory: allocatableMebibytes(size.memory / 1024),
    volumes: VOLUMES_PER_NODE.documented,
    pods: PODS_PER_NODE,
  };
  // Each new node runs the same DaemonSet pods as an old node.
  const daemons = pods.filter((pod) => !isMovable(pod));
  for (const pod of daemons.filter(({ spec }) => spec.nodeName === daemons[0].spec.nodeName)) {
    take(emptyNode, needOf(pod));
  }

  const nodes: Room[] = [];
  for (const pod of sortBy(pods.filter(isMovable), (pod) => -needOf(pod).memory)) {
    const need = needOf(pod);
    const hasRoom = (node: Room): boolean => MEASURES.every((measure) => need[measure] <= node[measure]);
    const tooLarge = `The pod ${namespacedName(pod)} requests more than a node of ${size.slug} has.`;
    if (!hasRoom(emptyNode)) throw new Error(`${tooLarge} Choose a larger size.`);
    if (!nodes.some(hasRoom)) nodes.push({ ...emptyNode });
    take(nodes[nodes.findIndex(hasRoom)], need);
  }
  return nodes.length;
}

function take(node: Room, need: Room): void {
  for (const measure of MEASURES) node[measure] -= need[measure];
}
