// Each pod with its release and how full its volume is, and the nodes under them.
import { sortBy } from "lodash";
import { hasCondition, NODE } from "../clients/kubernetes/kinds";
import { listDefaultPools } from "../cluster/default-pools";
import { error } from "../common/findings";
import { SITE_ROOT } from "../common/names";
import { commandLine, count } from "../common/wording";
import type { DeployedStack } from "../deployed/stack";
import { damagedFiles } from "../health/damaged-files";
import { problemsIn, servingIn, type Health, type PodHealth } from "../health/read";
import { Volume } from "../releases/volume";
import type { Section } from "./section";

interface PodFacts {
  readonly name: string;
  readonly ready: boolean;
  /** The id of the folder, or of the image and the path in it. Null for the starter page, and if it cannot be asked. */
  readonly release: string | null;
  /** Of its bytes or its inodes, whichever is more. Null if no container runs to be asked. */
  readonly volumePercent: number | null;
}

const FULL_PERCENT = 90;
const MOST_LINES = 6;
/** A pod that is not ready may be on a node that does not answer. */
const UNREADY_SECONDS = 5;
/** Not every file system counts its inodes. */
const USAGE = `df -Pk ${SITE_ROOT}; df -Pi ${SITE_ROOT} 2>/dev/null || true`;

async function factsOf({ kubernetes }: DeployedStack, { name, pod, down }: PodHealth): Promise<PodFacts> {
  const container = pod?.container;
  const seconds = down && UNREADY_SECONDS;
  const [usage, state] = await Promise.all([
    container && kubernetes.exec(container, ["sh", "-c", USAGE], undefined, seconds).catch(() => undefined),
    container && new Volume(kubernetes, container, seconds).state().catch(() => undefined),
  ]);
  const percents = [...(usage ?? "").matchAll(/ (\d+)% /g)].map(([, percent]) => Number(percent));
  return {
    name,
    ready: !down,
    release: state?.current ?? null,
    volumePercent: percents.length > 0 ? Math.max(...percents) : null,
  };
}

export async function checkPods(stack: DeployedStack, health: Health): Promise<Section<PodFacts[]>> {
  const [facts, damaged] = await Promise.all([
    Promise.all(health.pods.map((pod) => factsOf(stack, pod))),
    damagedFiles(stack.kubernetes, health),
  ]);
  const isFull = ({ volumePercent }: PodFacts): boolean => (volumePercent ?? 0) >= FULL_PERCENT;
  const full = facts
    .filter(isFull)
    .map(({ name, volumePercent }) =>
      error("volume-full", name, `its volume is ${volumePercent}% full. Raise web.storage, and run \`pulumi up\`.`),
    );
  const none =
    health.annotations && facts.length === 0
      ? [error("site-down", "web.replicas", "it is 0. Raise it, and run `pulumi up`.")]
      : [];

  const live = health.release?.live;
  const isBehind = ({ ready, release }: PodFacts, index: number): boolean =>
    ready && release !== null && release !== live?.to && health.pods[index].pod?.settings === live?.settings;
  const behind = (live?.step === "done" ? facts.filter(isBehind) : []).map(({ name, release }) =>
    error("release-unfinished", name, `it serves ${release}, and not ${live?.to}. Run \`pulumi up\`.`),
  );

  const shown = sortBy(facts, (pod) => pod.ready && !isFull(pod)).slice(0, MOST_LINES);
  const lines = facts
    .filter((pod) => shown.includes(pod))
    .map(({ name, ready, release, volumePercent }) => {
      const volume = volumePercent === null ? "volume not seen" : `volume ${volumePercent}% full`;
      return [
        `  ${name}`,
        `${ready ? "ready" : "DOWN"}, ${release ? `release ${release.slice(0, 12)}` : "no release"}, ${volume}`,
      ] as const;
    });
  const more = facts.length > MOST_LINES ? "; --json lists all" : "";
  return {
    facts,
    lines: [["Pods", `${servingIn(health).length} of ${facts.length} ready${more}`], ...lines],
    problems: [...none, ...problemsIn(health, stack.name), ...behind, ...damaged, ...full],
  };
}

export async function checkNodes({ kubernetes }: DeployedStack): Promise<Section<{ name: string; ready: boolean }[]>> {
  const nodes = await kubernetes.objects(NODE).list();
  const unready = nodes.filter((node) => !hasCondition(node, "Ready"));
  const cordoned = nodes.filter(({ spec }) => spec.unschedulable).length;
  return {
    facts: nodes.map((node) => ({ name: node.metadata.name, ready: !unready.includes(node) })),
    lines: [
      [
        "Nodes",
        `${nodes.length - unready.length} of ${nodes.length} ready${cordoned > 0 ? `, ${cordoned} cordoned` : ""}`,
      ],
    ],
    problems: unready.map(({ metadata: { name }, status }) => {
      const why = status.conditions.find(({ type }) => type === "Ready")?.message ?? "no word from its kubelet";
      return error("node-down", name, `it is not ready (${why}). See \`kubectl describe node ${name}\`.`);
    }),
  };
}

/** A resize keeps no record, but until its end the default pool has a second one beside it, another name or another size. */
export async function checkResize({ name, cloud, deployed }: DeployedStack, clusterId: string): Promise<Section<null>> {
  const pools = await listDefaultPools(cloud, clusterId);
  const recorded = deployed.cluster?.settings.nodePool?.size;
  const size = pools.find((pool) => pool.size !== recorded)?.size;
  if (!size && pools.length < 2 && !/-old-[0-9a-f]{4}$/.test(pools.at(0)?.name ?? "")) {
    return { facts: null, lines: [] };
  }
  const has = pools.map((pool) => `${count(pool.count, "node")} of ${pool.size}`).join(" and ");
  const text = `it is unfinished, with ${has}. Unless it still runs, finish it: ${commandLine("resize", name, size ?? pools[0].size)}`;
  return { facts: null, lines: [], problems: [error("resize-unfinished", "resize", text)] };
}
