// Looks for published files that someone has deleted or edited on a volume. The probes watch only one of them.
import type { KubernetesApi } from "../clients/kubernetes/api";
import { error, type Finding } from "../common/findings";
import { describeDamage } from "../releases/notes";
import { Volume } from "../releases/volume";
import type { Health } from "./read";

export async function damagedFiles(kubernetes: KubernetesApi, { pods, release }: Health): Promise<Finding[]> {
  // In the middle of a release, the root rightly differs from the served manifest.
  if (release && release.live?.step !== "done") return [];
  const findings = pods.map(async ({ name, pod }) => {
    if (!pod?.isReady || !pod.container || !(pod.isFolder || pod.isImage)) return [];
    const { damaged = [] } = (await new Volume(kubernetes, pod.container).check().catch(() => undefined)) ?? {};
    const fix = pod.isFolder ? "Run `pulumi up`" : `Run \`kubectl -n ${pod.container.namespace} delete pod ${name}\``;
    return damaged.length > 0
      ? error("files-damaged", name, `${describeDamage(damaged)} ${fix}, which repairs that.`)
      : [];
  });
  return (await Promise.all(findings)).flat();
}
