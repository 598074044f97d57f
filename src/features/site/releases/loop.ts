// The reconcile loop of a release reads the pods and the ConfigMap doks-nginx-live, takes the next step, and repeats.
import { difference } from "lodash";
import { ApiError } from "../../../clients/errors";
import { Lease } from "../../../clients/kubernetes/lease";
import type { StatefulSetClient, WebPod } from "../../../clients/kubernetes/stateful-set";
import type { Clock, Terminal } from "../../../clients/process";
import { runSteps, type ProcedureStep } from "../../../clients/steps";
import { showSome } from "../../../common/findings";
import { messageOf } from "../../../common/values";
import { count } from "../../../common/wording";
import { UNREADY_POD_SECONDS } from "../../../stack/health/read";
import { checkUnchanged, FolderHasChanged } from "../folder/read";
import { LIVE } from "../names";
import { contentSourceOf } from "../read";
import { markOf, readLive, targetOf, writeLive, type Live, type StoredLive } from "./live";
import type { ObservedPod, ReleaseObservation, ReleaseStep } from "./next-step";
import type { Release } from "./release";
import { RulesRefused, Volume } from "./volume";

interface LoopContext {
  readonly statefulSet: StatefulSetClient;
  readonly clock: Clock;
  readonly terminal: Pick<Terminal, "log" | "warn">;
  /** The time limit for each step of the release. */
  readonly seconds: number;
  /** The releases that `up` can upload, and the size to grow the claims to. A rollback does neither. */
  readonly up?: { readonly releases: readonly Release[]; readonly storage: string };
}

type StoredObservation = ReleaseObservation & { readonly live?: StoredLive };
type Notes = Pick<ObservedPod, "volume" | "staged" | "damaged" | "tested">;
type VolumeCommand = (volume: Volume) => Promise<Partial<Notes>>;

const readState: VolumeCommand = async (volume) => ({ volume: await volume.state() });

const NO_NOTES: Notes = { staged: {}, damaged: {} };
const MOST_FAILURES = 3;
/** After an exec in an unready pod times out, the loop runs no command in that pod for this long. */
const SILENT_POD_SECONDS = 30;

const isFinal = (failure: unknown): boolean => failure instanceof FolderHasChanged || failure instanceof RulesRefused;

/** Returns the message of a failed run as a clause that fits into a longer sentence. */
export const reasonOf = (failure: unknown): string => messageOf(failure).replace(/^Gave up (.*)\.$/, "gave up $1");

export class ReleaseLoop {
  /** Caches each pod's last command results by uid. Every command reports the volume, so a ready pod is polled once. */
  private readonly notes = new Map<string, Notes>();
  private readonly silentUntil = new Map<string, number>();

  constructor(private readonly context: LoopContext) {}

  /** Takes steps until `nextStep` has none, and returns the last observation. */
  async run(nextStep: (seen: ReleaseObservation) => ReleaseStep | undefined): Promise<ReleaseObservation> {
    const { statefulSet, clock, terminal, seconds, up } = this.context;
    const lease = new Lease(statefulSet, clock, up ? "a release" : "a rollback");
    let seen!: StoredObservation;
    let [lastReason, progress] = ["", 0];

    const next = async (): Promise<ProcedureStep | undefined> => {
      seen = await this.retrying(() => this.observe());
      const step = nextStep(seen);
      if (!step) return undefined;
      if (needsLease(step, seen) && !lease.isHeld) {
        const hasWaited = await lease.acquire(seconds, terminal);
        if (hasWaited) this.notes.clear();
        return next();
      }
      const reason = reasonFor(step);
      if (reason !== lastReason) [lastReason, progress] = [reason, progress + 1];
      const run = (): Promise<void> => lease.check().then(() => this.retrying(() => this.perform(step, seen)));
      return { reason, progress, actions: [{ verb: "run", id: reason, isRepeatable: true, run }] };
    };
    await runSteps({ ...this.context, kubernetes: statefulSet.kubernetes }, seconds, next).finally(() =>
      lease.release(),
    );
    return seen;
  }

