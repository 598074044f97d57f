import type { Config } from "../config";
import { DigitalOceanApi } from "../runtime/digitalocean-api";
import { settle } from "../runtime/sdk-internals";

/** DigitalOcean's API, with the token that its provider has. */
export async function cloudOf({ account: { token, apiEndpoint } }: Config): Promise<DigitalOceanApi> {
  return new DigitalOceanApi({ token: token && (await settle(token)), apiEndpoint });
}
