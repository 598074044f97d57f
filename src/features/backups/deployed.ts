// Reads the deployed backup settings, and refuses a stack file that would change them by leaving a key out.
import { get } from "lodash";
import type { Finding } from "../../common/findings";
import type { Config } from "../../stack/config";
import { refuseIfLeftOut } from "../../stack/guards/left-out";
import { textAt, variableOf, type Resources } from "../../stack/state/resources";
import type { BackupsConfig, BackupsSettings } from "./keys";

export const CRON_JOB_ID = "kubernetes:batch/v1:CronJob::backup";

/** Reads the backup settings from the state or from a preview. Returns undefined if there is no CronJob. */
export function readBackups({ find }: Resources): BackupsConfig | undefined {
  const spec = find(CRON_JOB_ID)?.inputs.spec;
  const keep = Number(variableOf(get(spec, "jobTemplate.spec.template.spec.containers[0]"), "KEEP"));
  return find(CRON_JOB_ID) && { keep, schedule: textAt(spec, "schedule") ?? "" };
}

export function* protectBackups(config: Config<BackupsSettings>, deployed?: BackupsConfig): Iterable<Finding> {
  const wanted = config.web.backups;
  if (!deployed) return;
  yield* refuseIfLeftOut(config, "web.backups", "end the backups");
  if (wanted && wanted.keep < deployed.keep) {
    const would = `prune each pod's backups from ${deployed.keep} to ${wanted.keep}`;
    yield* refuseIfLeftOut(config, "web.backups.keep", would, String(wanted.keep));
  }
  if (wanted && wanted.schedule !== deployed.schedule) {
    const would = `change the backups' schedule from "${deployed.schedule}"`;
    yield* refuseIfLeftOut(config, "web.backups.schedule", would, `"${wanted.schedule}"`);
  }
}
