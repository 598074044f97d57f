// The checks that `status` runs for every site: the pods and their volumes, the nodes, and any unfinished resize.
import { groupBy, sortBy } from "lodash";
import { hasCondition, NODE } from "../../clients/kubernetes/kinds";
import { error } from "../../common/findings";
import { commandLine, count } from "../../common/wording";
import { CLAIM, SITE_ROOT } from "../../core/names";
import { keyOfVolume } from "../../stack/config/schema";
import type { PodDetails, StatusChecks, StatusSection } from "../../stack/descriptions";
import { type Health, type PodHealth, problemsIn, servingIn, UNREADY_POD_SECONDS } from "../../stack/health/read";
import type { DeployedStack } from "../../stack/open";
import { listDefaultPools } from "../../stack/state/live-cluster";

interface PodFacts {
  readonly name: string;
  readonly ready: boolean;
  /** The percentage of the volume's bytes or inodes in use, whichever is higher, or null if `df` failed in the pod. */
  readonly volumePercent: number | null;
  /** The percentage in use of each volume in web.volumes, by name. The field is absent if web.volumes is empty. */
  readonly volumes?: Readonly<Record<string, number | null>>;
}

const FULL_PERCENT = 90;
const MOST_LINES = 6;
/** The second `df` may fail, because not every file system counts its inodes. */
const USAGE = 'df -Pk "$0"; df -Pi "$0" 2>/dev/null || true';

async function readPodFacts(
  { kubernetes, deployed }: DeployedStack,
  { name, pod, down }: PodHealth,
): Promise<PodFacts> {
  async function percentFull(folder: string): Promise<number | null> {
    const df =
      pod?.container &&
      kubernetes.exec(pod.container, ["sh", "-c", USAGE, folder], undefined, down && UNREADY_POD_SECONDS);
    const usage = await df?.catch(() => undefined);
    const percents = [...(usage ?? "").matchAll(/ (\d+)% /g)].map(([, percent]) => Number(percent));
    return percents.length > 0 ? Math.max(...percents) : null;
  }
  const extra = Object.entries(deployed.pods?.volumes ?? {}).map(
    async ([volume, folder]) => [volume, await percentFull(folder)] as const,
  );
  const [volumePercent, volumes] = await Promise.all([percentFull(SITE_ROOT), Promise.all(extra)]);
  return { name, ready: !down, volumePercent, volumes: volumes.length > 0 ? Object.fromEntries(volumes) : undefined };
}

/** Returns how full each of a pod's volumes is, with the label that `status` prints for the volume. */
function usageOf({ volumePercent, volumes }: PodFacts): { name: string; label: string; percent: number | null }[] {
  return Object.entries({ [CLAIM]: volumePercent, ...volumes }).map(([name, percent]) => {
    return { name, percent, label: name === CLAIM ? "volume" : `volume ${name}` };
  });
}

const fullVolumesOf = (pod: PodFacts): ReturnType<typeof usageOf> =>
  usageOf(pod).filter(({ percent }) => (percent ?? 0) >= FULL_PERCENT);

export async function checkPods(
  stack: DeployedStack,
  health: Health,
  features: readonly StatusChecks[],
): Promise<StatusSection<PodFacts[]>> {
  const [facts, ofFeatures] = await Promise.all([
    Promise.all(health.pods.map((pod) => readPodFacts(stack, pod))),
    Promise.all(features.flatMap((feature) => feature.pods?.() ?? [])),
  ]);
  const detailsOf = (ordinal: number): NonNullable<PodDetails["details"]> =>
    ofFeatures.flatMap(({ details }) => details?.[ordinal] ?? []);
  const featureProblems = ofFeatures.flatMap(({ problems }) => problems);
  const problems = problemsIn(health, featureProblems);
  if (health.annotations && facts.length === 0) {
    problems.unshift(error("site-down", "web.replicas", "the site has 0 replicas. Raise this, and run `pulumi up`."));
  }
  for (const pod of facts) {
    for (const { name, label, percent } of fullVolumesOf(pod)) {
      const text = `its ${label} is ${percent}% full. Raise ${keyOfVolume(name)}.storage, and run \`pulumi up\`.`;
      problems.push(error("volume-full", pod.name, text));
    }
  }

  const shown = sortBy(facts, (pod) => pod.ready && fullVolumesOf(pod).length === 0).slice(0, MOST_LINES);
  const lines = facts
    .map((pod, ordinal) => {
      const volumes = usageOf(pod).map(
        ({ label, percent }) => `${label} ${percent === null ? "not seen" : `${percent}% full`}`,
      );
      const texts = [pod.ready ? "ready" : "DOWN", ...detailsOf(ordinal).map(({ text }) => text), ...volumes];
      return [`  ${pod.name}`, texts.join(", ")] as const;
    })
    .filter((_, ordinal) => shown.includes(facts[ordinal]));
  const more = facts.length > MOST_LINES ? "; --json lists all" : "";
  return {
    facts: facts.map((own, ordinal) => detailsOf(ordinal).reduce((all, detail) => ({ ...all, ...detail.facts }), own)),
    lines: [["Pods", `${servingIn(health).length} of ${facts.length} ready${more}`], ...lines],
    problems,
  };
}

