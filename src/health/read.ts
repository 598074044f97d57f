// What the site does now. Every command and `up` speak and act from this one reading, and never from the plan alone.
import { groupBy, range } from "lodash";
import { z } from "zod";
import { ifFound } from "../clients/errors";
import { CONFIG_MAP, POD } from "../clients/kubernetes/kinds";
import type { StatefulSetClient, WebPod } from "../clients/kubernetes/stateful-set";
import { error, type Finding } from "../common/findings";
import { DESIRED, podName, RESTORE, selectorOf } from "../common/names";
import { commandLine, inUtc } from "../common/wording";
import { isRolledBack, readLive, type Live } from "../releases/live";
import { notesOn } from "../releases/notes";
import { diagnose, type Diagnosis } from "./diagnose";

export interface PodHealth {
  readonly name: string;
  readonly ordinal: number;
  /** Undefined while it is missing or terminating. */
  readonly pod?: WebPod;
  /** Undefined if it is ready. */
  readonly down?: Diagnosis;
  /** Whether the rollout has still to replace it. */
  readonly isOutdated: boolean;
}

export interface Health {
  /** Of the StatefulSet's pod template. Undefined if there is no StatefulSet. */
  readonly annotations?: Readonly<Record<string, string>>;
  /** One for each replica. */
  readonly pods: readonly PodHealth[];
  /** Undefined unless the pod template is for a folder, and this version has deployed it. */
  readonly release?: { readonly desired: Readonly<Record<string, string>>; readonly live?: Live };
  /** A restore that runs now, or was cut short. `flags` go on with it. */
  readonly restore?: { readonly startedAt: Date; readonly flags: readonly string[] };
}

const journal = z.object({
  startedAt: z.coerce.date(),
  request: z.object({ pod: z.coerce.string().optional(), from: z.string().optional() }),
});

export async function readHealth(statefulSet: StatefulSetClient): Promise<Health> {
  const { kubernetes, namespace } = statefulSet;
  const [live, all, restore, desired, record] = await Promise.all([
    statefulSet.read(),
    kubernetes.objects(POD, namespace).list(selectorOf(statefulSet)),
    ifFound(kubernetes.objects(CONFIG_MAP, namespace).read(RESTORE)),
    ifFound(kubernetes.objects(CONFIG_MAP, namespace).read(DESIRED)),
    readLive(statefulSet),
  ]);
  const isObserved = live?.status.observedGeneration === live?.metadata.generation;

  const pods = range(live?.spec.replicas ?? 0).map(async (ordinal): Promise<PodHealth> => {
    const name = podName(statefulSet, ordinal);
    const object = all.find(({ metadata }) => metadata.name === name);
    const [pod] = object ? statefulSet.ownPodsIn([object]) : [];
    const isCurrent = isObserved && object?.metadata.labels["controller-revision-hash"] === live?.status.updateRevision;
    const down = pod?.isReady ? undefined : await diagnose(statefulSet, object, live);
    return { name, ordinal, pod, down, isOutdated: object !== undefined && !isCurrent };
  });
  return {
    annotations: live?.spec.template.metadata.annotations,
    pods: await Promise.all(pods),
    release: desired?.data.release ? { desired: desired.data, live: record } : undefined,
    restore: restore && restoreIn(restore.data.restore),
  };
}

function restoreIn(text: string): Health["restore"] {
  const { startedAt, request } = journal.parse(JSON.parse(text));
  return { startedAt, flags: Object.entries(request).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])) };
}

export const servingIn = ({ pods }: Health): PodHealth[] => pods.filter(({ down }) => !down);

/** Undefined while a pod serves, and for a site that is to have no pod. */
export function whyDown(health: Health): string | undefined {
  if (!health.annotations) return "its StatefulSet is gone";
  const [first] = health.pods;
  return first && servingIn(health).length === 0 ? `${first.name}: ${first.down?.cause}` : undefined;
}

/**
 * The one pod that serves, if a rollout or a scale-down would stop it before any other is ready.
 * A rollout goes down from the highest ordinal, and waits for each pod that it replaces, but not for a lower one.
 */
export function lastPodAtRisk(health: Health, replicas: number, rolls: boolean): PodHealth | undefined {
  const serving = servingIn(health);
  const staying = serving.filter(({ ordinal }) => ordinal < replicas);
  if (health.pods.length < 2 || replicas === 0) return undefined;
  if (staying.length === 0) return serving.at(0);
  return rolls && replicas > 1 && staying[0].ordinal === replicas - 1 ? staying[0] : undefined;
}

/** One for each cause, since pods mostly fail alike. */
export function podProblems(health: Health): Finding[] {
  if (!health.annotations) {
    return [error("site-down", "web", "the StatefulSet is gone. Run `pulumi refresh`, and then `pulumi up`.")];
  }
  const code = whyDown(health) ? "site-down" : "pod-down";
  const down = health.pods.flatMap(({ name, down }) => (down ? { name, ...down } : []));
  return Object.values(groupBy(down, ({ name, cause }) => cause.replaceAll(name, ""))).map((alike) => {
    const [{ cause, fix }] = alike;
    return error(code, alike.map(({ name }) => name).join(", "), `${cause.replace(/\.$/, "")}. ${fix}`);
  });
}

export function* unfinishedRestore({ restore }: Health, stack: string): Iterable<Finding> {
  if (!restore) return;
  const fix = `Unless it still runs, finish it: ${commandLine("restore", stack, ...restore.flags)}`;
  yield error(
    "restore-unfinished",
    "restore",
    `the one that began at ${inUtc(restore.startedAt)} is unfinished. ${fix}`,
  );
}

export function* unfinishedRollout({ pods }: Health): Iterable<Finding> {
  const outdated = pods.filter(({ isOutdated }) => isOutdated).map(({ name }) => name);
  if (outdated.length === 0) return;
  const fix = "If a pod that is down holds it up, fix or revert the edit, and run `pulumi up --refresh`.";
  yield error("rollout-unfinished", "rollout", `it has still to replace ${outdated.join(", ")}. ${fix}`);
}

function* releaseProblems({ release, pods }: Health, stack: string): Iterable<Finding> {
  if (!release) return;
  const { desired, live } = release;
  const unfinished = (text: string, command = "`pulumi up`"): Finding =>
    error("release-unfinished", "release", `${text}. Unless it still runs, finish it: ${command}`);
  if (live && live.step !== "done") {
    const served = {
      add: `visitors get ${live.from}`,
      swap: `visitors may still get ${live.from}`,
      drop: "visitors get it",
    };
    const command = isRolledBack(live) ? commandLine("rollback", stack, "--to", live.to) : undefined;
    yield unfinished(`${live.to} is at the step ${live.step}, and ${served[live.step]}`, command);
  } else if (live?.published !== desired.release || live.settings !== desired.settings) {
    yield unfinished(`${desired.release} is not published${live ? `, and visitors get ${live.to}` : ""}`);
  } else if (pods.some(({ pod, isOutdated }) => pod && !isOutdated && pod.settings !== live.settings)) {
    yield unfinished(`${live.to} came with other settings than the pods have, as after a run with --target`);
  }
  if (live) yield* notesOn(live, stack);
}

export const problemsIn = (health: Health, stack: string): Finding[] => [
  ...podProblems(health),
  ...releaseProblems(health, stack),
  ...unfinishedRestore(health, stack),
  ...unfinishedRollout(health),
];
