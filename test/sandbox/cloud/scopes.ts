// The scope that each call takes, as DigitalOcean's API reference gives them.
const SCOPES: [route: RegExp, scope: string][] = [
  [/^GET kubernetes\/clusters\/[^/]+\/credentials/, "kubernetes:access_cluster"],
  [/^GET kubernetes\//, "kubernetes:read"],
  [/^POST kubernetes\/clusters$/, "kubernetes:create"],
  [/^DELETE kubernetes\/clusters\/[^/]+($|\/destroy)/, "kubernetes:delete"],
  [/ kubernetes\//, "kubernetes:update"],
];
const RESOURCES: Record<string, string | undefined> = { volumes: "block_storage", sizes: "sizes" };
const ACTIONS: Record<string, string> = { GET: "read", POST: "create", PUT: "update", DELETE: "delete" };

export function scopeOf(method: string, pathname: string): string {
  const path = pathname.replace("/v2/", "");
  const [first] = path.split("/");
  const special = SCOPES.find(([route]) => route.test(`${method} ${path}`))?.[1];
  return special ?? `${RESOURCES[first] ?? first.replace(/s$/, "")}:${ACTIONS[method]}`;
}
