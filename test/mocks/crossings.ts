// Random weeks of a running site: what people do to it, what it loses, and what cuts a command short.
import fc from "fast-check";

/** A kill after the change of this number, or `times` failures in a row from the call of the number `at`. */
export interface Trouble {
  killAfter?: number;
  status?: number;
  at?: number;
  times?: number;
}

export interface Turn {
  does:
    | "edit"
    | "release"
    | "rollback"
    | "backup"
    | "night"
    | "restore"
    | "resize"
    | "break a pod"
    | "mend the pods"
    | "lose a claim";
  /** Picks the pod, the size or the answer. */
  number: number;
  edit: object;
  trouble?: Trouble;
}

const upTo = (max: number) => fc.noBias(fc.integer({ min: 1, max }));

const turn: fc.Arbitrary<Turn> = fc.record({
  does: fc.noBias(
    fc.constantFrom(
      "edit",
      "edit",
      "edit",
      "release",
      "release",
      "rollback",
      "rollback",
      "backup",
      "backup",
      "night",
      "restore",
      "restore",
      "restore",
      "resize",
      "break a pod",
      "break a pod",
      "mend the pods",
      "lose a claim",
    ),
  ),
  number: fc.noBias(fc.nat(4)),
  edit: fc.constantFrom(
    { replicas: 2 },
    { replicas: 3 },
    { nginx: "etag on;" },
    { nginx: "expires 1h;" },
    { storage: "2Gi" },
  ),
  trouble: fc.oneof(
    fc.constant(undefined),
    fc.record({ killAfter: fc.oneof(upTo(4), upTo(25)) }),
    fc.record({ status: fc.constantFrom(0, 429, 500, 403), at: upTo(120), times: fc.constantFrom(1, 1, 8) }),
  ),
});

export const histories = (turns: number) => fc.array(turn, { maxLength: turns, size: "max" });
