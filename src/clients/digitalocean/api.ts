// DigitalOcean's API, for all that its Pulumi provider cannot do: it lists no snapshots, and hides some tags.
import { z } from "zod";

/** The provider's own settings, where the stack file has them. */
export interface Account {
  readonly token?: string;
  readonly apiEndpoint?: string;
}

/** A path is what follows /v2/. A refusal is an ApiError. */
export interface DigitalOceanApi {
  call(method: string, path: string, body?: object): Promise<Record<string, unknown>>;
  /** Every page of a list such as "kubernetes/clusters", whose items stand under `field`. */
  list<Item>(path: string, field: string, item: z.ZodType<Item>): Promise<Item[]>;
}

/** The API gives null for none. */
export const tags = z
  .array(z.string())
  .nullish()
  .transform((all) => all ?? []);

export async function listTags(cloud: DigitalOceanApi): Promise<string[]> {
  return (await cloud.list("tags", "tags", z.object({ name: z.string() }))).map(({ name }) => name);
}
