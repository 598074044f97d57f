// Plans and publishes web.content. A stack with no content never loads this file, nor the release code behind it.
import { ConfigMap } from "@pulumi/kubernetes/core/v1";
import { isEqual } from "lodash";
import type { Connection } from "../../clients/kubernetes/stateful-set";
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import { repeatUntil } from "../../clients/steps";
import type { Finding } from "../../common/findings";
import { sha256 } from "../../common/values";
import { awaitOutput } from "../../core/sdk-internals";
import type { Web } from "../../core/web";
import type { CreateContext, Created, PlanContext } from "../../stack/feature";
import { isDotPath } from "./folder/dot-files";
import { mayOpenFiles, planFolder } from "./folder/plan";
import type { FolderRelease } from "./folder/release";
import type { SiteConfig, SiteSettings } from "./keys";
import { DESIRED, NO_LINGERING } from "./names";
import { settingsHash, type PodContent } from "./pod";
import { readContentSource, type DeployedSite } from "./read";
import { deleteLive } from "./releases/live";
import { publishToRunningPods, readRelease, type Desired, type FolderPlan } from "./releases/publish";
import { NO_RULES, rulesIn, sourceOf, type Rules } from "./rules-files/source";

interface ContentPlan {
  readonly content?: PodContent;
  /** The folder's _redirects and _headers. They are not in the pod spec, but `nginx -t` tests them with web.nginx. */
  readonly rules?: Rules;
  readonly hasSameRules: boolean;
  readonly findings: readonly Finding[];
  /** The rollout must wait for `beforeRollout`, so that a failed upload leaves the old site in place. */
  create(context: CreateContext): Created & { readonly beforeRollout: Promise<unknown> };
}

export async function planContent(context: PlanContext<SiteSettings>, deployed: DeployedSite): Promise<ContentPlan> {
  const { config, surviving, target } = context;
  const { web } = config;
  const release = config.folder && (await readRelease(config.folder, web));
  warnOrThrow(release?.findings ?? []);
  const content = podContentOf(web, release, deployed);
  const folder = release && (await planFolder(web, release, surviving, target));

  function create(createContext: CreateContext): ReturnType<ContentPlan["create"]> {
    const { connection, additions } = createContext;
    const forget = ({ rollout }: Web): Promise<void>[] => [forgetReleases(connection, rollout)];
    if (!content) return { resources: [], beforeRollout: Promise.resolve(), steps: forget };

    const desired = createDesired(web, settingsHash(web, content, additions), folder?.args, createContext);
    const publishing = publishToRunningPods(connection, web, desired, folder?.args);
    const steps: Created["steps"] = (site, checkSite) =>
      release
        ? [publishing.then((finish) => finish?.(site.rollout, checkSite))]
        : [growClaims(connection, web.storage, desired, site.rollout), ...(deployed.folder ? forget(site) : [])];
    return { ...desired, beforeRollout: publishing, steps };
  }

  const hasSameRules = sourceOf(release?.rules ?? NO_RULES) === sourceOf(rulesIn(deployed.rules));
  return { content, rules: release?.rules, hasSameRules, findings: folder?.findings ?? [], create };
}

/** Returns the release to serve, and the one whose removed assets stay served, which a restored volume cannot know. */
export function podContentOf(web: SiteConfig, own?: FolderRelease, deployed?: DeployedSite): PodContent | undefined {
  if (!web.content) return undefined;
  const folder = own && { charsets: own.charsets, hasDotAssets: own.files.some(({ path }) => isDotPath(path)) };
  const release = own?.id ?? sha256(JSON.stringify(web.content));
  const earlier = release === deployed?.release ? deployed.lingering : deployed?.release;
  // Upgrading from program version e7b7da8 drops the redirects in its settings ConfigMap. A forced one may have
  // hidden a removed file, so no removed asset stays served in that case.
  const losesRules = rulesIn(deployed?.rulesInSettings).redirects.some(({ force }) => force);
  const lingering = (mayOpenFiles(web, deployed) || losesRules ? undefined : earlier) ?? NO_LINGERING;
  return { release, lingering, folder };
}

/** Declares the ConfigMap doks-nginx-desired, so that a content change shows in a preview's diff. No pod reads it. */
function createDesired(
  web: SiteConfig,
  settings: string,
  plan: FolderPlan | undefined,
  { metadata, provider }: CreateContext,
): Desired & Created {
  // These fields let a preview with no cluster access notice a build that has lost files, _redirects or _headers.
  const folder = plan && {
    release: plan.release.id,
    settings,
    files: String(plan.release.files.length),
    hasHomePage: String(plan.release.hasHomePage),
    ...(plan.packedRules && { rules: plan.packedRules }),
  };
  const data = { storage: web.storage, ...folder };
  const configMap = new ConfigMap("desired", { metadata: { ...metadata, name: DESIRED }, data }, { provider });
  const applied = awaitOutput(configMap.data);
  return {
    settings,
    isApplied: applied.then((stored) => isEqual(stored, data)),
    appliedSettings: applied.then((stored) => stored?.settings),
    outputs: plan ? { release: configMap.data.release } : {},
    resources: [configMap],
  };
}

/** Expands the PVCs of starting pods. Pulumi does so only after the rollout, which a full volume would block. */
async function growClaims(
  connection: Connection,
  storage: string,
  desired: Desired,
  rollout: Promise<boolean>,
): Promise<void> {
  const statefulSet = (await desired.isApplied) && (await connection);
  if (!statefulSet) return;
  // A failed request is tried again in the next round.
  await repeatUntil(rollout, 1000, async () => {
    const starting = (await statefulSet.pods().catch(() => [])).filter(({ isServing }) => !isServing);
    await Promise.allSettled(starting.map((pod) => statefulSet.growClaim(pod, storage)));
  });
}

/** Deletes the ConfigMap doks-nginx-live once the pods serve an image or the starter page instead of a folder. */
async function forgetReleases(connection: Connection, rollout: Promise<boolean>): Promise<void> {
  const statefulSet = (await rollout) && (await connection);
  if (statefulSet && !(await readContentSource(statefulSet))?.isFolder) await deleteLive(statefulSet);
}
