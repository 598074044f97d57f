import type * as pulumi from "@pulumi/pulumi";
import type { KubernetesApi } from "../../src/clients/kubernetes/api";
import { DEFAULT_POOL, MemoryDigitalOcean } from "../memory/digitalocean";
import { MemoryKubernetes } from "../memory/kubernetes";
import { SIZES } from "../sandbox/cloud/catalog";

/** What JSON.parse gives. Tests assert on its shape. */
export type Json = ReturnType<typeof JSON.parse>;

export const CLUSTER_ID = "11111111-1111-4111-8111-111111111111";
export const CLUSTER_TOKEN = "seven-day-token";

const ANY_CLUSTER = {
  id: CLUSTER_ID,
  name: "theirs",
  region: "nyc3",
  version: "1.36.1-do.0",
  nodePool: { name: "default", size: "s-2vcpu-2gb", actualNodeCount: 2 },
  clusterUrn: `do:kubernetes:${CLUSTER_ID}`,
  endpoint: "https://cluster.invalid",
  status: "running",
  vpcUuid: "00000000-0000-4000-8000-000000000000",
  clusterSubnet: "10.244.0.0/16",
  serviceSubnet: "10.245.0.0/16",
  kubeConfigs: [{ host: "https://cluster.invalid", clusterCaCertificate: "Q0E=", token: CLUSTER_TOKEN }],
};

/** A DigitalOcean account and a cluster that accept everything, and answer from these fields. */
export class Account implements pulumi.runtime.Mocks {
  offer = ["1.35.5-do.1", "1.36.1-do.0", "1.34.8-do.2"];
  domains = ["example.com", "shop.example.com"];
  records: { id: string; name: string; type: string; value: string }[] = [];
  /** What the running cluster reports, over its inputs. */
  live: Json = {};
  /** The cluster's outputs in the state, which hold where neither its inputs nor `live` say more. */
  recorded: Json = {};
  /** What DigitalOcean's own API says of the default pool. */
  poolSizes = { running: [] as string[], former: [] as string[] };
  /** The nodes that an extra pool has by now. */
  nodesInPool = 1;
  /** The cluster's own objects. An error stands for a cluster that does not answer. */
  objects: object[] | Error = [];
  sees: "the cluster" | "no cluster" | "another team" = "the cluster";
  cloud = new MemoryDigitalOcean();
  /** Look-ups that fail, with their message. A list fails one look-up for each of its items. */
  failing: Record<string, string | string[]> = {};
  /** The engine's answer when it is asked for each resource's outputs. */
  resourceOutputs?: Json;
  readonly lookups: string[] = [];

  constructor(private readonly lastOutputs: Json = {}) {}

  newResource({ type, name, inputs, id }: pulumi.runtime.MockResourceArgs) {
    if (type.endsWith("StackReference")) {
      return { id: name, state: { outputs: this.lastOutputs, secretOutputNames: ["kubeconfig"] } };
    }
    if (type.endsWith("KubernetesCluster")) return { id: id || CLUSTER_ID, state: this.cluster(inputs) };
    if (type.endsWith("KubernetesNodePool")) {
      const count = id ? this.nodesInPool : (inputs.nodeCount ?? inputs.minNodes);
      return {
        id: name,
        state: { size: "s-2vcpu-2gb", ...inputs, nodeCount: count, actualNodeCount: count, nodes: [] },
      };
    }
    const metadata = inputs.metadata && { name: `${name}-abcd1234`, ...inputs.metadata };
    return { id: name, state: { ...inputs, metadata, status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } } };
  }

  call({ token, inputs }: pulumi.runtime.MockCallArgs) {
    const name = token.split(":").at(-1)!;
    this.lookups.push(name);
    const failing = this.failing[name];
    const details = Array.isArray(failing) ? failing.shift() : failing;
    if (details) throw Object.assign(new Error(), { details });
    const { nodePool, ...cluster } = this.cluster(inputs);
    const answers: Json = {
      getKubernetesVersions: { validVersions: this.offer },
      getKubernetesCluster: { ...cluster, nodePools: [nodePool] },
      getSizes: { sizes: SIZES.map((size) => ({ ...size, priceMonthly: size.price_monthly })) },
      getDomains: { domains: this.domains.map((name) => ({ name })) },
      getRecords: { records: this.records.filter(({ name }) => name === inputs.filters?.[0].values[0]) },
      getCertificate: { domains: ["*.example.org"] },
      readStackResourceOutputs: { outputs: this.resourceOutputs },
    };
    return answers[name];
  }

  kubernetes(): KubernetesApi {
    const api = new MemoryKubernetes();
    const { objects } = this;
    if (objects instanceof Error) {
      const fail = () => Promise.reject(objects);
      api.objects = () => ({ read: fail, list: fail, create: fail, patch: fail, delete: fail });
    } else for (const object of objects) api.add(object);
    return api;
  }

  digitalOcean() {
    const { running, former } = this.poolSizes;
    const cloud = this.cloud;
    const vpcUuid = this.recorded?.vpcUuid ?? ANY_CLUSTER.vpcUuid;
    if (cloud.clusters.length > 0) return cloud;
    cloud.vpcs = this.sees === "another team" ? [] : [vpcUuid];
    cloud.clusters =
      this.sees === "the cluster"
        ? [{ id: this.recorded?.id ?? CLUSTER_ID, status: { state: "running" }, node_pools: [] }]
        : [];
    for (const size of running) cloud.addPool(cloud.clusters[0], { name: size, size, count: 1, tags: [DEFAULT_POOL] });
    cloud.tags.push(...former.map((size) => `doks-nginx:${CLUSTER_ID}:resized-from:${size}`));
    return cloud;
  }

  private cluster(inputs: Json) {
    return { ...ANY_CLUSTER, ...this.recorded, ...inputs, ...this.live };
  }
}
