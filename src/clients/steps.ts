// The reconcile loop of the procedures that change live resources: observe, take the next step, and repeat.
// Each step follows from the observed state alone, so an interrupted procedure resumes when it is run again.
import { setTimeout as sleep } from "node:timers/promises";
import { CONFLICT, ifFound, ignoring, NOT_FOUND, TOO_MANY_REQUESTS } from "./errors";
import { type Body, type KubernetesApi, lastWarningEvent } from "./kubernetes/api";
import type { Kind, Named } from "./kubernetes/kinds";
import type { Clock, Terminal } from "./process";

interface Target {
  readonly kind: Kind<unknown>;
  readonly namespace?: string;
  readonly name: string;
}

export type Action =
  | (Target & { readonly verb: "create" | "patch"; readonly body: Body })
  | (Target & { readonly verb: "delete"; readonly uid: string })
  | { readonly verb: "evict"; readonly namespace: string; readonly name: string }
  /** Calls `run`, which `id` identifies. It is called once per step, or on every poll if `isRepeatable` is true. */
  | { readonly verb: "run"; readonly id: string; readonly isRepeatable: boolean; run(): Promise<unknown> };

export interface ProcedureStep {
  /** The condition that the step is waiting on. Progress notes and the timeout error show this text. */
  readonly reason: string;
  /** The object whose last Warning event is appended to `reason`. */
  readonly about?: Named;
  readonly actions?: readonly Action[];
  /** A progress counter. Each new value restarts the step's timeout. If it is unset, each new set of actions does. */
  readonly progress?: number;
}

export interface StepContext {
  readonly kubernetes: KubernetesApi;
  readonly clock: Clock;
  readonly terminal: Pick<Terminal, "log">;
}

const SECONDS_BETWEEN_NOTES = 20;

export function create(kind: Kind<unknown>, name: string, body: Body, namespace?: string): ProcedureStep {
  const reason = `the ${kind.name} ${name} does not exist yet`;
  return { reason, actions: [{ verb: "create", kind, namespace, name, body }] };
}

export function patch(kind: Kind<unknown>, { metadata: { namespace, name } }: Named, body: Body): ProcedureStep {
  const reason = `could not update the ${kind.name} ${name}`;
  return { reason, actions: [{ verb: "patch", kind, namespace, name, body }] };
}

/** Returns the step that deletes an object, or undefined once it is gone. A newer object of the same name is kept. */
export function remove(kind: Kind<unknown>, object: Named | undefined): ProcedureStep | undefined {
  if (!object) return undefined;
  const { namespace, name, uid, deletionTimestamp } = object.metadata;
  const actions: Action[] = deletionTimestamp ? [] : [{ verb: "delete", kind, namespace, name, uid }];
  return { reason: `${name} is still being deleted`, actions };
}

/** Takes steps until `nextStep` returns undefined. Throws if one step lasts longer than `seconds`. */
export async function runSteps(
  context: StepContext,
  seconds: number,
  nextStep: () => Promise<ProcedureStep | undefined>,
): Promise<void> {
  const { kubernetes, clock, terminal } = context;
  const explain = async ({ reason, about }: ProcedureStep): Promise<string> =>
    reason + (await lastWarningEvent(kubernetes, about));
  const taken = new Set<string>();
  let [started, lastNote, polls] = [clock.now(), clock.now(), 0];

  for (let step = await nextStep(); step; step = await nextStep()) {
    const { actions = [], progress } = step;
    const key = JSON.stringify(progress ?? actions, (name, value: unknown) => (name === "schema" ? undefined : value));
    const isNew = !taken.has(key);
    taken.add(key);
    if (isNew) [started, polls] = [clock.now(), 0];
    if (clock.now() - started > seconds * 1000) throw new Error(`Gave up after ${seconds} s: ${await explain(step)}.`);

    const due = actions.filter((action) => isNew || action.verb !== "run" || action.isRepeatable);
    for (const action of due) await perform(kubernetes, action);
    if (isNew && actions.length > 0) continue;
    if (clock.now() - Math.max(started, lastNote) > SECONDS_BETWEEN_NOTES * 1000) {
      terminal.log(`  Still waiting: ${await explain(step)}.`);
      lastNote = clock.now();
    }
    await clock.sleep(Math.min(++polls * 250, 3000));
  }
}

/** Performs an action, and ignores errors that the next poll resolves, such as a 409 or a blocked eviction. */
function perform(kubernetes: KubernetesApi, action: Action): Promise<unknown> {
  if (action.verb === "run") return action.run();
  if (action.verb === "evict") {
    return ignoring([NOT_FOUND, TOO_MANY_REQUESTS], kubernetes.evict(action.namespace, action.name));
  }
  const objects = kubernetes.objects(action.kind, action.namespace);
  if (action.verb === "delete") return ignoring([NOT_FOUND, CONFLICT], objects.delete(action.name, action.uid));
  if (action.verb === "patch") return ifFound(objects.patch(action.name, action.body));
  return ignoring([CONFLICT], objects.create(action.name, action.body));
}

/** Calls `action` every `milliseconds` until the promise `end` has settled. */
export async function repeatUntil(
  end: Promise<unknown>,
  milliseconds: number,
  action: () => Promise<unknown>,
): Promise<void> {
  // The timer is unref'd, so that the process can exit if `end` never settles.
  while (!(await Promise.race([end.then(() => true), sleep(milliseconds, false, { ref: false })]))) await action();
}
