// Reads the ConfigMap doks-nginx-live and the releases on the ready pods' volumes, for `releases` and `rollback`.
import { ifFound } from "../../../clients/errors";
import { CONFIG_MAP } from "../../../clients/kubernetes/kinds";
import { asDeployed, type DeployedStack, type Stack } from "../../../stack/open";
import { DESIRED } from "../names";
import { readContentSource } from "../read";
import { readLive, type KeptRelease, type Live } from "../releases/live";
import { Volume } from "../releases/volume";

export interface Releases {
  readonly stack: DeployedStack;
  readonly live: Live;
  /** The kept releases are sorted newest first. Each comes with a volume that holds it. */
  readonly kept: readonly (KeptRelease & { readonly volume: Volume })[];
  /** The `settingsHash` in the StatefulSet's pod template, which identifies the pods' nginx configuration. */
  readonly settings?: string;
  /** The id of the release that the last `up` tried to publish. That run may have been interrupted. */
  readonly desired?: string;
}

export async function openReleases(anyStack: Stack): Promise<Releases> {
  const stack = asDeployed(anyStack);
  const { name, statefulSet, kubernetes } = stack;
  const [source, live, pods, desired] = await Promise.all([
    readContentSource(statefulSet),
    readLive(statefulSet),
    statefulSet.pods(),
    ifFound(kubernetes.objects(CONFIG_MAP, statefulSet.namespace).read(DESIRED)),
  ]);
  if (!source) throw new Error("The site's StatefulSet does not exist. Run `pulumi refresh` and `pulumi up` first.");
  if (source.isImage) {
    const instead = "To go back, set web.content.image to an earlier tag, and run `pulumi up`.";
    throw new Error(`The site of ${name} comes from an image, so its pods keep no releases. ${instead}`);
  }
  if (!source.isFolder) throw new Error(`${name} has no releases, since web.content is not set.`);
  if (!live) throw new Error(`${name} has no record of its releases yet. The next \`pulumi up\` starts one.`);

  const volumes = pods.flatMap(({ isReady, container }) =>
    isReady && container ? new Volume(kubernetes, container) : [],
  );
  if (volumes.length === 0) throw new Error("No pod is ready, so the kept releases cannot be listed. See `status`.");
  const states = await Promise.all(volumes.map((volume) => volume.state()));
  const kept = live.releases.flatMap((release) => {
    const volume = volumes.find((_, index) => states[index].kept.includes(release.id));
    return volume ? { ...release, volume } : [];
  });
  return { stack, live, kept, settings: source.settings, desired: desired?.data.release };
}
