// /v2/tags, for tags that stand on their own.
import { z } from "zod";
import { tag } from "./cluster-models";
import { found, pageOf, type Routes } from "./routes";
import { world } from "./world";

export const tagRoutes: Routes = {
  "GET /v2/tags": (request) =>
    pageOf(
      request,
      "tags",
      [...world.tags].map((name) => ({ name })),
    ),
  "POST /v2/tags": ({ body }) => {
    const { name } = z.strictObject({ name: tag }).parse(body);
    world.tags.add(name);
    return [201, { tag: { name } }];
  },
  "DELETE /v2/tags/*": ({ params }) => {
    found(world.tags.delete(decodeURIComponent(params[0])));
    return [204];
  },
};
