// What the fake sells. Prices are approximate, and it is made up that only GPUs are missing from some regions.
import { page, type Routes } from "./routes";
import { world } from "./world";

export const REGIONS = "ams3 atl1 blr1 fra1 lon1 nyc1 nyc2 nyc3 sfo2 sfo3 sgp1 syd1 tor1".split(" ");
const GPU_REGIONS = ["atl1", "nyc2", "tor1"];

const size = (slug: string, vcpus: number, gigabytes: number, price: number, regions = REGIONS) => ({
  slug,
  vcpus,
  memory: gigabytes * 1024,
  price_monthly: price,
  price_hourly: price / 672,
  available: true,
  regions,
});

/** Shared CPUs, as [cores, gigabytes, dollars], by the ending of their slugs. */
// prettier-ignore
const BASIC = {
  "": [[1, 1, 6], [1, 2, 12], [2, 2, 18], [2, 4, 24], [4, 8, 48], [8, 16, 96]],
  "-amd": [[1, 1, 7], [1, 2, 14], [2, 2, 21], [2, 4, 28], [2, 8, 42], [4, 8, 56], [4, 16, 84], [8, 16, 112], [8, 32, 168]],
  "-intel": [[1, 1, 7], [1, 2, 14], [2, 2, 21], [2, 4, 28], [4, 8, 56], [8, 16, 112]],
};

/** Dedicated CPUs: memory and price grow with the cores. */
const DEDICATED = [
  { family: "c", gigabytesPerCore: 2, dollarsPerCore: 21, cores: [2, 4, 8, 16, 32, 48] },
  { family: "c2", gigabytesPerCore: 2, dollarsPerCore: 23.5, cores: [2, 4, 8, 16, 32, 48] },
  { family: "g", gigabytesPerCore: 4, dollarsPerCore: 31.5, cores: [2, 4, 8, 16, 32, 40] },
  { family: "gd", gigabytesPerCore: 4, dollarsPerCore: 34, cores: [2, 4, 8, 16, 32, 40] },
  { family: "m", gigabytesPerCore: 8, dollarsPerCore: 42, cores: [2, 4, 8, 16, 24, 32] },
  { family: "m3", gigabytesPerCore: 8, dollarsPerCore: 52, cores: [2, 4, 8, 16, 24, 32] },
  { family: "m6", gigabytesPerCore: 8, dollarsPerCore: 65.5, cores: [2, 4, 8, 16, 24, 32] },
  { family: "so", gigabytesPerCore: 8, dollarsPerCore: 65.5, cores: [2, 4, 8, 16, 24, 32] },
  { family: "so1_5", gigabytesPerCore: 8, dollarsPerCore: 81.5, cores: [2, 4, 8, 16, 24, 32] },
];

const basicSizes = Object.entries(BASIC).flatMap(([ending, plans]) =>
  plans.map(([cores, gigabytes, price]) => size(`s-${cores}vcpu-${gigabytes}gb${ending}`, cores, gigabytes, price)),
);

const dedicatedSizes = DEDICATED.flatMap(({ family, gigabytesPerCore, dollarsPerCore, cores }) =>
  cores.map((count) => {
    const gigabytes = count * gigabytesPerCore;
    const slug = family === "c" ? `c-${count}` : `${family}-${count}vcpu-${gigabytes}gb`;
    return size(slug, count, gigabytes, count * dollarsPerCore);
  }),
);

/** Every Droplet size. */
export const SIZES = [
  size("s-1vcpu-512mb-10gb", 1, 0.5, 4),
  ...basicSizes,
  ...dedicatedSizes,
  size("gpu-4000adax1-20gb", 8, 32, 565, GPU_REGIONS),
  size("gpu-l40sx1-48gb", 8, 64, 1168, GPU_REGIONS),
  size("gpu-h100x1-80gb", 20, 240, 2522, GPU_REGIONS),
  size("gpu-mi300x1-192gb", 20, 240, 1481, GPU_REGIONS),
];

/** The sizes that a cluster's node can have. */
export const NODE_SIZES = SIZES.filter(({ memory }) => memory >= 2048);

const OWNER = {
  uuid: "5a4db0c5-0000-4000-8000-000000000001",
  team: { uuid: "5a4db0c5-0000-4000-8000-000000000002", name: "Sandbox" },
};

export const catalogRoutes: Routes = {
  "GET /v2/account": () => [
    200,
    { account: { ...OWNER, email: world.verifiedEmails[0], droplet_limit: world.dropletLimit } },
  ],
  "GET /v2/sizes": () => page("sizes", SIZES),
  "GET /v2/kubernetes/options": () => [
    200,
    {
      options: {
        versions: world.versions.map((slug) => ({ slug, kubernetes_version: slug.split("-")[0] })),
        regions: REGIONS.map((slug) => ({ name: slug, slug })),
        sizes: NODE_SIZES.map(({ slug }) => ({ name: slug, slug })),
      },
    },
  ],
};
