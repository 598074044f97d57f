// Checks the backups, and storage that is still billed, for `status`, `drift` and the pull request report.
import { maxBy } from "lodash";
import { FORBIDDEN, ignoring } from "../../clients/errors";
import { PERSISTENT_VOLUME } from "../../clients/kubernetes/kinds";
import { error, type Finding } from "../../common/findings";
import { messageOf } from "../../common/values";
import { ageOf, commandLine, inUtc } from "../../common/wording";
import { podName } from "../../core/names";
import type { Billed, StatusChecks, StatusSection } from "../../stack/descriptions";
import { asDeployed, type DeployedStack, type Stack } from "../../stack/open";
import { readBackups } from "./deployed";
import { isListed, sourcesIn, viewAccount } from "./inventory";
import { overdueBackups } from "./overdue";
import { unfinishedRestore } from "./restore/journal";
import { readBackupObjects } from "./snapshots";
import { readVolumeTags } from "./volume-tags";
import { backs, listVolumes } from "./volumes";

const MOST_LINES = 10;

export function statusChecks(stack: Stack): StatusChecks {
  if (!stack.statefulSet) return { sections: { billedStorage: () => listKeptStorage(stack) } };
  const site = asDeployed(stack);
  return {
    sections: {
      backups: () => checkNewestBackup(site),
      volumeTags: async () => ({ facts: null, lines: [], problems: await untaggedVolumes(site) }),
    },
    pods: async () => ({ problems: await unfinishedRestore(site.statefulSet, site.name) }),
  };
}

export async function findProblems(anyStack: Stack): Promise<Finding[]> {
  const stack = asDeployed(anyStack);
  const cannotTell = (failure: unknown): Finding[] => [
    error("backup-overdue", "web.backups", `cannot tell how old the backups are. ${messageOf(failure)}`),
  ];
  const found = await Promise.all([
    unfinishedRestore(stack.statefulSet, stack.name),
    // The DigitalOcean token need not have the scopes for volumes and tags, so a 403 skips this check.
    ignoring([FORBIDDEN], untaggedVolumes(stack)),
    readBackups(stack.deployed.resources) && overdueBackups(stack).catch(cannotTell),
  ]);
  return found.flatMap((findings) => findings ?? []);
}

async function checkNewestBackup(stack: DeployedStack): Promise<StatusSection<{ newestAt: Date | null } | null>> {
  if (!readBackups(stack.deployed.resources)) return { facts: null, lines: [["Backups", "off"]] };
  const [{ objects }, problems] = await Promise.all([readBackupObjects(stack.statefulSet), overdueBackups(stack)]);
  const ready = objects.filter(({ isReady }) => isReady);
  const newestAt = maxBy(ready, "createdAt")?.createdAt ?? null;
  const text = newestAt ? `the newest is ${ageOf(newestAt, stack.clock.now())} old, of ${inUtc(newestAt)}` : "none yet";
  return { facts: { newestAt }, lines: [["Backups", text]], problems };
}

async function listKeptStorage(stack: Stack): Promise<StatusSection<Billed[]>> {
  const sources = sourcesIn(await viewAccount(stack), undefined).filter(isListed);
  const facts = sources.map(({ kind, id, whose }) => ({ kind, id, uncertain: whose === "uncertain" }));
  const texts = sources.slice(0, MOST_LINES).map(({ kind, id, gibibytes, whose }) => {
    const deletion = `doctl compute ${kind === "backup" ? "snapshot" : "volume"} delete ${id}`;
    return `a ${kind} of ${gibibytes}Gi: ${whose === "ours" ? deletion : `${id} may be another stack's`}`;
  });
  const hidden = sources.length - texts.length;
  if (hidden > 0) texts.push(`${hidden} more: ${commandLine("backups", stack.name)}`);
  if (sources.length === 0) texts.push("no volume or backup");
  return { facts, lines: texts.map((text) => ["Still billed", text]) };
}

/** Reports volumes whose stack and pod no DigitalOcean tag names, as when a claim is recreated after the last `up`. */
async function untaggedVolumes({ statefulSet, cloud, deployed }: DeployedStack): Promise<Finding[]> {
  if (!readBackups(deployed.resources) && !deployed.web?.settings.storageClass?.endsWith("-retain")) return [];
  const [claims, persistentVolumes, volumes, { owners }] = await Promise.all([
    statefulSet.claims(),
    statefulSet.kubernetes.objects(PERSISTENT_VOLUME).list(),
    listVolumes(cloud),
    readVolumeTags(cloud),
  ]);
  return claims.flatMap(({ ordinal, spec }) => {
    const bound = persistentVolumes.find(({ metadata }) => metadata.name === spec.volumeName);
    const id = bound && volumes.find((volume) => backs(volume, bound))?.id;
    if (!id || owners.some(({ volumeId }) => volumeId === id)) return [];
    const text = `no tag records its volume ${id}, so a restore after the loss of the cluster would skip that volume's backups. Run \`pulumi up\`.`;
    return error("volumes-not-noted", podName(statefulSet, ordinal), text);
  });
}
