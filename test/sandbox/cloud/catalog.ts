// What the fake sells. Regional availability is made up, so that there is a size that a region lacks.
import { page, type Routes } from "./routes";
import { world } from "./world";

export const REGIONS = [
  "ams3",
  "atl1",
  "blr1",
  "fra1",
  "lon1",
  "nyc1",
  "nyc2",
  "nyc3",
  "sfo2",
  "sfo3",
  "sgp1",
  "syd1",
  "tor1",
];

const size = (vcpus: number, gigabytes: number, price: number, regions = REGIONS) => ({
  slug: `s-${vcpus}vcpu-${gigabytes}gb`,
  vcpus,
  memory: gigabytes * 1024,
  price_monthly: price,
  price_hourly: price / 672,
  available: true,
  regions,
});

export const SIZES = [
  size(1, 2, 12),
  size(2, 2, 18),
  size(2, 4, 24),
  size(4, 8, 48),
  size(8, 16, 96, ["fra1", "nyc1", "sfo3"]),
];

export const catalogRoutes: Routes = {
  "GET /v2/sizes": () => page("sizes", SIZES),
  "GET /v2/kubernetes/options": () => [
    200,
    {
      options: {
        versions: world.versions.map((slug) => ({ slug, kubernetes_version: slug.split("-")[0] })),
        regions: REGIONS.map((slug) => ({ name: slug, slug })),
        sizes: SIZES.map(({ slug }) => ({ name: slug, slug })),
      },
    },
  ],
};
