// Calls to DigitalOcean's API, for all that its Pulumi provider cannot do: it lists no snapshots, and hides some tags.
import { z } from "zod";
import { reasonIn, request } from "./http";
import { messageOf } from "./values";

/** The provider's own settings, where the stack file has them. */
export interface Account {
  readonly token?: string;
  readonly apiEndpoint?: string;
}

const LIMIT_SECONDS = 30;
const PER_PAGE = 200;
const links = z.object({ pages: z.object({ next: z.string().optional() }).optional() }).optional();

/** The API gives null for none. */
export const tags = z
  .array(z.string())
  .nullish()
  .transform((all) => all ?? []);

export class DigitalOceanApi {
  constructor(private readonly account: Account) {}

  /** Every page of a list such as "kubernetes/clusters", whose items stand under `field`. */
  async list<Item>(path: string, field: string, item: z.ZodType<Item>): Promise<Item[]> {
    const items: Item[] = [];
    for (let page = 1; ; page++) {
      const answer = await this.call(
        "GET",
        `${path}${path.includes("?") ? "&" : "?"}per_page=${PER_PAGE}&page=${page}`,
      );
      items.push(...z.array(item).parse(answer[field] ?? []));
      if (!links.parse(answer.links)?.pages?.next) return items;
    }
  }

  async listTags(): Promise<string[]> {
    return (await this.list("tags", "tags", z.object({ name: z.string() }))).map(({ name }) => name);
  }

  /** To delete what is gone already is no failure. */
  async call(method: string, path: string, body?: object): Promise<Record<string, unknown>> {
    const { env } = process;
    const token = (this.account.token || env.DIGITALOCEAN_TOKEN || env.DIGITALOCEAN_ACCESS_TOKEN || "").trim();
    if (!token) throw new Error("There is no DigitalOcean token. Set DIGITALOCEAN_TOKEN.");
    const api = this.account.apiEndpoint || env.DIGITALOCEAN_API_URL || "https://api.digitalocean.com";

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
    if (method === "DELETE" && answer.status === 404) return {};
    if (answer.status >= 300) throw new Error(`${what}: ${answer.status} ${reasonIn(answer)}`);
    return z.record(z.string(), z.unknown()).parse(JSON.parse(answer.text || "{}"));
  }
}
