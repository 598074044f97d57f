// Plans which backup or volume each pod gets, and refuses a restore that cannot work before anything changes.
import { difference, map, pick, range, sortBy, uniq, uniqBy } from "lodash";
import { show } from "../../../common/findings";
import { mebibytes } from "../../../common/quantities";
import { ageOf, commandLine, inUtc } from "../../../common/wording";
import { claimName, podName } from "../../../core/names";
import { readHealth, servingIn, whyDown } from "../../../stack/health/read";
import { isListed, sourcesIn, viewAccount, viewCluster, type Source } from "../inventory";
import { RESTORE } from "../names";
import { lineageOf } from "../volume-tags";
import { backs, type Claim, type Volume } from "../volumes";
import { choiceFor, chooseSources } from "./choose";
import { named, observe, type RestoreContext } from "./context";
import type { Move, RestoreRequest } from "./journal";
import { isReleaseAvailable } from "./trial";

export async function planMoves(
  context: RestoreContext,
  request: RestoreRequest,
): Promise<{ moves: Move[]; notes: string[] }> {
  const { statefulSet } = context;
  const [cluster, claims, pods] = await Promise.all([
    viewCluster(statefulSet),
    statefulSet.claims(),
    statefulSet.pods(),
  ]);
  const account = await viewAccount(context);
  const sources = sourcesIn(account, cluster);
  const chosen = request.from === undefined ? undefined : findSource(context, sources, request.from);

  const moves: Move[] = [];
  const notes: string[] = [];
  const ordinals = ordinalsFor(context, request, chosen, { claims, sources });
  const claimOf = (ordinal: number): Claim | undefined => claims.find((claim) => claim.ordinal === ordinal);
  function volumeOf(ordinal: number): Volume | undefined {
    const bound = named(cluster.persistentVolumes, claimOf(ordinal)?.spec.volumeName);
    return bound && account.volumes.find((volume) => backs(volume, bound));
  }
  const lineageTags = account.volumeTags.lineage;
  const choices = ordinals.map((ordinal) => choiceFor(ordinal, volumeOf(ordinal), sources, lineageTags));
  const defaults = chosen ? undefined : await chooseSources(context, choices);

  for (const choice of choices) {
    const { ordinal, earlier } = choice;
    const pod = podName(statefulSet, ordinal);
    const source = chosen ?? defaults?.get(ordinal);
    if (!source) {
      notes.push(`${pod} has no ready backup, and stays as it is.`);
      continue;
    }
    if (source.usedBy === `the claim ${statefulSet.namespace}/${claimName(statefulSet, ordinal)}`) {
      notes.push(`${pod} has that volume already.`);
      continue;
    }
    checkSource(context, source);
    const unready = cluster.objects.filter((one) => one.claim === claimOf(ordinal)?.metadata.name && !one.isReady);
    notes.push(...notesOnNewer(pod, source, sources, map(unready, "name")));
    const lineage = lineageOf(source.volumeId, lineageTags);
    // Restoring the pod's current volume or one of its ancestors keeps earlier restores' choices between volumes, so
    // the user is not asked again. Restoring an unrelated volume discards those choices.
    const stillSettled = choice.lineage.includes(source.volumeId ?? "")
      ? [...choice.lineage, ...choice.passedOver]
      : [];
    const inherited = sources.filter((one) => one.ordinal === ordinal && lineage.includes(one.volumeId ?? ""));
    const requested = claimOf(ordinal)?.spec.resources.requests.storage;
    const sizes = [context.storage, requested].map((size = "") => mebibytes(size) / 1024 || 0);
    const recorded = pick(source, "id", "kind", "createdAt", "ordinal", "volumeId", "objectName");
    moves.push({
      ordinal,
      source: { ...recorded, isForeign: source.whose !== "ours" },
      gibibytes: Math.max(...sizes, source.gibibytes ?? 0),
      oldVolumeId: volumeOf(ordinal)?.id,
      passedOver: difference(uniq([...earlier.flatMap(({ volumeId }) => volumeId ?? []), ...stillSettled]), lineage),
      inherited: inherited.flatMap(({ objectName }) => objectName ?? []),
    });
  }
  if (!chosen && typeof request.pod !== "number") {
    const backups = sources.filter(({ kind, whose }) => kind === "backup" && whose === "ours");
    const withBackups = uniq(backups.flatMap(({ ordinal }) => ordinal ?? []));
    for (const ordinal of difference(withBackups, ordinals)) {
      const pod = podName(statefulSet, ordinal);
      notes.push(`${pod} has backups, but is not one of the current pods. To restore it too, name it with --pod.`);
    }
  }
  if (moves.length === 0 && !chosen) {
    const whom = typeof request.pod === "number" ? podName(statefulSet, request.pod) : context.name;
    throw new Error(`${whom} has no ready backup. To list the ids for --from: ${commandLine("backups", context.name)}`);
  }

  // Pods that are down are restored first, so that they can serve visitors while the other pods restart.
  const isReady = ({ ordinal }: Move): boolean => pods.some((pod) => pod.ordinal === ordinal && pod.isReady);
  return { moves: sortBy(moves, isReady), notes };
}

