// Computes two pod annotations: a hash of the program's own pod template, and a hash of the user's patch to it. By
// comparing them, the guards can tell whether a run restarts the pods before any resource is declared.
import { cloneDeepWith } from "lodash";
import { sha256 } from "../common/values";
import type { PodPatch, WebArgs } from "../core/args";
import { isPending } from "../core/merge";
import { podTemplate } from "../core/pod";
import type { FeaturePlan } from "./feature";

export const OWN_HASH = "doks-nginx/template";
export const ADDITIONS_HASH = "doks-nginx/additions";

/** Replaces each Pulumi output with a placeholder, because its value may be secret or still unknown. */
export const withoutOutputs = (value: unknown): unknown =>
  cloneDeepWith(value, (inner) => (isPending(inner) ? "output" : undefined));

export const shortHashOf = (value: unknown): string => sha256(JSON.stringify(withoutOutputs(value)), 16);

export function templateHashes(
  web: WebArgs,
  features: readonly FeaturePlan[],
  additions: PodPatch,
): Record<string, string> {
  return {
    [OWN_HASH]: shortHashOf([podTemplate(web, []), ...features.flatMap(({ pod }) => pod?.fingerprint ?? [])]),
    ...(additions.template && { [ADDITIONS_HASH]: shortHashOf(additions.template) }),
  };
}
