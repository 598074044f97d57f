// Writes a finished swap to the ledger, so that a later restore knows where the pod's files came from.
import { PERSISTENT_VOLUME } from "../../clients/kubernetes/kinds";
import { ownerOf, readLedger, writeEntries, type Link } from "../ledger";
import { isBehind, listVolumes, noteOrWarn } from "../volumes";
import type { RestoreContext } from "./context";
import type { Move, SwapInProgress } from "./journal";

export function recordSwap(context: RestoreContext, move: SwapInProgress): Promise<void> {
  return noteOrWarn(context, async () => {
    // An earlier version began this restore, and did not note its source's volume.
    if (!move.source.volumeId) return [];
    const bound = await context.kubernetes.objects(PERSISTENT_VOLUME).read(move.replacement);
    const volumeId = (await listVolumes(context.cloud)).find((volume) => isBehind(volume, bound))?.id;
    const link = (relation: Link["relation"], earlierId?: string): Link[] =>
      volumeId && earlierId ? [{ volumeId, relation, earlierId }] : [];
    const others = [move.oldVolumeId, ...move.passedOver].filter((id) => id !== move.source.volumeId);
    return [...link("from", move.source.volumeId), ...others.flatMap((id) => link("over", id))];
  });
}

/** Before a pod has a namesake's volume, or that would look like a rename, and all of the namesake's would follow it. */
export async function claimVolume(
  { cloud, identity, storageClass }: RestoreContext,
  { source, ordinal }: Move,
): Promise<void> {
  if (source.kind !== "volume" || !source.isForeign) return;
  const entry = { owner: ownerOf(await identity()), ordinal, fileSystem: storageClass.fileSystem, volumeId: source.id };
  await writeEntries(cloud, [entry], (await readLedger(cloud)).entries);
}
