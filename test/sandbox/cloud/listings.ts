// These routes list Droplets and uptime checks, and give a check's state. Only the live test asks for them.
import { found, pageOf, type Routes } from "./routes";
import { checks } from "./uptime";
import { world } from "./world";

function droplets() {
  const nodes = (world.cluster?.node_pools ?? []).flatMap(({ nodes, tags }) => nodes.map((node) => ({ node, tags })));
  return nodes.map(({ node, tags }, index) => ({ id: index + 1, name: node.name, status: "active", tags }));
}

export const listingRoutes: Routes = {
  "GET /v2/droplets": (request) => pageOf(request, "droplets", droplets()),
  "GET /v2/uptime/checks": (request) => pageOf(request, "checks", checks),
  "GET /v2/uptime/checks/*/state": async ({ params }) => {
    const { target, regions } = found(checks.find(({ id }) => id === params[0]));
    const status = await fetch(target, { redirect: "manual", signal: AbortSignal.timeout(3000) }).then(
      (response) => (response.status < 400 ? "UP" : "DOWN"),
      () => "DOWN",
    );
    return [200, { state: { regions: Object.fromEntries(regions.map((region) => [region, { status }])) } }];
  },
};
