// Chooses what goes under which pod, and refuses what cannot work, before anything changes.
import range from "lodash/range";
import sortBy from "lodash/sortBy";
import uniq from "lodash/uniq";
import { show } from "../../runtime/findings";
import { mebibytes } from "../../runtime/quantities";
import { ageOf, commandLine, inUtc } from "../../runtime/wording";
import { claimName, podName } from "../../site/names";
import { sourcesIn, viewAccount, viewCluster, type Source } from "../inventory";
import { RESTORE } from "../names";
import { claimsOf, isBehind, type Claim } from "../volumes";
import type { RestoreContext } from "./context";
import type { Move, Request } from "./journal";
import { observe } from "./observe";
import { isReleaseAtHand } from "./trial";

export async function planMoves(
  context: RestoreContext,
  request: Request,
): Promise<{ moves: Move[]; notes: string[] }> {
  const { workload } = context;
  const [cluster, claims, pods] = await Promise.all([viewCluster(workload), claimsOf(workload), workload.pods()]);
  const account = await viewAccount(context);
  const sources = sourcesIn(account, cluster);
  const chosen =
    request.from === undefined ? undefined : findSource(context, sources, request.from.trim().toLowerCase());

  const moves: Move[] = [];
  const notes: string[] = [];
  const ordinals = ordinalsFor(context, request, chosen, { claims, sources });
  for (const ordinal of ordinals) {
    const pod = podName(workload, ordinal);
    const source = chosen ?? sources.find((candidate) => isBackupOf(ordinal, candidate));
    if (!source) {
      notes.push(`${pod} has no ready backup, and stays as it is.`);
      continue;
    }
    if (source.usedBy === `the claim ${workload.namespace}/${claimName(workload, ordinal)}`) {
      notes.push(`${pod} has that volume already.`);
      continue;
    }
    checkSource(context, source);
    const fromBefore = sources.find((other) => isBackupOf(ordinal, other) && !other.objectName);
    if (!chosen && source.objectName && fromBefore) {
      const choose = commandLine("restore", context.name, "--from", fromBefore.id);
      notes.push(`${pod} also has a backup from before its namespace was made anew. For that one instead: ${choose}`);
    }

    const claim = claims.find((candidate) => candidate.ordinal === ordinal);
    const bound = cluster.persistentVolumes.find(({ metadata }) => metadata.name === claim?.spec.volumeName);
    const sizes = [context.storage, claim?.spec.resources.requests.storage].map(
      (size = "") => mebibytes(size) / 1024 || 0,
    );
    moves.push({
      ordinal,
      source: {
        id: source.id,
        kind: source.kind,
        createdAt: source.createdAt,
        ordinal: source.ordinal,
        objectName: source.objectName,
        isForeign: source.whose !== "ours",
      },
      gibibytes: Math.max(...sizes, source.gibibytes ?? 0),
      oldVolumeId: bound && account.volumes.find((volume) => isBehind(volume, bound))?.id,
    });
  }
  if (!chosen && typeof request.pod !== "number") {
    const withBackups = uniq(sources.flatMap((source) => (source.kind === "backup" ? (source.ordinal ?? []) : [])));
    for (const ordinal of withBackups.filter((ordinal) => !ordinals.includes(ordinal))) {
      notes.push(
        `${podName(workload, ordinal)} has backups, but is no pod of today's. To restore it too, name it with --pod.`,
      );
    }
  }
  if (moves.length === 0 && !chosen) throw nothingToRestore(context, request, sources);

  // A pod that is down goes first, so that it can answer while the others have their turn.
  const isReady = ({ ordinal }: Move): boolean => pods.some((pod) => pod.ordinal === ordinal && pod.isReady);
  return { moves: sortBy(moves, isReady), notes };
}

const isBackupOf = (ordinal: number, source: Source): boolean =>
  source.kind === "backup" && source.whose === "ours" && source.ordinal === ordinal && !source.problem;

function findSource({ name }: RestoreContext, sources: Source[], id: string): Source {
  const source = sources.find((candidate) => candidate.id === id || candidate.objectName === id);
  if (source) return source;
  const list = commandLine("backups", name);
  throw new Error(`The account has no backup or volume ${show(id)}. To see those that it has: ${list}`);
}