  /** Retries a command in a pod. An API error is not retried here, because the API clients retry by themselves. */
  private async retrying<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (failure) {
        if (failure instanceof ApiError || isFinal(failure) || failures >= MOST_FAILURES) throw failure;
        // The first failure is not reported, because a container often exits while a command runs in it.
        if (failures > 1) this.context.terminal.warn(`${messageOf(failure)}. Trying again.`);
        await this.context.clock.sleep(failures * 2000);
      }
    }
  }

  private async observe(): Promise<StoredObservation> {
    const { statefulSet, up } = this.context;
    const [live, pods, small = []] = await Promise.all([
      readLive(statefulSet),
      statefulSet.pods(),
      up && statefulSet.ordinalsWithLessThan(up.storage),
    ]);
    const seen = pods.map(async (pod): Promise<ObservedPod> => {
      // Only `up` execs into an unready pod. A rollback skips it, since the pod reads doks-nginx-live by itself.
      if (!pod.isReady && up) await this.askUnready(pod);
      else if (pod.isReady && this.notes.get(pod.uid)?.volume?.isWaiting !== false) await this.onVolume(pod, readState);
      return {
        ...pod,
        ...contentSourceOf(pod.command),
        ...NO_NOTES,
        ...this.notes.get(pod.uid),
        isTooSmall: small.includes(pod.ordinal),
        isSilent: this.isSilent(pod),
      };
    });
    return { live, pods: await Promise.all(seen) };
  }

  private isSilent({ uid, isReady }: WebPod): boolean {
    return !isReady && this.context.clock.now() < (this.silentUntil.get(uid) ?? 0);
  }

  private async askUnready(pod: WebPod): Promise<void> {
    const { clock } = this.context;
    const started = clock.now();
    if (this.isSilent(pod)) return;
    // An exec fails quickly between two init containers, so only a timeout makes the loop skip the pod for a while.
    await this.onVolume(pod, readState, UNREADY_POD_SECONDS).catch(() => {
      if (clock.now() - started < UNREADY_POD_SECONDS * 1000) return;
      this.silentUntil.set(pod.uid, clock.now() + SILENT_POD_SECONDS * 1000);
    });
  }

  private async perform(step: ReleaseStep, { live }: StoredObservation): Promise<void> {
    const { statefulSet, terminal, up } = this.context;
    const id = step.verb === "write" || step.verb === "follow" ? step.live.to : step.id;
    const release = up?.releases.find((one) => one.id === id);
    if (step.verb === "write") {
      if (release?.folder && live?.to !== id) checkUnchanged(release.folder);
      return writeLive(statefulSet, step.live, live);
    }

    const act = async (pod: ObservedPod, volume: Volume): Promise<Partial<Notes>> => {
      if (step.verb === "follow") {
        const { state, displaced } = await volume.follow(step.live.settings, targetOf(step.live));
        if (displaced) terminal.log(displaced);
        return { volume: state };
      }
      if (step.verb === "test") return { volume: await volume.test(step.rules), tested: step.rules };
      if (step.verb === "check") {
        const { state, damaged } = await volume.check();
        return { volume: state, damaged: { ...pod.damaged, [id]: damaged } };
      }
      const staging =
        step.verb === "send" && release
          ? volume.send(release, terminal.log, pod.volume?.rules)
          : volume.fetch(id, step.rules);
      const { state, damaged, displaced } = await staging;
      if (displaced) terminal.log(displaced);
      const repaired = pod.volume?.current === id ? difference(pod.damaged[id], damaged) : [];
      if (repaired.length > 0) {
        terminal.log(`Repaired ${count(repaired.length, "file")} on ${pod.name}: ${showSome(repaired)}.`);
      }
      const staged = { ...pod.staged, [id]: state.staged };
      return { volume: state, staged, damaged: { ...pod.damaged, [id]: damaged } };
    };
    const actions = step.pods.map(async (pod) =>
      step.verb === "grow" ? up && statefulSet.growClaim(pod, up.storage) : this.onVolume(pod, (on) => act(pod, on)),
    );
    await Promise.all(actions);
  }

  /** Runs a command on a pod's volume and notes the result. A failure is ignored if the container has exited. */
  private async onVolume(pod: WebPod, act: VolumeCommand, seconds?: number): Promise<void> {
    const { statefulSet } = this.context;
    if (!pod.container) return;
    try {
      const news = await act(new Volume(statefulSet.kubernetes, pod.container, seconds));
      this.notes.set(pod.uid, { ...NO_NOTES, ...this.notes.get(pod.uid), ...news });
    } catch (failure) {
      if (isFinal(failure)) throw failure;
      const now = (await statefulSet.pods()).find(({ uid }) => uid === pod.uid);
      if (now?.container?.name !== pod.container.name) return;
      throw new Error(`${pod.name}: ${messageOf(failure).trim().split("\n").at(-1)}`);
    }
  }
}

/** Tells whether a step needs the Lease. Bringing a pod up to a finished release cannot disturb another run. */
function needsLease(step: ReleaseStep, { live }: ReleaseObservation): boolean {
  if (step.verb === "write") return true;
  return live?.step !== "done" || live.to !== (step.verb === "follow" ? step.live.to : step.id);
}

const UNDONE = {
  grow: "the volume has not grown",
  fetch: "the release has not arrived from a peer",
  send: "the release has not arrived",
  test: "nginx has not tested the rules",
  check: "the files have not been checked",
} as const;

const describeStep = (live: Live): string => `the step "${live.step}" (${markOf(live)})`;

function reasonFor(step: ReleaseStep): string {
  if (step.verb === "write") return `could not update the ConfigMap ${LIVE} to ${describeStep(step.live)}`;
  const names = step.pods.map(({ name }) => name).join(", ");
  if (step.verb === "follow") return `${names} did not confirm ${describeStep(step.live)}`;
  return `${UNDONE[step.verb]} on ${names}`;
}
