// Chooses the backup or volume to restore to each pod when --from is not given. The newest backup is not always right:
// after a pod has lost its volume, that backup may be of the empty replacement.
import { sortBy, uniqBy } from "lodash";
import { ageOf, commandLine, inUtc } from "../../../common/wording";
import { podName } from "../../../core/names";
import { isListed, type Source } from "../inventory";
import { lineageOf, type LineageTag } from "../volume-tags";
import type { Volume } from "../volumes";
import type { RestoreContext } from "./context";

interface Choice {
  readonly ordinal: number;
  /** The newest backup of the pod's current volume, or of a volume that the current one was restored from. */
  readonly own?: Source;
  /**
   * The pod's earlier volumes that the current one was not restored from: each one's newest backup, and the volume
   * itself if it still exists.
   */
  readonly earlier: readonly Source[];
  /**
   * `lineage` lists the ids of the current volume and of those that it was restored from. `passedOver` lists the
   * volumes that those restores could have used, but did not.
   */
  readonly lineage: readonly string[];
  readonly passedOver: readonly string[];
  /** The ids of the volumes that any restore did not choose, such as the empty replacement for a lost volume. */
  readonly everPassedOver: readonly string[];
}

/** Returns the backups and volumes that one pod could be restored from. `sources` must be sorted newest first. */
export function choiceFor(
  ordinal: number,
  today: Volume | undefined,
  sources: Source[],
  lineageTags: readonly LineageTag[],
): Choice {
  const lineage = lineageOf(today?.id, lineageTags);
  const decisions = lineageTags.filter(({ relation }) => relation === "over");
  const passedOver = decisions.filter(({ volumeId }) => lineage.includes(volumeId)).map(({ earlierId }) => earlierId);
  const everPassedOver = decisions.map(({ earlierId }) => earlierId);
  const usable = sources.filter((one) => one.ordinal === ordinal && isListed(one) && !one.problem);
  const ownBackups = usable.filter(({ kind, whose }) => kind === "backup" && whose === "ours");
  const own = ownBackups.find(({ volumeId = "" }) => lineage.includes(volumeId));
  // If a volume of uncertain owner was still backed up after this pod got its current volume, another stack with the
  // same name is using it.
  const isOfStackWithSameName = ({ whose, volumeId }: Source): boolean =>
    whose === "uncertain" &&
    usable.some((one) => one.volumeId === volumeId && today && one.createdAt > today.created_at);
  // Volumes that earlier restores did not choose are offered again only if the pod's current files have no backup.
  const settled = own ? [...lineage, ...passedOver] : lineage;
  const unsettled = usable.filter((one) => !settled.includes(one.volumeId ?? "") && !isOfStackWithSameName(one));
  const newest = uniqBy(unsettled, ({ kind, volumeId }) => `${kind} ${volumeId}`);
  const earlier = sortBy(newest, ({ volumeId }) => everPassedOver.includes(volumeId ?? ""));
  return { ordinal, own, earlier, lineage, passedOver, everPassedOver };
}

/**
 * Returns the backup or volume to restore for each pod ordinal. If a pod has several candidates, asks the user, or
 * fails and prints a command for each. A candidate that may belong to another stack is never chosen without --from.
 */
export async function chooseSources(context: RestoreContext, choices: readonly Choice[]): Promise<Map<number, Source>> {
  const chosen = new Map<number, Source>();
  const unanswered: string[] = [];
  for (const choice of choices) {
    const { ordinal, own, earlier, passedOver } = choice;
    const options = own ? [...earlier, own] : earlier;
    const [first] = options;
    if (!first) continue;
    if (options.length === 1 && first.kind === "backup" && first.whose === "ours" && (own || passedOver.length === 0)) {
      chosen.set(ordinal, first);
      continue;
    }
    const question = `${podName(context.statefulSet, ordinal)} had another volume before today's. Which files should it get?`;
    const texts = options.map((option) => describeOption(context, choice, option));
    const isCertain = options.every(({ whose }) => whose === "ours");
    const answer = isCertain ? await context.terminal.choose(question, texts) : undefined;
    if (answer !== undefined) chosen.set(ordinal, options[answer]);
    else {
      const commands = options.map(({ id }) => commandLine("restore", context.name, "--pod", ordinal, "--from", id));
      unanswered.push(question, ...texts.map((text, index) => `  ${text}\n    ${commands[index]}`));
    }
  }
  if (unanswered.length === 0) return chosen;
  throw new Error([...unanswered, "Nothing has changed. Run one command for each pod."].join("\n"));
}

function describeOption({ clock }: RestoreContext, { own, everPassedOver }: Choice, source: Source): string {
  const { kind, whose, volumeId, createdAt } = source;
  const isOwn = source === own;
  const doubt =
    (!isOwn && everPassedOver.includes(volumeId ?? "") ? " An earlier restore passed over these files." : "") +
    (whose === "uncertain" ? " It may be another stack's." : "");
  if (kind === "volume") {
    return `The retained volume ${volumeId}, as the pod left it. The volume is newer than any backup of it.${doubt}`;
  }
  const of = isOwn ? "today's files, which a loss may have left empty" : `the earlier volume ${volumeId}`;
  return `The backup of ${inUtc(createdAt)} (${ageOf(createdAt, clock.now())} old), of ${of}.${doubt}`;
}
