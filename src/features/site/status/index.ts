// What `status`, `drift` and the pull request report find out about the running site's content and its upstreams.
import { once } from "lodash";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import { error, type Finding } from "../../../common/findings";
import { messageOf } from "../../../common/values";
import type { PodDetails, PreviewFacts, StatusChecks, StatusSection } from "../../../stack/descriptions";
import { type Health, type PodHealth, UNREADY_POD_SECONDS } from "../../../stack/health/read";
import { asDeployed, type DeployedStack, foldersOf, settingsFor, type Stack } from "../../../stack/open";
import { readFolder } from "../folder/read";
import { readFolderRelease } from "../folder/release";
import type { SiteSettings } from "../keys";
import { contentSourceOf, readSite } from "../read";
import { compare, type FileChanges, listingOf, readServed } from "../releases/compare";
import { markOf, readLive } from "../releases/live";
import { Volume } from "../releases/volume";
import { listRules } from "../rules-files/source";
import { checkHomePage, checkProxies } from "./ask-pod";
import { describeRelease, findDamage, readReleaseHealth, type ReleaseHealth, releaseProblems } from "./release";

export interface ContentChange {
  readonly files?: FileChanges;
  /** These files of the folder are not published, usually because a forced rule in _redirects hides them. */
  readonly withheld?: readonly string[];
  /** The _redirects and _headers rules that the pods serve. After a rollback, they differ from Pulumi's state. */
  readonly servedRules?: readonly string[];
  readonly whyUnknown?: string;
}

export function statusChecks(stack: Stack, pending: Promise<Health> | undefined, isPublic: boolean): StatusChecks {
  if (!pending) return { sections: {} };
  const site = asDeployed(stack);
  const { proxy, nginx = "" } = readSite(stack.deployed.resources);
  const release = once(() => readReleaseHealth(site.statefulSet));
  const homePage = async (): Promise<StatusSection<null>> => {
    return { facts: null, lines: [], problems: await checkHomePage(site.kubernetes, await pending, []) };
  };
  return {
    sections: {
      release: async () => describeRelease(await release(), stack.clock.now()),
      // With a load balancer, the check of the public address follows the home page's redirects already.
      homePage: !isPublic && homePage,
      proxy: proxy.length > 0 && (async () => checkProxies(site, proxy, nginx, await pending)),
    },
    pods: async () => checkVolumes(site, await pending, await release()),
  };
}

async function checkVolumes(stack: DeployedStack, health: Health, release?: ReleaseHealth): Promise<PodDetails> {
  const checked = await findDamage(stack, health, release);
  async function servedBy({ pod, down }: PodHealth, index: number): Promise<string | null> {
    const volume = pod?.container && new Volume(stack.kubernetes, pod.container, down && UNREADY_POD_SECONDS);
    const state = checked.states.at(index) ?? (await volume?.state().catch(() => undefined));
    return state?.current ?? null;
  }
  const served = await Promise.all(health.pods.map(servedBy));

  const live = release?.live;
  const behind = health.pods.flatMap(({ name, pod, down }, ordinal) => {
    const id = served[ordinal];
    const shouldServeIt = live?.step === "done" && !down && contentSourceOf(pod?.command).settings === live.settings;
    if (!shouldServeIt || id === null || id === live.to) return [];
    return error("release-unfinished", name, `the pod serves ${id}, and not ${live.to}. Run \`pulumi up\`.`);
  });
  return {
    details: served.map((id) => ({ facts: { release: id }, text: id ? `release ${id.slice(0, 12)}` : "no release" })),
    problems: [...releaseProblems(health, stack.name, release), ...behind, ...checked.problems],
  };
}

export async function inspectSite(
  stack: Stack<SiteSettings>,
  { failed, before, after }: PreviewFacts,
  health: Health | undefined,
  hosts: string[] = [],
): Promise<{ problems: Finding[]; found: { content?: ContentChange } }> {
  const problems: Finding[] = [];
  if (health) {
    const site = asDeployed(stack);
    const release = await readReleaseHealth(site.statefulSet);
    const checks = [checkHomePage(site.kubernetes, health, hosts), findDamage(site, health, release)] as const;
    const [homePage, files] = await Promise.all(checks);
    problems.push(...releaseProblems(health, stack.name, release), ...homePage, ...files.problems);
  }
  const [oldRelease, newRelease] = [before, after].map((resources) => readSite(resources).folderRelease);
  const hasNewFiles = !failed && newRelease !== undefined && newRelease !== oldRelease;
  return { problems, found: { content: hasNewFiles ? await compareContent(stack) : undefined } };
}

/** Finds the files that the folder adds, changes and removes. The state has only a release's id, so a pod is asked. */
async function compareContent(stack: Stack<SiteSettings>): Promise<ContentChange> {
  try {
    const { web } = settingsFor(stack, "web.content", "web.fallback", "web.loadBalancer", "web.proxy");
    const { folder, findings } = readFolder(foldersOf(stack.project), web.content?.folder ?? "");
    if (!folder) return { whyUnknown: findings[0].text };
    const release = await readFolderRelease(folder, web);

    const { statefulSet } = stack;
    const served = statefulSet && (await readServed(statefulSet, await readLive(statefulSet)));
    if (statefulSet && !served) return { whyUnknown: "No pod is ready." };
    return {
      files: compare(served?.files ?? new Map(), listingOf(release)),
      withheld: release.withheld.map((file) => file.path),
      servedRules: served?.rules && listRules(served.rules),
    };
  } catch (failure) {
    return { whyUnknown: messageOf(failure) };
  }
}

export async function readReleaseMark(statefulSet: StatefulSetClient): Promise<string> {
  const live = await readLive(statefulSet);
  return live ? markOf(live) : "";
}
