// Random lives of a protected stack: edits, the ways that their runs end, and what happens in between.
import fc from "fast-check";

/** It says outright that it has no pool and no address, since a protected stack gives up neither for a key left out. */
export const FIRST_CONFIG = {
  protect: true,
  cluster: { version: "1.34", nodePool: { size: "s-2vcpu-4gb", nodeCount: 3 }, nodePools: {} },
  web: { loadBalancer: false, replicas: 2, storage: "1Gi", keepVolumes: true, storageClass: "do-block-storage" },
};

export type Ending =
  | { how: "completes" }
  /** At the step of this number, among those that change something. */
  | { how: "fails" | "is killed"; at: number }
  | { how: "targets"; kinds: string[] };

export interface Turn {
  meanwhile: "nothing" | "a patch comes out" | "DigitalOcean upgrades" | "someone refreshes";
  edit: [key: string, value: unknown][];
  ending: Ending;
  reverts: boolean;
}

const EVERYDAY = {
  "web.replicas": [0, 1, 2, 3, 4],
  "web.keepVolumes": [true, false],
  "web.storage": ["1Gi", "2Gi", "5Gi"],
  "cluster.version": ["1.34", "1.35", "1.36", "latest"],
};
const RARE = {
  protect: [false],
  "web.name": ["site"],
  "web.serviceName": ["pages"],
  "web.namespace": ["other"],
  "web.storageClass": ["do-block-storage-xfs"],
  "web.nginx": ["", "expires 1h;"],
  "web.loadBalancer": [true, false],
  "cluster.region": ["fra1"],
  "cluster.nodePool.size": ["s-4vcpu-8gb"],
  "cluster.existing": ["theirs"],
  "cluster.tags": [[], ["a"]],
  "cluster.routingAgent": [undefined, { enabled: true }],
  "cluster.nodePools": [{}, { extra: { nodeCount: 1 } }, { extra: { nodeCount: 1, size: "s-2vcpu-4gb" } }],
};
const KINDS = ["KubernetesCluster", "Namespace", "StatefulSet", "PersistentVolumeClaimPatch", "Lock"];

function changeAmong(values: Record<string, unknown[]>) {
  const keys = fc.constantFrom(...Object.keys(values));
  return keys.chain((key) => fc.tuple(fc.constant(key), fc.constantFrom(...values[key])));
}

const step = fc.constantFrom(0, 0, 1, 2, 3);

const turn: fc.Arbitrary<Turn> = fc.record({
  meanwhile: fc.constantFrom(
    "nothing",
    "nothing",
    "a patch comes out",
    "a patch comes out",
    "DigitalOcean upgrades",
    "someone refreshes",
  ),
  edit: fc.array(fc.oneof({ arbitrary: changeAmong(EVERYDAY), weight: 3 }, changeAmong(RARE)), {
    minLength: 1,
    maxLength: 3,
  }),
  ending: fc.oneof(
    fc.record({ how: fc.constant("completes") }),
    fc.record({ how: fc.constant("fails"), at: step }),
    fc.record({ how: fc.constant("is killed"), at: step }),
    fc.record({ how: fc.constant("targets"), kinds: fc.subarray(KINDS, { minLength: 1, maxLength: 2 }) }),
  ),
  reverts: fc.boolean(),
});

export const histories = (turns: number) => fc.array(turn, { maxLength: turns, size: "max" });
