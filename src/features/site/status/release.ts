// Looks at the release that the pods serve: which one it is, whether it is finished, and whether its files are intact.
import { compact } from "lodash";
import { ifFound } from "../../../clients/errors";
import { CONFIG_MAP } from "../../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import { error, type Finding } from "../../../common/findings";
import { ageOf, commandLine } from "../../../common/wording";
import type { StatusSection } from "../../../stack/descriptions";
import type { Health } from "../../../stack/health/read";
import type { DeployedStack } from "../../../stack/open";
import { DESIRED } from "../names";
import { contentSourceOf } from "../read";
import { hasBundle } from "../releases/bundle";
import { isRolledBack, type Live, readLive, rulesOf, servedRelease } from "../releases/live";
import { describeDamage, notesOn } from "../releases/notes";
import { type Inspection, Volume, type VolumeState } from "../releases/volume";

interface ReleaseFacts {
  readonly id: string;
  readonly commit: string | null;
  readonly rolledBack: boolean;
}

export interface ReleaseHealth {
  readonly desired: Readonly<Record<string, string>>;
  readonly live?: Live;
}

/** Reads the ConfigMaps doks-nginx-desired and doks-nginx-live. Returns undefined if the first names no release. */
export async function readReleaseHealth(statefulSet: StatefulSetClient): Promise<ReleaseHealth | undefined> {
  const configMaps = statefulSet.kubernetes.objects(CONFIG_MAP, statefulSet.namespace);
  const [desired, live] = await Promise.all([ifFound(configMaps.read(DESIRED)), readLive(statefulSet)]);
  return desired?.data.release ? { desired: desired.data, live } : undefined;
}

export function describeRelease(release: ReleaseHealth | undefined, now: number): StatusSection<ReleaseFacts | null> {
  const live = release?.live;
  const served = live?.releases.find(({ id }) => id === servedRelease(live));
  if (!live || !served) return { facts: null, lines: [] };
  const { id, createdAt, commit } = served;
  const origin = commit ? ` from the commit ${commit.slice(0, 12)}` : "";
  return {
    facts: { id, commit: commit ?? null, rolledBack: isRolledBack(live) },
    lines: [["Release", `${id}, published ${ageOf(createdAt, now)} ago${origin}`]],
  };
}

interface CheckedFiles {
  /** The state of each pod's volume, by ordinal. A pod that was not checked has no state. */
  readonly states: readonly (VolumeState | undefined)[];
  readonly problems: readonly Finding[];
}

function describeLoss({ damaged, state: { current, rules } }: Inspection, live?: Live): string | undefined {
  if (damaged.length > 0) return describeDamage(damaged);
  // Check that the volume still has the compiled rules. nginx holds them in memory, so only a restart would miss them.
  if (!live?.dialect || (current && hasBundle(rules, rulesOf(live, current)))) return undefined;
  return "someone has deleted its release's records from .doks-nginx on its volume.";
}

/** Looks for published files that were deleted or edited on a volume. The pod's Kubernetes probes watch only one file. */
export async function findDamage(stack: DeployedStack, health: Health, release?: ReleaseHealth): Promise<CheckedFiles> {
  // The check is skipped in the middle of a release, when the files are expected to differ from the manifest.
  if (release && release.live?.step !== "done") return { states: [], problems: [] };
  const checks = health.pods.map(async ({ name, pod }) => {
    const { isFolder, isImage } = contentSourceOf(pod?.command);
    if (!pod?.isReady || !pod.container || !(isFolder || isImage)) return {};
    const checked = await new Volume(stack.kubernetes, pod.container).check().catch(() => undefined);
    const loss = checked && describeLoss(checked, release?.live);
    const fix = isFolder ? "Run `pulumi up`" : `Run \`kubectl -n ${pod.container.namespace} delete pod ${name}\``;
    const problem = loss && error("files-damaged", name, `${loss} ${fix}, which repairs that.`);
    return { state: checked?.state, problem };
  });
  const results = await Promise.all(checks);
  return { states: results.map(({ state }) => state), problems: compact(results.map(({ problem }) => problem)) };
}

export function* releaseProblems({ pods }: Health, stack: string, release?: ReleaseHealth): Iterable<Finding> {
  if (!release) return;
  const { desired, live } = release;
  const updated = pods.flatMap(({ pod, isOutdated }) => (pod && !isOutdated ? pod : []));
  const unfinished = (text: string, command = "`pulumi up`"): Finding =>
    error("release-unfinished", "release", `${text}. Unless it still runs, finish it: ${command}`);
  if (live && live.step !== "done") {
    const visitors = live.step === "drop" ? "get it" : `${live.step === "add" ? "get" : "may still get"} ${live.from}`;
    const command = isRolledBack(live) ? commandLine("rollback", stack, "--to", live.to) : undefined;
    yield unfinished(`${live.to} is at the step ${live.step}, and visitors ${visitors}`, command);
  } else if (live?.published !== desired.release || live.settings !== desired.settings) {
    yield unfinished(`${desired.release} is not published${live ? `, and visitors get ${live.to}` : ""}`);
  } else if (updated.some(({ command }) => contentSourceOf(command).settings !== live.settings)) {
    yield unfinished(`${live.to} came with other settings than the pods have, as after a run with --target`);
  }
  if (live) yield* notesOn(live, stack);
}