/** Warns of backups and volumes that may hold newer files than `source`, and that the restore skips or deletes. */
function* notesOnNewer(pod: string, source: Source, sources: Source[], unready: string[]): Iterable<string> {
  if (unready.length > 0) {
    yield `This deletes the backups of ${pod} that are not ready, since they would hold its claim: ${unready.join(", ")}.`;
  }
  const ownerless = sources.filter(
    (one) => isListed(one) && one.ordinal === undefined && one.createdAt > source.createdAt && !one.problem,
  );
  if (ownerless.length > 0) {
    const newest = uniqBy(ownerless, ({ kind, volumeId }) => `${kind} ${volumeId}`);
    const list = newest.map(({ kind, id, createdAt }) => `the ${kind} ${id} of ${inUtc(createdAt)}`).join(", ");
    yield `No tag records the owner of these sources, but they are newer than what ${pod} gets: ${list}. To restore one, give --pod and --from.`;
  }
}

/** Validates the restore's arguments by running `planMoves` without its prompts. Throws if planning fails. */
export async function checkRequest(context: RestoreContext, request: RestoreRequest): Promise<void> {
  await planMoves({ ...context, terminal: { ...context.terminal, choose: () => Promise.resolve(0) } }, request);
}

function findSource({ name }: RestoreContext, sources: Source[], from: string): Source {
  const id = from.trim().toLowerCase();
  const source = sources.find((candidate) => candidate.id === id || candidate.objectName === id);
  if (source) return source;
  const list = commandLine("backups", name);
  throw new Error(`The account has no backup or volume ${show(id)}. To see those that it has: ${list}`);
}

function ordinalsFor(
  { statefulSetSpec, statefulSet }: RestoreContext,
  { pod }: RestoreRequest,
  chosen: Source | undefined,
  { claims, sources }: { claims: Claim[]; sources: Source[] },
): number[] {
  const present = uniq([...range(statefulSetSpec.replicas), ...claims.map(({ ordinal }) => ordinal)]);
  const known = uniq([...present, ...sources.flatMap(({ ordinal }) => ordinal ?? [])]);
  if (typeof pod === "number") {
    // With 0 replicas, any --pod is accepted: the user may be restoring untagged volumes before the pods first start.
    if (known.includes(pod) || statefulSetSpec.replicas === 0) return [pod];
    const choices = sortBy(known).join(", ");
    throw new Error(`There is no pod ${podName(statefulSet, pod)}, and no record of one. Use one of ${choices}.`);
  }
  if (chosen && pod === undefined) {
    if (chosen.ordinal !== undefined) return [chosen.ordinal];
    throw new Error(`This stack has no record of the pod that ${chosen.id} was for. Name one with --pod.`);
  }
  const all = sortBy(statefulSetSpec.replicas > 0 ? present : known);
  if (chosen?.kind === "volume" && all.length > 1) {
    throw new Error("A volume can go under only one pod. Name it with --pod.");
  }
  return all;
}

