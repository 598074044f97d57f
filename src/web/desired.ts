// The ConfigMap `desired` stands for the content in Pulumi's state, and so gives a preview its diff. No pod reads it.
import { ConfigMap, type Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type * as pulumi from "@pulumi/pulumi";
import { isEqual } from "lodash";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import { DESIRED } from "../common/names";
import type { WebConfig } from "../config/schema";
import type { FolderPlan } from "../releases";
import type { Additions } from "./additions";
import { metadataOf } from "./metadata";
import type { ContentArgs } from "./pod";
import { settingsHash } from "./template-hashes";

export interface Desired {
  readonly settings: string;
  /** False without content, and if the run has left it as it was, as --target does. Then `up` touches no pod by itself. */
  readonly isApplied: Promise<boolean>;
  /** The ConfigMap has this hash of the settings after the run. It is undefined where a preview cannot tell. */
  readonly appliedSettings: Promise<string | undefined>;
  readonly outputs: { readonly release?: pulumi.Output<string> };
  readonly resources: pulumi.CustomResource[];
}

export function createDesired(
  web: WebConfig,
  { namespace, provider }: { readonly namespace: Namespace; readonly provider: Provider },
  additions: Additions,
  {
    web: { content },
    folder: plan,
  }: { readonly web: { readonly content?: ContentArgs }; readonly folder?: FolderPlan },
): Desired {
  const [settings, release] = [settingsHash(web, content, additions), plan?.release];
  if (!web.content) {
    return {
      settings,
      isApplied: Promise.resolve(false),
      appliedSettings: Promise.resolve(settings),
      outputs: {},
      resources: [],
    };
  }

  // With these facts of the folder, a preview that cannot enter the cluster still notices a build that has lost files or rules.
  const folder = plan &&
    release && {
      release: release.id,
      settings,
      files: String(release.files.length),
      hasHomePage: String(release.hasHomePage),
      ...(plan.packedRules && { rules: plan.packedRules }),
    };
  const data = { storage: web.storage, ...folder };
  const metadata = { ...metadataOf(web, namespace.metadata.name), name: DESIRED };
  const configMap = new ConfigMap("desired", { metadata, data }, { provider });
  const applied = awaitOutput(configMap.data);
  return {
    settings,
    isApplied: applied.then((stored) => isEqual(stored, data)),
    appliedSettings: applied.then((stored) => stored?.settings),
    outputs: release ? { release: configMap.data.release } : {},
    resources: [configMap],
  };
}
