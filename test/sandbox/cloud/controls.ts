// What the `cloud` command can make happen.
import ms from "ms";
import { z } from "zod";
import { resize, upgrade } from "./cluster-api";
import { issue } from "./edge-api";
import { pushFolder } from "./registry";
import { ageAlerts, checks, sent } from "./uptime";
import { world } from "./world";

const slug = z.string().regex(/^\d+\.\d+\.\d+-do\.\d+$/);
const count = z.coerce.number().int().min(0);
const none = z.tuple([]);

function control<Args>(usage: string, schema: z.ZodType<Args>, run: (args: Args) => unknown) {
  return async (args: string[]) => {
    const parsed = schema.safeParse(args);
    if (!parsed.success) throw new Error(`usage: cloud ${usage}`);
    return await run(parsed.data);
  };
}

export const controls: Record<string, (args: string[]) => Promise<unknown>> = {
  advance: control("advance 8d", z.tuple([z.string().regex(/^\d+[smhd]$/)]), ([time]) => {
    const passed = ms(time as ms.StringValue);
    ageAlerts(passed);
    for (const token of world.tokens.values()) token.expires -= passed;
    for (const item of [...world.volumes, ...world.snapshots]) {
      item.created_at = new Date(Date.parse(item.created_at) - passed).toISOString();
    }
  }),
  offer: control("offer SLUG...", z.array(slug).min(1), (slugs) => void (world.versions = slugs)),
  upgrade: control("upgrade SLUG", z.tuple([slug]), ([version]) => world.cluster && upgrade(world.cluster, version, 2)),
  autoscale: control("autoscale COUNT", z.tuple([count]), ([wanted]) => {
    for (const pool of world.cluster?.node_pools ?? []) {
      if (pool.auto_scale) resize(pool, Math.min(Math.max(wanted, pool.min_nodes ?? 0), pool.max_nodes ?? 0));
    }
  }),
  token: control("token NEW", z.tuple([z.string()]), ([token]) => void (world.accountToken = token)),
  bill: control("bill", none, () => ({
    clusters: world.cluster ? [world.cluster] : [],
    volumes: world.volumes,
    snapshots: world.snapshots,
    loadBalancers: world.loadBalancers,
    ...(checks.length > 0 && { uptimeChecks: checks }),
  })),
  alerts: control("alerts", none, () => sent.splice(0)),
  verify: control("verify EMAIL...", z.array(z.string()), (emails) => void world.verifiedEmails.push(...emails)),
  limit: control("limit DROPLETS", z.tuple([count]), ([limit]) => void (world.dropletLimit = limit)),
  scopes: control("scopes TOKEN SCOPE...", z.tuple([z.string()]).rest(z.string()), ([token, ...scopes]) => {
    world.scopedTokens[token] = scopes;
  }),
  fail: control(
    "fail STATUS|hang TIMES [TEXT]",
    z.tuple([z.union([z.literal("hang"), z.coerce.number().min(400).max(599)]), count]).rest(z.string()),
    ([status, times, ...words]) => void (world.fault = { status, times, match: words.join(" ") }),
  ),
  snapshots: control(
    "snapshots fail|slow",
    z.tuple([z.enum(["fail", "slow"])]),
    ([trouble]) => void (world.snapshotTrouble = trouble),
  ),
  volumes: control(
    "volumes sized|ext4",
    z.tuple([z.enum(["sized", "ext4"])]),
    ([kind]) => void (world.newVolumes = kind),
  ),
  heal: control("heal", none, () => void (world.fault = world.snapshotTrouble = undefined)),
  calls: control("calls", none, () => world.calls.splice(0)),
  renew: control("renew", none, async () => void (await Promise.all(world.certificates.map(issue)))),
  refuse: control("refuse COUNT", z.tuple([count]), ([times]) => void (world.certificatesToRefuse = times)),
  image: control("image NAME ABSOLUTE-FOLDER", z.tuple([z.string(), z.string().startsWith("/")]), ([name, folder]) =>
    pushFolder(name, folder),
  ),
};
