// The scope that each call takes, as DigitalOcean's API reference gives them.
import { isPlainObject, pickBy } from "lodash";
import { page } from "./routes";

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

/** The API reference names a second scope for each of these fields, beside the scope of the call. */
const FIELD_SCOPES = new Map([
  ["droplet_limit", "droplet:read"],
  ["tags", "tag:read"],
  ["vpc_uuid", "vpc:read"],
  ["worker_subnet_uuid", "vpc:read"],
]);

/** Returns an answer without the parts that a token with these scopes may not see. */
export function visibleTo(scopes: string[], answer: object): object {
  if ("snapshots" in answer && !scopes.includes("block_storage_snapshot:read")) return page("snapshots", [])[1];
  const isVisible = (field: string) => [undefined, ...scopes].includes(FIELD_SCOPES.get(field));
  const filter = (name: string, value: unknown) =>
    // The keys of a pool's labels are data, and not the names of fields.
    isPlainObject(value) && name !== "labels" ? pickBy(value as object, (_, field) => isVisible(field)) : value;
  return JSON.parse(JSON.stringify(answer, filter)) as object;
}
