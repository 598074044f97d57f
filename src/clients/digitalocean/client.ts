import { z } from "zod";
import { messageOf } from "../../common/values";
import { ApiError } from "../errors";
import { reasonIn, request } from "../http";
import type { Account, DigitalOceanApi } from "./api";

const LIMIT_SECONDS = 30;
const PER_PAGE = 200;
const links = z.object({ pages: z.object({ next: z.string().optional() }).optional() }).optional();

export function digitalOceanClient(account: Account): DigitalOceanApi {
  async function call(method: string, path: string, body?: object): Promise<Record<string, unknown>> {
    const { env } = process;
    const token = (account.token || env.DIGITALOCEAN_TOKEN || env.DIGITALOCEAN_ACCESS_TOKEN || "").trim();
    if (!token) throw new Error("There is no DigitalOcean token. Set DIGITALOCEAN_TOKEN.");
    const api = account.apiEndpoint || env.DIGITALOCEAN_API_URL || "https://api.digitalocean.com";

    const what = `${method} /v2/${path.split("?")[0]}`;
    const answer = await request(`${api.replace(/\/+$/, "")}/v2/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      timeout: LIMIT_SECONDS * 1000,
      // After a 429 or a 5xx, and never for a POST.
      retry: 3,
    }).catch((failure: unknown) => {
      throw new Error(`${what}: no answer from DigitalOcean (${messageOf(failure)})`);
    });
    if (answer.status >= 300) throw new ApiError(answer.status, `${what}: ${answer.status} ${reasonIn(answer)}`);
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
