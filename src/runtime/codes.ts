/** What kind of thing a finding is. Scripts match on these, so one is never renamed. docs/messages.md explains them. */
export const CODES = [
  // The stack file on its own.
  "invalid-value",
  "unknown-key",
  "misplaced-key",
  "conflicting-keys",
  "unused-keys",
  "block-replaced",
  "config-too-large",
  "secret-value",
  "token-in-clear",
  "doctl-token",
  "may-be-refused",
  "small-subnet",
  "all-pools-tainted",
  "pods-cannot-run",
  "unpinned-image",
  "own-storage-class",
  "volumes-stay-billed",
  "content-refused",
  "content-ambiguous",
  "no-index-page",

  // The stack file against the account.
  "look-up-failed",
  "no-estimate",
  "region-unknown",
  "size-unavailable",
  "size-too-small",
  "version-not-offered",
  "version-retired",
  "domain-not-hosted",
  "certificate-mismatch",
  "cluster-not-found",
  "cluster-unreachable",
  "namespace-taken",
  "storage-class-unknown",
  "import-differs",
  "import-incomplete",

  // The stack file against what is deployed.
  "rebuild",
  "claims-deleted",
  "volumes-cannot-shrink",
  "volumes-cannot-move",
  "new-cluster-only",
  "irreversible",
  "switched-off",
  "labels-stay",
  "two-steps",
  "cluster-managed",
  "upgrade-step",
  "upgrade-unconfirmed",
  "drift",

  // The state.
  "state-unreadable",
  "state-ahead",
  "cluster-gone",
  "rebuild-unfinished",
] as const;

export type Code = (typeof CODES)[number];
