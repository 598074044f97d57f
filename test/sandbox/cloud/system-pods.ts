// Gives each node the CPU that one of its size has left for pods at DigitalOcean. A kubelet's own figure is this machine's.
import type { core } from "@pulumi/kubernetes/types/output";
import { millicores } from "../../../src/common/quantities";
import { SIZES } from "./catalog";
import type { Pool } from "./cluster-models";
import { list, routeOf, send } from "./kubernetes";

const PODS = "/api/v1/namespaces/kube-system/pods";
/** In millicores, from users' listings. */
const SHARE = { reserved: 100, daemonSets: 520, dns: 200 };

/** `owners` has each node's pool. CoreDNS's share is on the first node. */
export async function syncSystemPods(nodes: core.v1.Node[], owners: (Pool | undefined)[]): Promise<void> {
  const running = await list<core.v1.Pod>(`${PODS}?labelSelector=sandbox=system`);
  const wanted = nodes.flatMap((node, index) => {
    const size = SIZES.find(({ slug }) => slug === owners[index]?.size);
    if (!size) return [];
    const lacking = Math.max(millicores(node.status.allocatable.cpu) - (size.vcpus * 1000 - SHARE.reserved), 0);
    const taken = lacking + SHARE.daemonSets + (index === owners.findIndex(Boolean) ? SHARE.dns : 0);
    return { node, taken, name: `system-${node.metadata.name}-${taken}` };
  });

  for (const { metadata, status } of running) {
    const isWanted = wanted.some(({ name }) => name === metadata.name) && status.phase !== "Failed";
    if (!isWanted) await send("DELETE", routeOf("pods", metadata));
  }
  for (const { node, taken, name } of wanted) {
    if (running.some(({ metadata }) => metadata.name === name)) continue;
    // Its image is nowhere, so it holds its place and costs this machine no process but the sandbox's.
    const container = (name: string, cpu: number) => ({
      name,
      image: "localhost/absent:1",
      imagePullPolicy: "Never",
      resources: { requests: { cpu: `${cpu}m` } },
    });
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: node.metadata.name, uid: node.metadata.uid }];
    await send("POST", PODS, {
      metadata: { name, labels: { sandbox: "system" }, ownerReferences },
      spec: {
        nodeName: node.metadata.name,
        hostNetwork: true,
        automountServiceAccountToken: false,
        terminationGracePeriodSeconds: 0,
        tolerations: [{ operator: "Exists" }],
        // The scheduler counts the larger of the two.
        initContainers: [container("all", taken)],
        containers: [container("daemon-sets", SHARE.daemonSets)],
      },
    });
  }
}
