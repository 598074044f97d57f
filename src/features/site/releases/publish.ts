// Publishes a folder during `up`: first to the running pods, and then to the pods that a rollout starts.
import { randomUUID } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { clients } from "../../../clients";
import { ifFound } from "../../../clients/errors";
import { NAMESPACE } from "../../../clients/kubernetes/kinds";
import type { Connection } from "../../../clients/kubernetes/stateful-set";
import { refusal, warnOrThrow } from "../../../clients/pulumi/diagnostics";
import { repeatUntil } from "../../../clients/steps";
import { error, warning } from "../../../common/findings";
import { seconds } from "../../../common/quantities";
import { messageOf } from "../../../common/values";
import { commitOf } from "../folder/git";
import type { Folder } from "../folder/read";
import { readFolderRelease, type FolderRelease, type ReleaseSettings } from "../folder/release";
import type { SiteConfig } from "../keys";
import { ownDialect } from "./bundle";
import { convertStaleReleases, summaryOf, type Upgrade } from "./convert";
import { readLive } from "./live";
import { reasonOf, ReleaseLoop } from "./loop";
import {
  nextStep,
  nextStepForStaleReleases,
  nextStepForStartingPods,
  type ObservedPod,
  type ReleaseObservation,
} from "./next-step";
import { describeLingering, notesOn, unrepairedIn } from "./notes";
import type { Goal } from "./record";
import { RulesRefused } from "./volume";

type ReleasePolicy = Pick<Goal, "mayLinger" | "mayKeepRollback" | "predecessor" | "checksHome">;

export interface FolderPlan extends ReleasePolicy, Omit<Upgrade, "routing" | "settings"> {
  /** The release's _redirects and _headers as JSON, gzipped if long, for the ConfigMap doks-nginx-desired. */
  readonly packedRules?: string;
  /** This is true if the new nginx config could expose the live release's files, so --target must not skip content. */
  readonly needsWholeRun: boolean;
}

export interface Desired {
  readonly settings: string;
  /** This resolves to false if the run has skipped the ConfigMap doks-nginx-desired, as --target can. */
  readonly isApplied: Promise<boolean>;
  /** The `settingsHash` in the ConfigMap doks-nginx-desired after the run. It is undefined if a preview cannot tell. */
  readonly appliedSettings: Promise<string | undefined>;
}

/** Finishes a release once its rollout, if any, has begun. `checkSite` waits for the site to answer. */
type FinishRelease = (rollout: Promise<boolean>, checkSite: () => Promise<void>) => Promise<void>;

const KEY = "web.content";
const terminal = {
  log: (line: string): void => void pulumi.log.info(line),
  warn: (line: string): void => warnOrThrow([warning("upload-failed", KEY, line)]),
};

function asRefusal(failure: unknown): never {
  if (failure instanceof RulesRefused) {
    const fix = "The live release stays as it was. Fix _redirects or _headers.";
    throw refusal(error("nginx-refused", KEY, `${failure.message}. ${fix}`));
  }
  const text = `could not finish the release (${reasonOf(failure)}). The site still works. Run \`pulumi up\` again to continue.`;
  throw refusal(error("upload-failed", KEY, text));
}

export const readRelease = (folder: Folder, web: ReleaseSettings): Promise<FolderRelease> =>
  readFolderRelease(folder, web).catch((failure: unknown) => {
    throw refusal(error("content-refused", KEY, messageOf(failure)));
  });

/** Publishes the planned folder, if any. The rollout waits for this, so a failed upload leaves the old site up. */
export async function publishToRunningPods(
  connection: Connection,
  web: SiteConfig,
  { settings, isApplied, appliedSettings }: Desired,
  plan?: FolderPlan,
): Promise<FinishRelease | undefined> {
  if (plan?.needsWholeRun && ((await appliedSettings) ?? settings) !== settings) {
    const risk = "this run leaves the site's files out, and the new settings may serve some that the live ones hide.";
    throw refusal(error("partial-run", KEY, `${risk} Run \`pulumi up\` without --target or --exclude.`));
  }
  const statefulSet = plan && (await isApplied) && (await connection);
  // There is nothing to publish to if the namespace does not exist, as under Pulumi's runtime mocks.
  if (!statefulSet || !(await ifFound(statefulSet.kubernetes.objects(NAMESPACE).read(statefulSet.namespace)))) return;

  const [{ clock }, folder] = [clients(), plan.release];
  const before = await readLive(statefulSet).catch(asRefusal);
  const upgrade = { ...plan, routing: web, settings };
  const conversions = await convertStaleReleases(statefulSet, before, upgrade).catch(asRefusal);
  const goal: Goal = {
    ...plan,
    release: { ...summaryOf(folder), createdAt: new Date(clock.now()), commit: commitOf(folder.folder.root), settings },
    isFolder: true,
    replicas: web.replicas,
    epoch: randomUUID().slice(0, 8),
    now: clock.now(),
    dialect: ownDialect(),
    converted: Object.fromEntries(conversions.map(({ staleId, entry }) => [staleId, entry])),
  };
  const up = { releases: [folder, ...conversions.map(({ release }) => release)], storage: web.storage };
  const loop = new ReleaseLoop({ statefulSet, clock, terminal, seconds: seconds(web.timeout), up });
  const run = (otherwise?: typeof nextStep): Promise<ReleaseObservation> =>
    loop.run((seen) => nextStep(goal, seen) ?? otherwise?.(goal, seen)).catch(asRefusal);

  const { live, pods } = await run();
  warnOrThrow(live ? notesOn(live, pulumi.getStack()) : []);
  const { id } = folder;
  const wasLive = before?.step === "done" && (goal.converted?.[before.to]?.id ?? before.to) === id;
  const isNew = live?.to === id && !wasLive;
  const isTold = isNew && tellIfLive(id, pods);

  return async (rollout, checkSite) => {
    // The Kubernetes provider may end a rollout before its pods start, so keep uploading to them during `checkSite`.
    const help = (): Promise<unknown> => run(nextStepForStartingPods);
    await repeatUntil(rollout, 1000, help);
    if (!(await rollout)) return;
    await help();
    await repeatUntil(checkSite(), 1000, help);

    const end = await run(nextStepForStaleReleases);
    if (isNew && !isTold && !tellIfLive(id, end.pods)) {
      terminal.log(`Published the release ${id}. Each pod takes it as it starts.`);
    }
    const lingering = isNew && describeLingering(end);
    if (lingering) terminal.log(lingering);
    warnOrThrow(unrepairedIn(end));
  };
}

function tellIfLive(id: string, pods: readonly ObservedPod[]): boolean {
  const serving = pods.filter(({ isReady, volume }) => isReady && volume?.current === id).map(({ name }) => name);
  if (serving.length > 0) terminal.log(`Published the release ${id}. It is live on ${serving.join(", ")}.`);
  return serving.length > 0;
}
