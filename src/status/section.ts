import type { Finding } from "../common/findings";

/** One subject of `status`. */
export interface Section<Facts> {
  /** For --json. Scripts read these, so a field is never renamed. */
  readonly facts: Facts;
  /** For a person: a label and a text each. */
  readonly lines: readonly (readonly [label: string, text: string])[];
  readonly problems?: readonly Finding[];
}
