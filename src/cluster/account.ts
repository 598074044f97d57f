import { clients } from "../clients";
import type { DigitalOceanApi } from "../clients/digitalocean/api";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import type { Config } from "../config";

/** DigitalOcean's API, with the token that its provider has. */
export async function cloudOf({ account: { token, apiEndpoint } }: Pick<Config, "account">): Promise<DigitalOceanApi> {
  return clients().digitalOcean({ token: token && (await awaitOutput(token)), apiEndpoint });
}
