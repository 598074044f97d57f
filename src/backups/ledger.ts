// Which pod each volume was for. Once the cluster is gone, a snapshot says only which volume it was taken of.
// Each entry is a tag that is attached to nothing. So it is free, and outlives the volume, the cluster and the state.
import differenceBy from "lodash/differenceBy";
import { listTags, type DigitalOceanApi } from "../clients/digitalocean/api";
import { ifFound } from "../clients/errors";
import { shortNameOf, type Stack } from "../deployed/stack";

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

export const ownerOfStack = ({ project, name }: Stack): string => ownerOf(project.name, shortNameOf(name));

/** Of every stack in the account. */
export async function readLedger(cloud: DigitalOceanApi): Promise<Entry[]> {
  return (await listTags(cloud)).flatMap((name) => {
    const [, owner, ordinal, fileSystem, volumeId] = ENTRY.exec(name) ?? [];
    return owner ? [{ owner, ordinal: Number(ordinal), fileSystem, volumeId }] : [];
  });
}

/** Takes the volumes that the pods have today, and the ids of all in the account that are attached to a node. */
export async function writeToLedger(
  cloud: DigitalOceanApi,
  current: readonly Entry[],
  attached: readonly string[] = [],
): Promise<void> {
  const known = await readLedger(cloud);
  // The current ones come last, so that a run which is cut short leaves the former name to be found by the next.
  for (const entry of [...fromFormerName(known, current, attached), ...current]) {
    const earlier = known.filter(({ volumeId }) => volumeId === entry.volumeId).map(tagOf);
    if (!earlier.includes(tagOf(entry))) await cloud.call("POST", "tags", { name: tagOf(entry) });
    // A restore has put the volume under another pod, or the stack has a new name.
    for (const tag of earlier.filter((tag) => tag !== tagOf(entry))) await ifFound(cloud.call("DELETE", `tags/${tag}`));
  }
}

/** After a rename, the pods' volumes are on record under the former name. All else under that name is the stack's too. */
function fromFormerName(known: readonly Entry[], current: readonly Entry[], attached: readonly string[]): Entry[] {
  for (const { owner, ordinal, volumeId } of current) {
    const former = known.find((one) => one.volumeId === volumeId && one.ordinal === ordinal && one.owner !== owner);
    if (!former) continue;
    const rest = differenceBy(known, current, "volumeId").filter((one) => one.owner === former.owner);
    // Another stack runs under that name by now, and nothing tells its volumes from this one's earlier ones.
    if (rest.some(({ volumeId }) => attached.includes(volumeId))) return [];
    return rest.map((one) => ({ ...one, owner }));
  }
  return [];
}
