import { z } from "zod";
import { messageOf } from "../../common/values";
import { ApiError, FORBIDDEN, NO_ANSWER, TOO_MANY_REQUESTS } from "../errors";
import { reasonIn, request } from "../http";
import type { Account, DigitalOceanApi } from "./api";
import { scopeOf } from "./scopes";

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