function ordinalsFor(
  { statefulSet, workload }: RestoreContext,
  { pod }: Request,
  chosen: Source | undefined,
  { claims, sources }: { claims: Claim[]; sources: Source[] },
): number[] {
  const present = uniq([...range(statefulSet.spec.replicas), ...claims.map(({ ordinal }) => ordinal)]);
  const known = uniq([...present, ...sources.flatMap(({ ordinal }) => ordinal ?? [])]);
  if (typeof pod === "number") {
    // With no replicas, the stack may be waiting for volumes that nothing has a record of.
    if (known.includes(pod) || statefulSet.spec.replicas === 0) return [pod];
    throw new Error(
      `There is no pod ${podName(workload, pod)}, nor was there. Use one of ${sortBy(known).join(", ")}.`,
    );
  }
  if (chosen && pod === undefined) {
    if (chosen.ordinal !== undefined) return [chosen.ordinal];
    throw new Error(`This stack has no record of the pod that ${chosen.id} was for. Name one with --pod.`);
  }
  const all = sortBy(statefulSet.spec.replicas > 0 ? present : known);
  if (chosen?.kind === "volume" && all.length > 1) {
    throw new Error("A volume can go under only one pod. Name it with --pod.");
  }
  return all;
}

function checkSource(
  { storageClass, workload }: RestoreContext,
  { id, kind, whose, problem, usedBy, fileSystem }: Source,
): void {
  if (problem) throw new Error(`${id} cannot be restored: ${problem}.`);
  // A restore that was cut short lets go of it.
  if (usedBy && usedBy !== `the claim ${workload.namespace}/${RESTORE}`) {
    throw new Error(`${id} cannot be restored while ${usedBy} uses it.`);
  }
  if (kind === "volume" && whose === "someone else's") {
    const copy = `For a copy, take a snapshot of it (doctl compute volume snapshot), and restore that.`;
    throw new Error(`The volume ${id} is not this stack's, and a restore would take it from its owner. ${copy}`);
  }
  if (fileSystem && fileSystem !== storageClass.fileSystem) {
    const wanted = `${storageClass.name} makes ${storageClass.fileSystem}`;
    throw new Error(
      `${id} holds ${fileSystem}, and ${wanted}. Deploy the site with a web.storageClass of ${fileSystem}.`,
    );
  }
}

function nothingToRestore({ name, workload }: RestoreContext, { pod }: Request, sources: Source[]): Error {
  const whom = typeof pod === "number" ? podName(workload, pod) : name;
  const retained = sources.filter(
    ({ kind, whose, usedBy, problem }) => kind === "volume" && whose === "ours" && !usedBy && !problem,
  );
  const ways = retained.map(
    ({ id, ordinal = 0 }) => `\n  ${commandLine("restore", name, "--pod", ordinal, "--from", id)}`,
  );
  const another = typeof pod === "number" ? ` To give it another pod's, add --from.` : "";
  return new Error(
    `${whom} has no ready backup.${another}${ways.length > 0 ? ` A retained volume can go back:${ways.join("")}` : ""}`,
  );
}

export async function describePlan(context: RestoreContext, moves: Move[]): Promise<string[]> {
  return [...describeMoves(context, moves), await whatVisitorsSee(context, moves)];
}

function* describeMoves({ workload, storage, clock }: RestoreContext, moves: Move[]): Iterable<string> {
  for (const { ordinal, source, gibibytes, oldVolumeId, isDone } of moves) {
    const pod = podName(workload, ordinal);
    if (isDone) {
      yield `  ${pod} is done.`;
      continue;
    }
    const backup = `the backup of ${inUtc(source.createdAt)}, which is ${ageOf(source.createdAt, clock.now())} old`;
    yield `  ${pod} gets ${source.kind === "backup" ? backup : "the retained volume"} (${source.id}), on ${gibibytes}Gi.`;
    if (source.ordinal !== undefined && source.ordinal !== ordinal) {
      yield `    That holds the files of another pod, ${podName(workload, source.ordinal)}.`;
    }
    if (source.isForeign) yield "    This stack has no record of that as one of its own.";
    if (oldVolumeId) {
      yield `    It keeps none of the files that it has now. They stay on a retained volume (${oldVolumeId}).`;
    }
    if (gibibytes * 1024 > mebibytes(storage)) yield `    That is more than web.storage, which is ${storage}.`;
  }
}

async function whatVisitorsSee(context: RestoreContext, moves: Move[]): Promise<string> {
  const { replicas } = context.statefulSet.spec;
  if (moves.length === 0) return "No pod restarts.";
  if (moves.every(({ ordinal }) => ordinal >= replicas)) {
    return "No pod restarts. A pod has its volume once web.replicas includes it.";
  }
  if (!isReleaseAtHand(context, await observe(context))) {
    return "No pod serves today's release of web.content, so a restored pod may stay down until `pulumi up` sends it.";
  }
  return replicas === 1
    ? "The site is down while its only pod restarts."
    : "The pods restart one at a time, while the others answer.";
}
