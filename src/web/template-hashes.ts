// Annotations that change whenever the pod template does. They tell before the first resource whether a run rolls the pods.
import { createHash } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { cloneDeepWith, pick, pickBy } from "lodash";
import { isSet } from "../common/values";
import type { WebConfig } from "../config/schema";
import type { Additions } from "./additions";
import { settingsFiles } from "./config-maps";
import { podTemplate, type ContentArgs } from "./pod";

export const OWN_HASH = "doks-nginx/template";
export const ADDITIONS_HASH = "doks-nginx/additions";

/** An output may be a secret, or unknown as yet. */
export const withoutOutputs = (value: unknown): unknown =>
  cloneDeepWith(value, (inner) => (pulumi.Output.isInstance(inner) || inner instanceof Promise ? "output" : undefined));

const hashOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 16);

const addedToPod = (additions: Additions): object =>
  pickBy(pick(additions, "sidecars", "env", "volumes", "mounts", "annotations"), isSet);

/** Of all that decides which files a visitor may get. A folder's release is served only under the settings that it came with. */
export const settingsHash = (web: WebConfig, content: ContentArgs | undefined, additions: Additions): string =>
  hashOf([
    settingsFiles(web, content?.folder),
    web.fallback,
    withoutOutputs(pickBy(pick(additions, "env", "volumes", "mounts"), isSet)),
  ]);

export function templateHashes(
  web: WebConfig,
  content: ContentArgs | undefined,
  additions: Additions,
): Record<string, string> {
  const settings = settingsHash(web, content, {});
  const own = podTemplate(web, { labels: web.labels, volumes: [], content, settings, additions: {}, hashes: {} });
  const added = addedToPod(additions);
  return {
    [OWN_HASH]: hashOf([own, settings]),
    ...(isSet(added) && { [ADDITIONS_HASH]: hashOf(withoutOutputs(added)) }),
  };
}
