// A client for DigitalOcean's API, for what its Pulumi provider cannot do, such as listing snapshots and all tags.
import { z } from "zod";
import { messageOf } from "../../common/values";
import { ApiError, FORBIDDEN, NO_ANSWER, TOO_MANY_REQUESTS } from "../errors";
import { reasonIn, request } from "../http";

/** The stack's `digitalocean:token` and `digitalocean:apiEndpoint`, if they are set. */
export interface Account {
  readonly token?: string;
  readonly apiEndpoint?: string;
}

/** Each `path` is relative to /v2/. A request that fails throws an ApiError. */
export interface DigitalOceanApi {
  call(method: string, path: string, body?: object): Promise<Record<string, unknown>>;
  /** Returns the items of all pages of a list such as "kubernetes/clusters". `field` names the array in each page. */
  list<Item>(path: string, field: string, item: z.ZodType<Item>): Promise<Item[]>;
}

/** DigitalOcean's API returns null for an empty list. */
export const orEmpty = <Item>(items: Item[] | null | undefined): Item[] => items ?? [];
export const tags = z.array(z.string()).nullish().transform(orEmpty);

export async function listTags(cloud: DigitalOceanApi): Promise<string[]> {
  return (await cloud.list("tags", "tags", z.object({ name: z.string() }))).map(({ name }) => name);
}

const LIMIT_SECONDS = 20;
const PER_PAGE = 200;
const links = z.object({ pages: z.object({ next: z.string().optional() }).optional() }).optional();

export const tokenOf = ({ token }: Account): string =>
  (token || process.env.DIGITALOCEAN_TOKEN || process.env.DIGITALOCEAN_ACCESS_TOKEN || "").trim();

function adviceOn(status: number, method: string, path: string): string {
  if (status === 401) return "Check DIGITALOCEAN_TOKEN, or digitalocean:token if it is set.";
  if (status === FORBIDDEN) return `The token needs ${scopeOf(method, path)}.`;
  return status === TOO_MANY_REQUESTS || status >= 500 ? "Try again in a few minutes." : "";
}

export function digitalOceanClient(account: Account): DigitalOceanApi {
  async function call(method: string, path: string, body?: object): Promise<Record<string, unknown>> {
    const token = tokenOf(account);
    if (!token) throw new Error("There is no DigitalOcean token. Set DIGITALOCEAN_TOKEN.");
    const api = account.apiEndpoint || process.env.DIGITALOCEAN_API_URL || "https://api.digitalocean.com";

    const what = `${method} /v2/${path.split("?")[0]}`;
    const answer = await request(`${api.replace(/\/+$/, "")}/v2/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      timeout: LIMIT_SECONDS * 1000,
    }).catch((failure: unknown) => {
      throw new ApiError(NO_ANSWER, `${what}: no answer from DigitalOcean (${messageOf(failure)})`);
    });
    const { status, retryAfterSeconds } = answer;
    if (status >= 300) {
      const refusal = `${what}: ${status} ${reasonIn(answer)}`.replace(/\.?$/, ".");
      throw new ApiError(status, `${refusal} ${adviceOn(status, method, path)}`.trim(), retryAfterSeconds);
    }
    return z.record(z.string(), z.unknown()).parse(JSON.parse(answer.text || "{}"));
  }

  async function list<Item>(path: string, field: string, item: z.ZodType<Item>): Promise<Item[]> {
    const items: Item[] = [];
    for (let page = 1; ; page++) {
      const answer = await call("GET", `${path}${path.includes("?") ? "&" : "?"}per_page=${PER_PAGE}&page=${page}`);
      items.push(...z.array(item).parse(answer[field] ?? []));
      if (!links.parse(answer.links)?.pages?.next) return items;
    }
  }

  return { call, list };
}

// DigitalOcean's 403 does not say which scope the token lacks, so the scope is derived from the path and the method.
const RESOURCES: Readonly<Record<string, string | undefined>> = {
  certificates: "certificate",
  domains: "domain",
  load_balancers: "load_balancer",
  snapshots: "snapshot",
  tags: "tag",
  volumes: "block_storage",
  vpcs: "vpc",
};
const ACTIONS: Readonly<Record<string, string>> = { GET: "read", POST: "create", PUT: "update", DELETE: "delete" };

/** Without this scope, DigitalOcean may omit the volume snapshots from a list, and return no error. */
export const VOLUME_SNAPSHOT_SCOPE = "block_storage_snapshot:read";

/** GET /v2/account reports the account's Droplet limit only if the token has this scope. */
export const DROPLET_LIMIT_SCOPE = "droplet:read";

export function scopeOf(method: string, path: string): string {
  const [first] = path.split(/[/?]/);
  if (path.includes("/credentials")) return "kubernetes:access_cluster";
  if (first === "kubernetes" && method !== "GET") return "kubernetes:update";
  const scope = `${RESOURCES[first] ?? first}:${ACTIONS[method]}`;
  return scope === "snapshot:read" ? `${scope} and ${VOLUME_SNAPSHOT_SCOPE}` : scope;
}
