// A row describes what changing or removing one config key does to a deployed stack. The guards, `ignoreChanges`, the
// values sent on removal, the import check and one column of docs/configuration.md are all derived from the rows.
import type { Finding } from "../../../common/findings";
import type { KeyOf } from "../../config/keys";
import type { Settings } from "../../config/schema";

/** Maps each key of a config section to a Row, which says what editing it does. A missing key is a compile error. */
export type Rows<ConfigSection> = Readonly<Record<KeyOf<ConfigSection>, Row>>;

export interface Row {
  readonly change: Change;
  readonly removal: Removal;
  /** Checks an edit whose effect depends on the values. It is skipped if this run rebuilds the key's resource. */
  readonly check?: (edit: Edit) => Iterable<Finding>;
  /** Extra sentences about the change, which are copied into docs/configuration.md. */
  readonly note?: string;
  /** The reason why an import cannot simply compare the key with the running cluster. */
  readonly onImport?: "not a setting of the cluster" | "never read back" | "read back in another spelling";
}

export type Change =
  | { readonly does: "update" }
  | { readonly does: "roll the pods" }
  /** A higher version upgrades the cluster. A lower version is never sent, because it would replace the cluster. */
  | { readonly does: "upgrade" }
  /** Setting the key to true updates the cluster in place. Setting it to false affects only a new cluster. */
  | { readonly does: "switch on only"; readonly because: string }
  /** Changing the key deletes the resource and creates it again. A protected stack refuses that. */
  | { readonly does: "rebuild"; readonly deletes: Loss; readonly instead?: string }
  /** The key cannot change: its `check` function refuses the edit, unless the same edit replaces the resource. */
  | { readonly does: "refuse" };

export type Loss = "the cluster" | "the pool's nodes" | "the namespace" | "the StatefulSet";

/** The effect of removing a key. The provider ignores some removals, so the program sends an explicit value instead. */
export type Removal =
  | { readonly does: "change to the default" }
  /** Removing the key changes nothing: the running cluster keeps its value. */
  | { readonly does: "nothing" }
  | SwitchOff
  /** Removing the key sends `value` in place of its whole config block, as long as the cluster has that block. */
  | { readonly does: "reset"; readonly value: unknown }
  /** The provider never sends an empty list or map, so the old entries would stay. `value` is sent to replace them. */
  | { readonly does: "leave a placeholder"; readonly value: unknown };

/** Removing the key of an on/off cluster option (a toggle) turns it off, unless it was enabled outside Pulumi. */
export interface SwitchOff {
  readonly does: "switch off";
  /** Returns the value, such as `{ enabled: false }`, to send on removal to a cluster of this Kubernetes version. */
  readonly value: (version: string) => unknown;
  /** The security consequence of disabling this cluster option, as the preview's warning states it. */
  readonly exposes?: string;
  /** The name of another cluster option that the provider refuses to send together with this one. */
  readonly conflictsWith?: string;
  /** True if DigitalOcean enables this option by itself on a cluster with GPU nodes, which is then not drift. */
  readonly comesWithGpus?: boolean;
}

/** A config key whose value differs from the deployed value. */
export interface Edit {
  readonly key: string;
  readonly row: Row;
  readonly from: unknown;
  readonly to: unknown;
  readonly config: Settings;
  readonly isProtected: boolean;
}

export const TO_DEFAULT: Removal = { does: "change to the default" };
export const IN_PLACE: Row = { change: { does: "update" }, removal: TO_DEFAULT };
export const ROLLS: Row = { change: { does: "roll the pods" }, removal: TO_DEFAULT };

/** Returns the row of a key whose change deletes a resource. `instead` tells the user of a safe alternative. */
export function rebuilds(deletes: Loss, instead?: string): Row {
  return { change: { does: "rebuild", deletes, instead }, removal: TO_DEFAULT };
}

export const PLACEHOLDER = "doks-nginx";
export const TAGS: Row = { ...IN_PLACE, removal: { does: "leave a placeholder", value: [PLACEHOLDER] } };

/** Returns the first segment of a key, such as "ssos" for "ssos[].enabled". */
export const blockOf = (key: string): string => key.split(/[.[]/)[0];

/** Returns the path to a key's value. A list of blocks counts as one value, so "ssos[].enabled" gives "ssos". */
export const pathOf = (key: string): string => key.split("[]")[0];
