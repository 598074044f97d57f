// Looks for published files that someone has deleted or edited on a volume. The probes watch only one of them.
import type { KubernetesApi } from "../clients/kubernetes/api";
import { error, type Finding } from "../common/findings";
import { hasBundle } from "../releases/bundle";
import { rulesOf, type Live } from "../releases/live";
import { describeDamage } from "../releases/notes";
import { Volume, type VolumeState } from "../releases/volume";
import type { Health } from "./read";

/** A running nginx has all that it needs in memory, so such a loss would otherwise show only at the next restart. */
function lostRecords({ current, rules }: VolumeState, live?: Live): string | undefined {
  if (!live?.dialect || (current && hasBundle(rules, rulesOf(live, current)))) return undefined;
  return "someone has deleted its release's records from .doks-nginx on its volume.";
}

export async function damagedFiles(kubernetes: KubernetesApi, { pods, release }: Health): Promise<Finding[]> {
  // In the middle of a release, the root rightly differs from the served manifest.
  if (release && release.live?.step !== "done") return [];
  const findings = pods.map(async ({ name, pod }) => {
    if (!pod?.isReady || !pod.container || !(pod.isFolder || pod.isImage)) return [];
    const checked = await new Volume(kubernetes, pod.container).check().catch(() => undefined);
    const damage =
      checked &&
      (checked.damaged.length > 0 ? describeDamage(checked.damaged) : lostRecords(checked.state, release?.live));
    const fix = pod.isFolder ? "Run `pulumi up`" : `Run \`kubectl -n ${pod.container.namespace} delete pod ${name}\``;
    return damage ? error("files-damaged", name, `${damage} ${fix}, which repairs that.`) : [];
  });
  return (await Promise.all(findings)).flat();
}
