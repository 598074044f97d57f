// The types in which the core and the features describe themselves to `status` and to the pull request report.
import type { Finding } from "../common/findings";
import type { Quoter } from "../common/markdown";
import type { Resources } from "./state/resources";

export interface StatusSection<Facts> {
  /** `status --json` prints these facts. Scripts read them, so a field is never renamed. */
  readonly facts: Facts;
  readonly lines: readonly (readonly [label: string, text: string])[];
  readonly problems?: readonly Finding[];
}

export interface StatusChecks {
  /** The checks of `status`, by their field name in its JSON output. A falsy value skips the check for this stack. */
  readonly sections: Readonly<Record<string, (() => Promise<StatusSection<unknown>>) | undefined | false | "">>;
  /** Returns the feature's details for the pods section of `status`. */
  readonly pods?: () => Promise<PodDetails>;
}

export interface PodDetails {
  /** The list has one entry per pod, in the order of the pods' ordinals. */
  readonly details?: readonly { readonly facts: object; readonly text: string }[];
  readonly problems: readonly Finding[];
}

/** The risk levels of the pull request report, worst first. Scripts match on these strings, so they never change. */
export const RISKS = [
  "destroys data",
  "takes the site down",
  "changes the address, and takes the old one down",
  "changes the address",
  "restarts pods",
  "safe",
] as const;
export type Risk = (typeof RISKS)[number];

export interface ResourceChange {
  /** The resource's "type::name". */
  readonly id: string;
  readonly kind: string;
  readonly name: string;
  readonly action: string;
  /** The changed property paths, as Pulumi names them. A replacement lists only the paths that force it. */
  readonly fields: readonly string[];
  readonly values: readonly ChangedValue[];
  readonly risk: Risk;
  /** The resource's label in the pull request report's table, as Markdown. The default is its kind and name. */
  readonly title?: string;
  /** If true, the pull request report's table omits this change, because another row already describes it. */
  readonly isImplied?: boolean;
}

export interface ChangedValue {
  readonly field: string;
  readonly from?: unknown;
  readonly to?: unknown;
  /** If true, the pull request report says that the value is added, changed or removed, but does not print it. */
  readonly isHidden?: boolean;
  /** If true, the pull request report prints the value even if the field's name suggests a secret. */
  readonly isPublic?: boolean;
}

export const isRemoval = (change?: Pick<ResourceChange, "action">): boolean =>
  change?.action === "replace" || change?.action === "delete";

/** Tells whether a StatefulSet change restarts the pods. An update with no changed field resumes a stuck rollout. */
export const rollsPods = ({ fields }: Pick<ResourceChange, "fields">): boolean =>
  fields.length === 0 || fields.some((field) => field === "spec" || field.startsWith("spec.template"));

export interface PreviewFacts {
  /** If the preview has failed, `after` and `changes` are incomplete. */
  readonly failed: boolean;
  readonly before: Resources;
  readonly after: Resources;
  readonly changes: readonly ResourceChange[];
  readonly warnings: readonly string[];
  /** The risk level that the report gives a restart of the site's pods. It is higher if only one pod serves. */
  readonly restartRisk: Risk;
  readonly quote: Quoter;
}

/** A feature's part of the pull request report. Sentences are Markdown, and user text must pass through `quote`. */
export interface Description {
  /** Sentences on who can reach the site. The pull request report prints them before its sentences on the pods. */
  readonly access?: Iterable<string>;
  readonly sentences?: Iterable<string>;
  /** Lists of lines that the pull request report prints as code blocks after the sentences. Empty ones are skipped. */
  readonly listings?: readonly { readonly heading: string; readonly lines: readonly string[] }[];
  /** A risk that belongs to the whole preview and not to the change of a single resource. */
  readonly risk?: Risk;
  /** True if the change denies some visitors access. The report then does not claim that the site stays up. */
  readonly shutsVisitorsOut?: boolean;
  /** The labels of the feature's resources in the pull request report's table, by "type::name". */
  readonly titles?: Readonly<Record<string, string | undefined>>;
  /** Returns the fields of a change that the feature overrides in the report, such as the risk. */
  amend?(change: ResourceChange): Partial<ResourceChange> | undefined;
}

/** Drops a change's matching fields from the report, such as hashes, which mean nothing to a reviewer. */
export const withoutFields = (
  { values }: Pick<ResourceChange, "values">,
  fields: RegExp,
): Pick<ResourceChange, "values"> => ({ values: values.filter(({ field }) => !fields.test(field)) });

/** A resource that DigitalOcean still bills after the site is destroyed. */
export interface Billed {
  readonly kind: string;
  readonly id: string;
  /** True if the resource may belong to another stack instead of this one. */
  readonly uncertain: boolean;
}
