// The newest backup, and what stays billed once the site is gone.
import { maxBy } from "lodash";
import { isListed, sourcesIn, viewAccount } from "../backups/inventory";
import { readBackupObjects } from "../backups/snapshots";
import { listLoadBalancers } from "../clients/digitalocean/look-ups";
import { ageOf, commandLine, inUtc } from "../common/wording";
import type { DeployedStack, Stack } from "../deployed/stack";
import { overdueBackups } from "../health/overdue-backups";
import type { Section } from "./section";

export interface Billed {
  readonly kind: string;
  readonly id: string;
  /** Whether it may be another stack's. */
  readonly uncertain: boolean;
}

const MOST_LINES = 10;

export async function checkBackups(stack: DeployedStack): Promise<Section<{ newestAt: Date | null } | null>> {
  if (!stack.deployed.backups) return { facts: null, lines: [["Backups", "off"]] };
  const [{ objects }, problems] = await Promise.all([readBackupObjects(stack.statefulSet), overdueBackups(stack)]);
  const newestAt =
    maxBy(
      objects.filter(({ isReady }) => isReady),
      "createdAt",
    )?.createdAt ?? null;
  const text = newestAt ? `the newest is ${ageOf(newestAt, stack.clock.now())} old, of ${inUtc(newestAt)}` : "none yet";
  return { facts: { newestAt }, lines: [["Backups", text]], problems };
}

export async function listKeptStorage(stack: Stack): Promise<Section<Billed[]>> {
  const sources = sourcesIn(await viewAccount(stack), undefined).filter(isListed);
  const facts = sources.map(({ kind, id, whose }) => ({ kind, id, uncertain: whose === "uncertain" }));
  const lines = sources.slice(0, MOST_LINES).map(({ kind, id, gibibytes, whose }) => {
    const next =
      whose === "ours"
        ? `doctl compute ${kind === "backup" ? "snapshot" : "volume"} delete ${id}`
        : `${id} may be another stack's`;
    return ["Still billed", `a ${kind} of ${gibibytes}Gi: ${next}`] as const;
  });
  const more = [
    "Still billed",
    `${sources.length - lines.length} more: ${commandLine("backups", stack.name)}`,
  ] as const;
  if (sources.length === 0) return { facts, lines: [["Still billed", "no volume or backup"]] };
  return { facts, lines: sources.length > lines.length ? [...lines, more] : lines };
}

/** A deleted cluster leaves its load balancers behind with no node, under the names that Kubernetes gave them. */
export async function listOrphanedLoadBalancers({ cloud }: Stack): Promise<Section<Billed[]>> {
  const orphans = (await listLoadBalancers(cloud)).filter(
    ({ name, droplet_ids }) => /^a[0-9a-f]{31}$/.test(name) && !droplet_ids?.length,
  );
  return {
    facts: orphans.map(({ id }) => ({ kind: "load balancer", id, uncertain: true })),
    lines: orphans
      .slice(0, MOST_LINES)
      .map(({ id, ip }) => ["Still billed", `a load balancer at ${ip} with no node, perhaps another stack's: ${id}`]),
  };
}
