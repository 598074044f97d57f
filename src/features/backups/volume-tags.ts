// Stores each volume's stack, pod and origin in DigitalOcean tags, because a snapshot names only its source volume. The
// tags are attached to no resource, so they are free and outlive the volume and the cluster.
import { differenceBy } from "lodash";
import { listTags, type DigitalOceanApi } from "../../clients/digitalocean/client";
import { ifFound } from "../../clients/errors";
import type { StackIdentity } from "../../clients/pulumi/state";
import { sha256 } from "../../common/values";

export interface Owner {
  /** The project and stack names, reduced to the characters that a tag allows. Two stacks can share this name. */
  readonly name: string;
  /** A hash of the backend, organization, project and stack. Tags written by earlier versions have no id. */
  readonly id?: string;
}

export interface OwnerTag {
  readonly owner: Owner;
  readonly ordinal: number;
  readonly fileSystem: string;
  readonly volumeId: string;
}

/** Records that a restore filled a volume `from` an earlier volume, or chose the volume `over` an earlier one. */
export interface LineageTag {
  readonly volumeId: string;
  readonly relation: "from" | "over";
  readonly earlierId: string;
}

export interface VolumeTags {
  readonly owners: OwnerTag[];
  readonly lineage: readonly LineageTag[];
}

const OWNER_TAG = /^doks-nginx:([\w-]+:[\w-]+)(?::([0-9a-f]{12}))?:(\d+):(\w+):([0-9a-f-]{36})$/;
const LINEAGE_TAG = /^doks-nginx:([0-9a-f-]{36}):restored-(from|over):([0-9a-f-]{36})$/;

const tagOf = ({ owner, ordinal, fileSystem, volumeId }: OwnerTag): string =>
  ["doks-nginx", owner.name, owner.id ?? [], ordinal, fileSystem, volumeId].flat().join(":");

export function ownerOf({ backend, organization, project, stack }: StackIdentity): Owner {
  const asTag = (name: string): string =>
    name
      .toLowerCase()
      .replace(/[^\w-]/g, "_")
      .slice(0, 90);
  const id = sha256(JSON.stringify([backend, organization, project, stack]), 12);
  return { name: `${asTag(project)}:${asTag(stack)}`, id };
}

export const isSameOwner = (a: Owner, b: Owner): boolean => a.name === b.name && a.id === b.id;

/** Returns the tags of all stacks that name a volume's stack and pod (`owners`) or its restore history (`lineage`). */
export async function readVolumeTags(cloud: DigitalOceanApi): Promise<VolumeTags> {
  const tags = await listTags(cloud);
  const owners = tags.flatMap((tag) => {
    const [, name, id, ordinal, fileSystem, volumeId] = OWNER_TAG.exec(tag) ?? [];
    return name ? [{ owner: { name, id }, ordinal: Number(ordinal), fileSystem, volumeId }] : [];
  });
  const lineage = tags.flatMap((tag): LineageTag[] => {
    const [, volumeId, relation, earlierId] = LINEAGE_TAG.exec(tag) ?? [];
    return volumeId ? [{ volumeId, relation: relation === "from" ? "from" : "over", earlierId }] : [];
  });
  return { owners, lineage };
}

/** Returns the volume's id, followed by the ids of all the volumes that its files were restored from. */
export function lineageOf(volumeId: string | undefined, lineageTags: readonly LineageTag[]): string[] {
  const found = new Set(volumeId ? [volumeId] : []);
  for (const id of found) {
    for (const link of lineageTags) if (link.volumeId === id && link.relation === "from") found.add(link.earlierId);
  }
  return [...found];
}

export async function writeLineageTags(cloud: DigitalOceanApi, lineageTags: readonly LineageTag[]): Promise<void> {
  const known = await listTags(cloud);
  for (const { volumeId, relation, earlierId } of lineageTags) {
    const name = `doks-nginx:${volumeId}:restored-${relation}:${earlierId}`;
    if (volumeId !== earlierId && !known.includes(name)) await cloud.call("POST", "tags", { name });
  }
}

interface VolumeIds {
  /** The ids of all the volumes in the account that are attached to a Droplet. */
  readonly attached: readonly string[];
  /** The ids of the volumes that a PersistentVolume or a snapshot object in the cluster ties to the site. */
  readonly remembered: readonly string[];
}

/** Tags the pods' current volumes. If the stack's identity has changed, also retags its earlier volumes. */
export async function tagCurrentVolumes(cloud: DigitalOceanApi, current: OwnerTag[], ids: VolumeIds): Promise<void> {
  const known = (await readVolumeTags(cloud)).owners;
  // The current volumes are retagged last: if this run is interrupted, their old tags give the stack's former identity.
  await writeOwnerTags(cloud, [...fromFormerOwner(known, current, ids), ...current], known);
}

/** Creates each `wanted` tag, which names a volume's stack and pod, and deletes that volume's other such tags. */
export async function writeOwnerTags(cloud: DigitalOceanApi, wanted: OwnerTag[], known: OwnerTag[]): Promise<void> {
  for (const entry of wanted) {
    const earlier = known.filter(({ volumeId }) => volumeId === entry.volumeId).map(tagOf);
    if (!earlier.includes(tagOf(entry))) await cloud.call("POST", "tags", { name: tagOf(entry) });
    // A volume has an outdated tag if a restore gave it to another pod, or if the stack was renamed.
    for (const tag of earlier.filter((tag) => tag !== tagOf(entry))) await ifFound(cloud.call("DELETE", `tags/${tag}`));
  }
}

/** Returns new tags for the stack's earlier volumes, if a rename, a new backend or an upgrade changed its identity. */
function fromFormerOwner(known: readonly OwnerTag[], current: readonly OwnerTag[], ids: VolumeIds): OwnerTag[] {
  for (const { owner, ordinal, volumeId } of current) {
    const former = known.find(
      (one) => one.volumeId === volumeId && one.ordinal === ordinal && !isSameOwner(one.owner, owner),
    )?.owner;
    if (!former) continue;
    const rest = differenceBy(known, current, "volumeId").filter((one) => isSameOwner(one.owner, former));
    // If a volume with the stack's old tag is still attached, another stack uses that tag too. Only the volumes that
    // this cluster ties to the site (`ids.remembered`) are then retagged.
    const isShared = rest.some(({ volumeId }) => ids.attached.includes(volumeId));
    return rest.flatMap((one) => {
      if (ids.remembered.includes(one.volumeId)) return { ...one, owner };
      // A tag with no stack id may belong to another stack of the same name, so its replacement gets no id either.
      return isShared ? [] : { ...one, owner: former.id ? owner : { name: owner.name } };
    });
  }
  return [];
}
