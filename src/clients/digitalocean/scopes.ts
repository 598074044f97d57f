// DigitalOcean's 403 does not say which scope the token lacks.
const RESOURCES: Readonly<Record<string, string | undefined>> = {
  account: "account",
  certificates: "certificate",
  domains: "domain",
  kubernetes: "kubernetes",
  load_balancers: "load_balancer",
  sizes: "sizes",
  snapshots: "snapshot",
  tags: "tag",
  volumes: "block_storage",
  vpcs: "vpc",
};
const ACTIONS: Readonly<Record<string, string>> = { GET: "read", POST: "create", PUT: "update", DELETE: "delete" };

/** Without this one, DigitalOcean may list no snapshot of a volume, and give no error. */
export const VOLUME_SNAPSHOT_SCOPE = "block_storage_snapshot:read";

/** Without this scope, DigitalOcean describes the account and hides its Droplet limit. */
export const DROPLET_LIMIT_SCOPE = "droplet:read";

export function scopeOf(method: string, path: string): string {
  const [first] = path.split(/[/?]/);
  if (path.includes("/credentials")) return "kubernetes:access_cluster";
  if (first === "kubernetes" && method !== "GET") return "kubernetes:update";
  const scope = `${RESOURCES[first] ?? first}:${ACTIONS[method]}`;
  return scope === "snapshot:read" ? `${scope} and ${VOLUME_SNAPSHOT_SCOPE}` : scope;
}
