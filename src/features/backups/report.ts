// Describes changes to the backups in the pull request report.
import type { Code } from "../../common/codes";
import { hasCode } from "../../common/findings";
import { count } from "../../common/wording";
import { isRemoval, type Description, type PreviewFacts, type ResourceChange } from "../../stack/descriptions";
import { CLUSTER_ID } from "../../stack/state/resources";
import { CRON_JOB_ID, readBackups } from "./deployed";

const KEEP_FIELD = "containers.backup.env.KEEP.value";

export function describeBackups(preview: PreviewFacts): Description {
  const [before, after] = [readBackups(preview.before), readBackups(preview.after)];
  const cronJob = preview.changes.find(({ id }) => id === CRON_JOB_ID);
  const keepsFewer = before && after && after.keep < before.keep;

  function amend({ id, name, action, values, risk }: ResourceChange): Partial<ResourceChange> | undefined {
    // The CronJob's supporting resources are all named "backup". The report omits those that change along with it.
    if (id !== CRON_JOB_ID) {
      return name === "backup" && risk === "safe" ? { isImplied: action === cronJob?.action } : undefined;
    }
    const renamed = values.map((one) => ({ ...one, field: one.field.replace(KEEP_FIELD, "keep") }));
    return { values: renamed, risk: keepsFewer ? "destroys data" : risk };
  }

  function* sentences(): Iterable<string> {
    const isWarnedOf = (code: Code): boolean => preview.warnings.some((text) => hasCode(text, code));
    if (isRemoval(preview.changes.find(({ id }) => id === CLUSTER_ID)) && isWarnedOf("backups-deleted")) {
      yield "**Its volumes and all their backups are deleted with it.**";
      return;
    }
    if (isWarnedOf("backups-left-behind")) {
      yield "**The backups stay in the old region, and cannot be restored in the new one.**";
    }
    if (after && !before) yield "The volumes are backed up from now on.";
    if (before && !after) {
      yield "**The volumes are no longer backed up.** The backups that exist stay, and stay billed.";
    }
    if (before && after && before.schedule !== after.schedule) {
      yield "Backups are taken at other times, which changes how much can be lost.";
    }
    if (keepsFewer) yield `**With its next backup, each pod loses all but the newest ${count(after.keep, "backup")}.**`;
  }

  return { sentences: sentences(), titles: { [CRON_JOB_ID]: "The backup schedule" }, amend };
}
