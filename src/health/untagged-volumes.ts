import { readVolumeTags } from "../backups/volume-tags";
import { backs, listVolumes } from "../backups/volumes";
import { PERSISTENT_VOLUME } from "../clients/kubernetes/kinds";
import { error, type Finding } from "../common/findings";
import { podName } from "../common/names";
import type { DeployedStack } from "../deployed/stack";

/** As after a claim was made anew with no `up`. Once the cluster is lost, nothing says whose such a volume's backups are. */
export async function untaggedVolumes({ statefulSet, cloud, deployed }: DeployedStack): Promise<Finding[]> {
  if (!deployed.backups && !deployed.web?.settings.storageClass?.endsWith("-retain")) return [];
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
    const text = `no tag records its volume ${id}, so a restore after the loss of the cluster would pass over that. Run \`pulumi up\`.`;
    return error("volumes-not-noted", podName(statefulSet, ordinal), text);
  });
}
