import { clients } from "../clients";
import type { DigitalOceanApi } from "../clients/digitalocean/api";
import type { Config } from "../config";
import { settle } from "../runtime/sdk-internals";

/** DigitalOcean's API, with the token that its provider has. */
export async function cloudOf({ account: { token, apiEndpoint } }: Config): Promise<DigitalOceanApi> {
  return clients().digitalOcean({ token: token && (await settle(token)), apiEndpoint });
}
