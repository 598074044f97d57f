// Which pod each volume was for. Once the cluster is gone, a snapshot says only which volume it was taken of.
// Each entry is a tag that is attached to nothing. So it is free, and outlives the volume, the cluster and the state.
import type { DigitalOceanApi } from "../runtime/digitalocean-api";

export interface Entry {
  /** The project and the stack. */
  readonly owner: string;
  readonly ordinal: number;
  readonly fileSystem: string;
  readonly volumeId: string;
}

const ENTRY = /^doks-nginx:([\w-]+:[\w-]+):(\d+):(\w+):([0-9a-f-]{36})$/;
const tagOf = ({ owner, ordinal, fileSystem, volumeId }: Entry): string =>
  ["doks-nginx", owner, ordinal, fileSystem, volumeId].join(":");

/** As a tag can hold it. */
export function ownerOf(project: string, stack: string): string {
  return [project, stack]
    .map((name) =>
      name
        .toLowerCase()
        .replace(/[^\w-]/g, "_")
        .slice(0, 90),
    )
    .join(":");
}

/** Of every stack in the account. */
export async function readLedger(cloud: DigitalOceanApi): Promise<Entry[]> {
  return (await cloud.listTags()).flatMap((name) => {
    const [, owner, ordinal, fileSystem, volumeId] = ENTRY.exec(name) ?? [];
    return owner ? [{ owner, ordinal: Number(ordinal), fileSystem, volumeId }] : [];
  });
}

export async function writeToLedger(cloud: DigitalOceanApi, entries: readonly Entry[]): Promise<void> {
  const known = await readLedger(cloud);
  for (const entry of entries) {
    const earlier = known
      .filter(({ owner, volumeId }) => owner === entry.owner && volumeId === entry.volumeId)
      .map(tagOf);
    if (!earlier.includes(tagOf(entry))) await cloud.call("POST", "tags", { name: tagOf(entry) });
    // A restore has put the volume under another pod.
    for (const tag of earlier.filter((tag) => tag !== tagOf(entry))) await cloud.call("DELETE", `tags/${tag}`);
  }
}
