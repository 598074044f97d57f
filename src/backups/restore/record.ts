// Writes a finished swap to the ledger, so that a later restore knows where the pod's files came from.
import { PERSISTENT_VOLUME } from "../../clients/kubernetes/kinds";
import type { Link } from "../ledger";
import { isBehind, listVolumes, noteOrWarn } from "../volumes";
import type { RestoreContext } from "./context";
import type { SwapInProgress } from "./journal";

export function recordSwap(context: RestoreContext, move: SwapInProgress): Promise<void> {
  return noteOrWarn(context, async () => {
    const bound = await context.kubernetes.objects(PERSISTENT_VOLUME).read(move.replacement);
    const volumeId = (await listVolumes(context.cloud)).find((volume) => isBehind(volume, bound))?.id;
    const link = (relation: Link["relation"], earlierId?: string): Link[] =>
      volumeId && earlierId ? [{ volumeId, relation, earlierId }] : [];
    const others = [move.oldVolumeId, ...move.passedOver].filter((id) => id !== move.source.volumeId);
    return [...link("from", move.source.volumeId), ...others.flatMap((id) => link("over", id))];
  });
}