/** Lists the PersistentVolumeClaims of volumes removed from web.volumes. They are billed, but are not an error. */
export async function listRemovedVolumes({
  statefulSet,
  deployed,
}: DeployedStack): Promise<StatusSection<string[] | null>> {
  const claims = (await statefulSet.extraClaims()).filter(
    ({ volume }) => !Object.hasOwn(deployed.pods?.volumes ?? {}, volume),
  );
  const namesOf = (some: typeof claims): string[] => some.map(({ metadata }) => metadata.name);
  const lines = Object.entries(groupBy(claims, "volume")).map(([volume, own]) => {
    const deletion = `kubectl -n ${statefulSet.namespace} delete pvc ${namesOf(own).join(" ")}`;
    const retained = own.flatMap(({ spec }) => (spec.storageClassName.endsWith("-retain") && spec.volumeName) || []);
    const rest = retained.length > 0 ? `, and then delete these volumes at DigitalOcean: ${retained.join(", ")}` : "";
    return ["Still billed", `the removed volume ${volume}. To delete its data, run \`${deletion}\`${rest}`] as const;
  });
  return { facts: claims.length > 0 ? namesOf(claims) : null, lines };
}

export async function checkNodes(stack: DeployedStack): Promise<StatusSection<{ name: string; ready: boolean }[]>> {
  const nodes = await stack.kubernetes.objects(NODE).list();
  const unready = nodes.filter((node) => !hasCondition(node, "Ready"));
  const cordoned = nodes.filter(({ spec }) => spec.unschedulable).length;
  const ready = `${nodes.length - unready.length} of ${nodes.length} ready`;
  return {
    facts: nodes.map((node) => ({ name: node.metadata.name, ready: !unready.includes(node) })),
    lines: [["Nodes", cordoned > 0 ? `${ready}, ${cordoned} cordoned` : ready]],
    problems: unready.map(({ metadata: { name }, status }) => {
      const why = status.conditions.find(({ type }) => type === "Ready")?.message ?? "its kubelet has not reported";
      return error("node-down", name, `the node is not ready (${why}). See \`kubectl describe node ${name}\`.`);
    }),
  };
}

/** Reports an unfinished resize: two default node pools, a pool named "*-old-*", or a size not in Pulumi's state. */
export async function checkResize(stack: DeployedStack, clusterId: string): Promise<StatusSection<null>> {
  const pools = await listDefaultPools(stack.cloud, clusterId);
  const recorded = stack.deployed.cluster?.settings.nodePool?.size;
  const size = pools.find((pool) => pool.size !== recorded)?.size;
  const isRenamed = /-old-[0-9a-f]{4}$/.test(pools.at(0)?.name ?? "");
  if (!size && pools.length < 2 && !isRenamed) return { facts: null, lines: [] };
  const has = pools.map((pool) => `${count(pool.count, "node")} of ${pool.size}`).join(" and ");
  const command = commandLine("resize", stack.name, size ?? pools[0].size);
  const text = `a resize is unfinished, with ${has}. Unless it still runs, finish it: ${command}`;
  return { facts: null, lines: [], problems: [error("resize-unfinished", "resize", text)] };
}
