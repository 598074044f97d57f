// /v2/kubernetes/clusters
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isEmpty, isPlainObject, pickBy, sumBy } from "lodash";
import semver from "semver";
import { z } from "zod";
import { NODE_SIZES, REGIONS } from "./catalog";
import { clusterChanges, newCluster, newPool, poolChanges, type Cluster, type Pool } from "./cluster-models";
import { openEndpoint } from "./endpoint";
import { certificateAuthority } from "./kubernetes";
import { startDraining } from "./nodes";
import { found, page, refuseIf, type ApiRequest, type Routes } from "./routes";
import { deleteSnapshot } from "./snapshots";
import { deleteVolume } from "./volumes";
import { world } from "./world";

const CLUSTERS = "/v2/kubernetes/clusters";
const DEFAULT_VPC = "0d3176ad-41e0-4021-b831-0c5c45c60959";
/** They outlive their clusters. */
const vpcs = new Set([DEFAULT_VPC]);
const WEEK_SECONDS = 7 * 24 * 3600;
const UPGRADE_SECONDS = 5;

const clusterOf = ({ params }: ApiRequest) => found(world.cluster?.id === params[0] && world.cluster);
const poolOf = (request: ApiRequest) => found(clusterOf(request).node_pools.find(({ id }) => id === request.params[1]));
const given = <T extends object>(fields: T) => pickBy(fields, (value) => !(isPlainObject(value) && isEmpty(value)));
const withOwnTags = (id: string, tags: string[] = []) => [...new Set([...tags, "k8s", `k8s:${id}`])];

function changeable(request: ApiRequest): Cluster {
  const cluster = clusterOf(request);
  refuseIf(cluster.status.state !== "running", `cluster is ${cluster.status.state}`);
  return cluster;
}

export function resize(pool: Pool, count: number): void {
  pool.count = count;
  pool.nodes = Array.from({ length: count }, (_, index) => ({
    id: `${pool.id}-${index}`,
    name: `${pool.name}-${index}`,
    status: { state: "provisioning" },
  }));
}

function checkedPool(pool: Omit<Pool, "count"> & { count?: number }, clusterId: string): Pool {
  const { auto_scale, min_nodes = 0, max_nodes = 0, count = 0 } = pool;
  refuseIf(
    auto_scale && (max_nodes < 1 || min_nodes > max_nodes),
    "max_nodes must be at least 1 and at least min_nodes",
  );
  refuseIf(!auto_scale && count < 1, "count must be at least 1");
  const checked = { ...pool, count, tags: withOwnTags(clusterId, pool.tags) };
  resize(checked, auto_scale ? Math.min(Math.max(count, min_nodes), max_nodes) : count);
  return checked;
}

function refuseNamesake({ node_pools }: Cluster, pool: Pool): void {
  const isTaken = node_pools.some(({ id, name }) => name === pool.name && id !== pool.id);
  refuseIf(isTaken, "a node pool with this name already exists");
}

/** The pool counts at its largest, and the others as they are. */
function checkDropletLimit({ node_pools }: Cluster, pool: Pool): void {
  const others = sumBy(
    node_pools.filter(({ id }) => id !== pool.id),
    "count",
  );
  const most = pool.auto_scale ? (pool.max_nodes ?? 0) : pool.count;
  refuseIf(others + most > world.dropletLimit, "this would exceed your droplet limit");
}

function addPool(cluster: Cluster, asked: z.infer<typeof newPool>): Pool {
  const size = NODE_SIZES.find(({ slug }) => slug === asked.size);
  refuseIf(!size?.regions.includes(cluster.region), `invalid droplet size ${asked.size} for region ${cluster.region}`);
  refuseIf(
    asked.tags?.some((tag) => tag.startsWith("k8s")),
    "a tag may not start with k8s",
  );
  const pool = checkedPool({ ...asked, id: randomUUID(), nodes: [] }, cluster.id);
  refuseNamesake(cluster, pool);
  checkDropletLimit(cluster, pool);
  cluster.node_pools.push(pool);
  return pool;
}

async function createCluster(body: unknown): Promise<Cluster> {
  const asked = newCluster.parse(body);
  const offered = semver.rsort([...world.versions]);
  const version =
    offered.find((slug) => ["latest", slug].includes(asked.version) || slug.startsWith(`${asked.version}.`)) ?? "";
  refuseIf(!version, "invalid version slug");
  refuseIf(!REGIONS.includes(asked.region), "invalid region");
  refuseIf(world.cluster?.name === asked.name, "a cluster with this name already exists");
  refuseIf(world.cluster, "the sandbox runs one cluster at a time: destroy the other one first");
  refuseIf(!asked.cluster_subnet !== !asked.service_subnet, "cluster_subnet and service_subnet go together");
  refuseIf(asked.worker_subnet_uuid && !asked.vpc_uuid, "worker_subnet_uuid needs vpc_uuid");
  const id = randomUUID();
  const modern = semver.minor(version) >= 36;
  const cluster: Cluster = {
    ha: modern,
    coredns_autoscaler: { enabled: modern },
    vpc_uuid: DEFAULT_VPC,
    cluster_subnet: "10.244.0.0/16",
    service_subnet: "10.245.0.0/16",
    ...given(asked),
    id,
    name: asked.name,
    region: asked.region,
    version,
    tags: withOwnTags(id, asked.tags),
    maintenance_policy: { day: "any", start_time: "00:00", ...pickBy(asked.maintenance_policy), duration: "4h0m0s" },
    node_pools: [],
    registry_enabled: false,
    endpoint: "",
    status: { state: "provisioning" },
  };
  for (const pool of asked.node_pools) addPool(cluster, pool);
  world.cluster = cluster;
  if (cluster.vpc_uuid) vpcs.add(cluster.vpc_uuid);
  cluster.endpoint = await openEndpoint(cluster);
  return cluster;
}

