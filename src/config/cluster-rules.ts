// Rules across the cluster's keys. What DigitalOcean's documents leave open is a warning, not an error.
import ipaddr from "ipaddr.js";
import { error, show, warning, type Finding } from "../findings";
import type { Rule } from "./parse";
import { nodeRange, poolsOf, type Settings } from "./schema";

const RESERVED = ["10.244.0.0/16", "10.245.0.0/16", "10.246.0.0/24", "10.229.0.0/16"];
/** DigitalOcean keeps 10.N.0.0/16 for itself in each region. */
// prettier-ignore
const REGIONAL: Readonly<Record<string, number>> = {
  nyc1: 10, sfo1: 12, nyc2: 13, ams2: 14, sgp1: 15, lon1: 16, nyc3: 17, ams3: 18,
  fra1: 19, tor1: 20, sfo2: 46, blr1: 47, sfo3: 48, syd1: 49, atl1: 50,
};

const prefixLength = (cidr: string): number => ipaddr.parseCIDR(cidr)[1];
const overlap = (a: string, b: string): boolean =>
  ipaddr.parseCIDR(a)[0].match(ipaddr.parseCIDR(b)[0], Math.min(prefixLength(a), prefixLength(b)));
const mostNodes = ({ cluster }: Settings): number =>
  poolsOf(cluster).reduce((sum, pool) => sum + nodeRange(pool).max, 0);

function* nodeCounts(settings: Settings): Iterable<Finding> {
  for (const pool of poolsOf(settings.cluster)) {
    const { key, autoScale, nodeCount, minNodes, maxNodes } = pool;
    for (const bound of ["minNodes", "maxNodes"] as const) {
      if (!autoScale && pool[bound] !== undefined) {
        yield error(`${key}.${bound}`, `${pool[bound]} does nothing here. Set autoScale: true, or remove it.`);
      }
    }
    if (!autoScale) continue;
    if (nodeCount !== undefined) {
      yield error(
        `${key}.nodeCount`,
        `${nodeCount} would undo the autoscaler's work. Remove it, or set autoScale: false.`,
      );
    }
    if (maxNodes === undefined) {
      yield error(`${key}.maxNodes`, "missing. With autoScale, say how many nodes the pool may grow to.");
    } else if (nodeRange(pool).min > maxNodes) {
      yield error(`${key}.minNodes`, `${minNodes} is above maxNodes (${maxNodes}). Lower it, or raise maxNodes.`);
    }
    if (minNodes !== 0) continue;
    yield key === "cluster.nodePool" && !settings.cluster.importId
      ? error(`${key}.minNodes`, "0 could leave the cluster without a node. Use 1 or more.")
      : warning(`${key}.minNodes`, "DigitalOcean may refuse 0: scaling to zero is not open to every account.");
  }
  const nodes = mostNodes(settings);
  if (nodes > 25) {
    yield warning("cluster.nodePool", `the pools may reach ${nodes} nodes. An account's Droplet limit starts at 25.`);
  }
}

function* names({ cluster }: Settings): Iterable<Finding> {
  if (Object.hasOwn(cluster.nodePools, cluster.nodePool.name)) {
    yield error(
      `cluster.nodePools.${cluster.nodePool.name}`,
      "cluster.nodePool has this name already. Choose another.",
    );
  }
  for (const { key, name = "" } of [{ key: "cluster.name", name: cluster.name }, ...poolsOf(cluster)]) {
    if (!/^[a-z0-9-]{0,63}$/.test(name)) {
      yield warning(
        key,
        `DigitalOcean may refuse the name ${show(name)}. Up to 63 lower-case letters, digits and dashes are safe.`,
      );
    }
  }
}

function* subnets(settings: Settings): Iterable<Finding> {
  const { clusterSubnet, serviceSubnet, region } = settings.cluster;
  for (const [name, other, smallest] of [
    ["clusterSubnet", "serviceSubnet", 20],
    ["serviceSubnet", "clusterSubnet", 22],
  ] as const) {
    const [key, subnet] = [`cluster.${name}`, settings.cluster[name]];
    if (!subnet) continue;
    if (!settings.cluster[other]) {
      yield error(key, `${subnet} needs cluster.${other} beside it. Give both, or neither.`);
    }
    const reserved = RESERVED.find((range) => overlap(subnet, range));
    if (reserved) {
      yield error(
        key,
        `${subnet} overlaps ${reserved}, which DigitalOcean reserves. Choose another range, or leave both subnets out.`,
      );
    }
    const regional = `10.${REGIONAL[region]}.0.0/16`;
    if (region in REGIONAL && overlap(subnet, regional)) {
      yield warning(key, `${subnet} overlaps ${regional}, which DigitalOcean reserves in ${region}.`);
    }
    if (prefixLength(subnet) > smallest) {
      yield warning(key, `${subnet} can never grow, and DigitalOcean advises /${smallest} or larger.`);
    }
  }
  if (!clusterSubnet) return;
  if (serviceSubnet && overlap(clusterSubnet, serviceSubnet)) {
    yield error(
      "cluster.serviceSubnet",
      `${serviceSubnet} overlaps cluster.clusterSubnet (${clusterSubnet}). Choose separate ranges.`,
    );
  }
  const room = Math.floor(2 ** (25 - prefixLength(clusterSubnet)));
  if (room < mostNodes(settings)) {
    yield warning(
      "cluster.clusterSubnet",
      `at a /25 each, ${clusterSubnet} holds ${room} nodes, and the pools may reach ${mostNodes(settings)}.`,
    );
  }
}

function* workerSubnet({ cluster: { workerSubnetUuid, vpcUuid } }: Settings): Iterable<Finding> {
  if (workerSubnetUuid && !vpcUuid) {
    yield error("cluster.workerSubnetUuid", `${workerSubnetUuid} needs its VPC. Set cluster.vpcUuid.`);
  }
}

function* firewall({ cluster: { controlPlaneFirewall } }: Settings): Iterable<Finding> {
  if (controlPlaneFirewall?.enabled && controlPlaneFirewall.allowedAddresses.length === 0) {
    yield error(
      "cluster.controlPlaneFirewall.allowedAddresses",
      "an empty list locks everyone out. List every address that runs Pulumi.",
    );
  }
}

function* gpuDrivers({ cluster }: Settings): Iterable<Finding> {
  for (const vendor of ["amd", "nvidia"] as const) {
    if (cluster[`${vendor}GpuDevicePlugin`] && cluster[`${vendor}GpuDraDriver`]) {
      yield error(
        `cluster.${vendor}GpuDraDriver`,
        `cannot stand beside cluster.${vendor}GpuDevicePlugin, even switched off. Remove one.`,
      );
    }
  }
}

function* existingOrImported({ cluster: { existing, importId } }: Settings): Iterable<Finding> {
  if (existing && importId) {
    yield error(
      "cluster.existing",
      `${existing} cannot stand beside cluster.importId. Keep importId to manage the cluster, or existing to only use it.`,
    );
  }
}

export const existingRules: readonly Rule[] = [{ reads: /^cluster\.importId/, check: existingOrImported }];

export const clusterRules: readonly Rule[] = [
  { reads: /\.(autoScale|nodeCount|minNodes|maxNodes)$/, check: nodeCounts },
  { reads: /^cluster\.nodePool\.name$/, check: names },
  { reads: /Subnet$/, check: subnets },
  { reads: /Uuid$/, check: workerSubnet },
  { reads: /controlPlaneFirewall/, check: firewall },
  { reads: /Gpu/, check: gpuDrivers },
];
