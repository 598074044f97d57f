// The journal is a ConfigMap that records a restore's progress, so that any machine can resume the restore with the
// same backups. The backup job reads the journal too, and does not prune those backups.
import { z } from "zod";
import { ApiError, CONFLICT, ifFound, ignoring, NOT_FOUND } from "../../../clients/errors";
import type { Objects } from "../../../clients/kubernetes/api";
import { CONFIG_MAP, type ItemOf } from "../../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import { error, type Finding } from "../../../common/findings";
import { commandLine, inUtc } from "../../../common/wording";
import { RESTORE } from "../names";

const request = z.object({ pod: z.union([z.number(), z.literal("all")]).optional(), from: z.string().optional() });

/** One pod's part of a restore: which backup or volume the pod gets, and how far that has progressed. */
const move = z.object({
  ordinal: z.number(),
  source: z.object({
    id: z.string(),
    kind: z.enum(["backup", "volume"]),
    createdAt: z.coerce.date(),
    /** The ordinal of the pod that this backup or volume came from. */
    ordinal: z.number().optional(),
    volumeId: z.string().optional(),
    objectName: z.string().optional(),
    isForeign: z.boolean().optional(),
  }),
  gibibytes: z.number(),
  /** DigitalOcean's id for the volume that the pod had before the restore. */
  oldVolumeId: z.string().optional(),
  /** The ids of the pod's other earlier volumes, which this restore did not choose. */
  passedOver: z.array(z.string()).default([]),
  /** The VolumeSnapshots of the source volume and its ancestors, to be pruned with the new claim's backups. */
  inherited: z.array(z.string()).default([]),
  /** The name of the new PersistentVolume. It is saved just before the restore starts to replace the pod's claim. */
  replacement: z.string().optional(),
  /** The value of `readReleaseMark` when the new volume was tested. It differs once the site's release changes. */
  triedAt: z.string().optional(),
  isDone: z.boolean().optional(),
});
const restore = z.object({ request, startedAt: z.coerce.date(), moves: z.array(move) });

export type RestoreRequest = z.infer<typeof request>;
export type Move = z.infer<typeof move>;
export type Restore = z.infer<typeof restore>;

export type SwapInProgress = Move & { readonly replacement: string };

export const swapIn = ({ moves }: Restore): SwapInProgress | undefined =>
  moves.find((one): one is SwapInProgress => one.replacement !== undefined && !one.isDone);

export class Journal {
  private readonly configMaps: Objects<ItemOf<typeof CONFIG_MAP>>;

  constructor({ kubernetes, namespace }: StatefulSetClient) {
    this.configMaps = kubernetes.objects(CONFIG_MAP, namespace);
  }

  async read(): Promise<Restore | undefined> {
    const found = await ifFound(this.configMaps.read(RESTORE));
    return found && restore.parse(JSON.parse(found.data.restore));
  }

  async save(current: Restore): Promise<void> {
    const snapshots = current.moves.flatMap(({ source }) => source.objectName ?? []).join();
    const data = { restore: JSON.stringify(current), snapshots };
    await this.configMaps.patch(RESTORE, { data }).catch((failure: unknown) => {
      if (!(failure instanceof ApiError) || failure.status !== NOT_FOUND) throw failure;
      return ignoring([CONFLICT], this.configMaps.create(RESTORE, { data }));
    });
  }

  close(): Promise<void> {
    return ifFound(this.configMaps.delete(RESTORE));
  }
}

export async function unfinishedRestore(statefulSet: StatefulSetClient, stack: string): Promise<Finding[]> {
  const current = await new Journal(statefulSet).read();
  if (!current) return [];
  const flags = Object.entries(current.request).flatMap(([flag, value]) =>
    value === undefined ? [] : [`--${flag}`, value],
  );
  const fix = `Unless it still runs, finish it: ${commandLine("restore", stack, ...flags)}`;
  const text = `the restore that began at ${inUtc(current.startedAt)} is unfinished. ${fix}`;
  return [error("restore-unfinished", "restore", text)];
}