/** A PUT is a patch: what is absent keeps its value. */
function updateCluster(cluster: Cluster, body: unknown): Cluster {
  const changes = clusterChanges.parse(body);
  refuseIf(cluster.ha && changes.ha === false, "high availability cannot be disabled");
  return Object.assign(cluster, given(changes), {
    tags: withOwnTags(cluster.id, changes.tags ?? cluster.tags),
    maintenance_policy: { ...cluster.maintenance_policy, ...pickBy(changes.maintenance_policy) },
  });
}

/** The API server is away for as long as the state is "upgrading". */
export async function upgrade(cluster: Cluster, version: string, seconds: number): Promise<void> {
  Object.assign(cluster, { version, status: { state: "upgrading" } });
  await sleep(seconds * 1000);
  cluster.status.state = "running";
}

function checkUpgradePath(from: string, to: string): void {
  refuseIf(!world.versions.includes(to) || semver.lte(to, from), "invalid upgrade path");
  const minors = semver.minor(to) - semver.minor(from);
  const patchIsDue = world.versions.some((slug) => semver.minor(slug) === semver.minor(from) && semver.gt(slug, from));
  refuseIf(minors > 1 || (minors === 1 && patchIsDue), "invalid upgrade path");
}

function setRegistry({ body }: ApiRequest, enabled: boolean): [number] {
  const { cluster_uuids } = z.object({ cluster_uuids: z.array(z.string()) }).parse(body);
  found(cluster_uuids.includes(world.cluster?.id ?? "") && world.cluster).registry_enabled = enabled;
  return [204];
}

const tagged = <T extends { tags: string[] }>(items: T[], { id }: Cluster) =>
  items.filter(({ tags }) => tags.includes(`k8s:${id}`));

export const clusterRoutes: Routes = {
  "GET /v2/vpcs/*": ({ params }) => [200, { vpc: { id: found(vpcs.has(params[0]) && params[0]) } }],
  [`GET ${CLUSTERS}`]: () => page("kubernetes_clusters", world.cluster ? [world.cluster] : []),
  [`POST ${CLUSTERS}`]: async ({ body }) => [201, { kubernetes_cluster: await createCluster(body) }],
  [`GET ${CLUSTERS}/*`]: (request) => [200, { kubernetes_cluster: clusterOf(request) }],
  [`PUT ${CLUSTERS}/*`]: (request) => [202, { kubernetes_cluster: updateCluster(changeable(request), request.body) }],
  [`DELETE ${CLUSTERS}/*`]: (request) => {
    clusterOf(request);
    world.cluster = undefined;
    return [204];
  },
  [`GET ${CLUSTERS}/*/destroy_with_associated_resources`]: (request) => {
    const cluster = clusterOf(request);
    return [
      200,
      {
        volumes: tagged(world.volumes, cluster),
        load_balancers: world.loadBalancers.filter(({ cluster_id }) => cluster_id === cluster.id),
        volume_snapshots: tagged(world.snapshots, cluster),
      },
    ];
  },
  [`DELETE ${CLUSTERS}/*/destroy_with_associated_resources/dangerous`]: (request) => {
    const cluster = clusterOf(request);
    tagged(world.volumes, cluster).forEach(deleteVolume);
    tagged(world.snapshots, cluster).forEach(deleteSnapshot);
    world.loadBalancers = world.loadBalancers.filter(({ cluster_id }) => cluster_id !== cluster.id);
    world.cluster = undefined;
    return [204];
  },
  [`GET ${CLUSTERS}/*/credentials`]: (request) => {
    const { id, endpoint } = clusterOf(request);
    const token = `doks_${randomUUID()}`;
    const expires = Date.now() + 1000 * (Number(request.query.get("expiry_seconds")) || WEEK_SECONDS);
    world.tokens.set(token, { clusterId: id, expires });
    const certificate_authority_data = certificateAuthority.toString("base64");
    return [200, { server: endpoint, certificate_authority_data, token, expires_at: new Date(expires).toISOString() }];
  },
  [`POST ${CLUSTERS}/*/upgrade`]: (request) => {
    const cluster = changeable(request);
    const { version } = z.object({ version: z.string() }).parse(request.body);
    checkUpgradePath(cluster.version, version);
    void upgrade(cluster, version, UPGRADE_SECONDS);
    return [202];
  },
  [`POST ${CLUSTERS}/*/node_pools`]: (request) => [
    201,
    { node_pool: addPool(changeable(request), newPool.parse(request.body)) },
  ],
  [`GET ${CLUSTERS}/*/node_pools/*`]: (request) => [200, { node_pool: poolOf(request) }],
  [`PUT ${CLUSTERS}/*/node_pools/*`]: (request) => {
    const changed = checkedPool({ ...poolOf(request), ...poolChanges.parse(request.body) }, changeable(request).id);
    refuseNamesake(clusterOf(request), changed);
    const before = poolOf(request);
    if (changed.count > before.count || Number(changed.max_nodes) > Number(before.max_nodes)) {
      checkDropletLimit(clusterOf(request), changed);
    }
    return [202, { node_pool: Object.assign(poolOf(request), changed) }];
  },
  [`DELETE ${CLUSTERS}/*/node_pools/*`]: (request) => {
    changeable(request);
    startDraining(poolOf(request));
    return [204];
  },
  "POST /v2/kubernetes/registry": (request) => setRegistry(request, true),
  "DELETE /v2/kubernetes/registry": (request) => setRegistry(request, false),
};