function checkSource({ storageClass, statefulSet }: RestoreContext, source: Source): void {
  const { id, kind, whose, problem, usedBy, fileSystem } = source;
  if (problem) throw new Error(`${id} cannot be restored: ${problem}.`);
  // A volume that is bound to an interrupted restore's temporary claim is accepted: that claim is deleted first.
  if (usedBy && usedBy !== `the claim ${statefulSet.namespace}/${RESTORE}`) {
    throw new Error(`${id} cannot be restored while ${usedBy} uses it.`);
  }
  if (kind === "volume" && whose === "someone else's") {
    const copy = `For a copy, take a snapshot of it (doctl compute volume snapshot), and restore that.`;
    throw new Error(`The volume ${id} is not this stack's, and a restore would take it from its owner. ${copy}`);
  }
  if (fileSystem && fileSystem !== storageClass.fileSystem) {
    const wanted = `${storageClass.name} makes ${storageClass.fileSystem}`;
    const fix = `Deploy the site with a web.storageClass of ${fileSystem}.`;
    throw new Error(`${id} holds ${fileSystem}, and ${wanted}. ${fix}`);
  }
}

export async function describeRestore(context: RestoreContext, moves: Move[]): Promise<string[]> {
  return [...describeMoves(context, moves), await whatVisitorsSee(context, moves)];
}

function* describeMoves({ statefulSet, storage, clock }: RestoreContext, moves: Move[]): Iterable<string> {
  for (const { ordinal, source, gibibytes, oldVolumeId, isDone } of moves) {
    const pod = podName(statefulSet, ordinal);
    if (isDone) {
      yield `  ${pod} is done.`;
      continue;
    }
    const backup = `the backup of ${inUtc(source.createdAt)}, which is ${ageOf(source.createdAt, clock.now())} old`;
    yield `  ${pod} gets ${source.kind === "backup" ? backup : "the retained volume"} (${source.id}), on ${gibibytes}Gi.`;
    if (source.kind === "backup" && source.volumeId) {
      const which = source.volumeId === oldVolumeId ? "the volume that it has now" : "an earlier volume";
      yield `    The backup was taken of ${which} (${source.volumeId}).`;
    }
    if (source.ordinal !== undefined && source.ordinal !== ordinal) {
      yield `    The source holds the files of another pod, ${podName(statefulSet, source.ordinal)}.`;
    }
    if (source.isForeign) yield "    The source may be another stack's: this stack has no record of owning it.";
    if (oldVolumeId) {
      yield `    The pod keeps none of the files that it has now. They stay on a retained volume (${oldVolumeId}).`;
    }
    if (gibibytes * 1024 > mebibytes(storage)) yield `    The volume is larger than web.storage, which is ${storage}.`;
  }
}

async function whatVisitorsSee(context: RestoreContext, moves: Move[]): Promise<string> {
  const { replicas } = context.statefulSetSpec;
  if (moves.length === 0) return "No pod restarts.";
  if (moves.every(({ ordinal }) => ordinal >= replicas)) {
    return "No pod restarts. A pod has its volume once web.replicas includes it.";
  }
  if (!isReleaseAvailable(context, await observe(context))) {
    return "No pod serves today's release of web.content, so a restored pod may stay down until `pulumi up` sends it.";
  }
  const health = await readHealth(context.statefulSet);
  const cause = whyDown(health);
  if (cause) return `The site is down now (${cause}).`;
  if (replicas === 1) return "The site is down while its only pod restarts.";
  const serving = servingIn(health);
  if (serving.length > 1) return "The pods restart one at a time, while the others answer.";
  return `Only ${serving[0].name} serves now, so it does not restart until another pod is ready.`;
}
