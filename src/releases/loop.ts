// Observes the pods and the record, takes the next step, and repeats.
import type { Clock } from "../clients/clock";
import { ApiError } from "../clients/errors";
import { Lease } from "../clients/kubernetes/lease";
import type { StatefulSetClient, WebPod } from "../clients/kubernetes/stateful-set";
import type { Terminal } from "../clients/terminal";
import { messageOf } from "../common/values";
import { checkUnchanged, FolderHasChanged } from "./folder";
import { markOf, readLive, targetOf, writeLive, type StoredLive } from "./live";
import type { Seen, SeenPod, Step } from "./next-step";
import type { Release } from "./release";
import { Volume, type VolumeState } from "./volume";

export interface LoopContext {
  readonly statefulSet: StatefulSetClient;
  readonly clock: Clock;
  readonly terminal: Pick<Terminal, "log" | "warn">;
  /** How long any one step may take. */
  readonly seconds: number;
  /** Undefined in a rollback, which sends nothing and grows no claim. */
  readonly up?: { readonly release: Release; readonly storage: string };
}

type Observed = Seen & { readonly live?: StoredLive };

const MOST_FAILURES = 3;

export class ReleaseLoop {
  /** Both by the pod's uid. Each command tells the volume's new state, so a ready pod is asked only once. */
  private readonly volumes = new Map<string, VolumeState>();
  private readonly staged = new Map<string, SeenPod["staged"]>();

  constructor(private readonly context: LoopContext) {}

  /** Until `nextStep` has none. Gives what it observed last. */
  async run(nextStep: (seen: Seen) => Step | undefined): Promise<Seen> {
    const { statefulSet, clock, terminal, seconds, up } = this.context;
    const lease = new Lease(statefulSet, clock, up ? "a release" : "a rollback");
    let [lastReason, started] = ["", clock.now()];
    try {
      for (;;) {
        const seen = await this.retrying(() => this.observe());
        const step = nextStep(seen);
        if (!step) return seen;
        if (needsLease(step, seen) && !lease.isHeld) {
          const hasWaited = await lease.acquire(seconds, terminal);
          if (hasWaited) this.volumes.clear();
          continue;
        }

        const reason = reasonFor(step);
        if (reason === lastReason) await clock.sleep(1000);
        else [lastReason, started] = [reason, clock.now()];
        if (clock.now() - started > seconds * 1000) throw new Error(`gave up after ${seconds} s: ${reason}`);
        await lease.check();
        await this.retrying(() => this.perform(step, seen));
      }
    } finally {
      await lease.release();
    }
  }

  /** For a command in a pod. The clients try an API call again by themselves. */
  private async retrying<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (failure) {
        const isFinal = failure instanceof ApiError || failure instanceof FolderHasChanged;
        if (isFinal || failures >= MOST_FAILURES) throw failure;
        // Once is usual, for a container that ends under the command.
        if (failures > 1) this.context.terminal.warn(`${messageOf(failure)}. Trying again.`);
        await this.context.clock.sleep(failures * 2000);
      }
    }
  }

  private async observe(): Promise<Observed> {
    const { statefulSet, up } = this.context;
    const [live, pods, small = []] = await Promise.all([
      readLive(statefulSet),
      statefulSet.pods(),
      up && statefulSet.ordinalsWithLessThan(up.storage),
    ]);
    const seen = pods.map(async (pod): Promise<SeenPod> => {
      const isKnown = pod.isReady && this.volumes.get(pod.uid)?.isWaiting === false;
      // A pod that is not ready may be between two containers, or on a node that is down.
      const asking = isKnown ? undefined : this.onVolume(pod, (volume) => volume.state());
      await (pod.isReady ? asking : asking?.catch(() => undefined));
      const [volume, staged = {}] = [this.volumes.get(pod.uid), this.staged.get(pod.uid)];
      return { ...pod, volume, staged, isTooSmall: small.includes(pod.ordinal) };
    });
    return { live, pods: await Promise.all(seen) };
  }

  private async perform(step: Step, { live }: Observed): Promise<void> {
    const { statefulSet, terminal, up } = this.context;
    if (step.verb === "write") {
      if (up?.release.id === step.live.to && live?.to !== step.live.to) checkUnchanged(up.release.folder);
      return writeLive(statefulSet, step.live, live);
    }
    await Promise.all(
      step.pods.map(async (pod) => {
        if (step.verb === "follow") {
          return this.onVolume(pod, (volume) => volume.follow(step.live.settings, targetOf(step.live), terminal.log));
        }
        if (step.verb === "grow") return up && statefulSet.growClaim(pod, up.storage);
        const state = await this.onVolume(pod, (volume) =>
          step.verb === "send" && up ? volume.send(up.release, terminal.log) : volume.fetch(step.id),
        );
        if (state) this.staged.set(pod.uid, { ...pod.staged, [step.id]: state.isStaged });
      }),
    );
  }

  /** Undefined if the container has ended meanwhile, which the next observation shows. */
  private async onVolume(pod: WebPod, act: (volume: Volume) => Promise<VolumeState>): Promise<VolumeState | undefined> {
    const { statefulSet } = this.context;
    if (!pod.container) return undefined;
    try {
      const state = await act(new Volume(statefulSet.kubernetes, pod.container));
      this.volumes.set(pod.uid, state);
      return state;
    } catch (failure) {
      if (failure instanceof FolderHasChanged) throw failure;
      const now = (await statefulSet.pods()).find(({ uid }) => uid === pod.uid);
      if (now?.container?.name !== pod.container.name) return undefined;
      throw new Error(`${pod.name}: ${messageOf(failure).trim().split("\n").at(-1)}`);
    }
  }
}

/** A pod that only catches up with a finished release changes nothing that another run relies on. */
function needsLease(step: Step, { live }: Seen): boolean {
  if (step.verb === "write") return true;
  return live?.step !== "done" || live.to !== (step.verb === "follow" ? step.live.to : step.id);
}

function reasonFor(step: Step): string {
  if (step.verb === "write") return `the record does not take the step ${step.live.step} (${markOf(step.live)})`;
  const names = step.pods.map(({ name }) => name).join(", ");
  if (step.verb === "follow") return `the step ${step.live.step} (${markOf(step.live)}) is not taken on ${names}`;
  return step.verb === "grow" ? `the volume of ${names} has not grown` : `the ${step.verb} is not done for ${names}`;
}
