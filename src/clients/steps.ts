// The loop of every procedure that changes running things: observe, take the next step, and repeat.
// A step follows from what is observed alone, so a procedure that is cut short goes on when it is run again.
import type { Clock } from "./clock";
import type { DigitalOceanApi } from "./digitalocean/api";
import { CONFLICT, ifFound, ignoring, NOT_FOUND, TOO_MANY_REQUESTS } from "./errors";
import type { Body, KubernetesApi } from "./kubernetes/api";
import { lastWarningEvent } from "./kubernetes/events";
import type { Kind, Named } from "./kubernetes/kinds";
import type { Terminal } from "./terminal";

interface Target {
  readonly kind: Kind<unknown>;
  readonly namespace?: string;
  readonly name: string;
}

export type Action =
  | (Target & { readonly verb: "create" | "patch"; readonly body: Body })
  | (Target & { readonly verb: "delete"; readonly uid: string })
  | { readonly verb: "evict"; readonly namespace: string; readonly name: string }
  | { readonly verb: "call"; readonly method: string; readonly path: string; readonly body?: object };

export interface Step {
  /** What is still missing. A long wait shows this, and so does the error when the time is up. */
  readonly reason: string;
  /** The object whose last Warning event says why. */
  readonly about?: Named;
  readonly actions?: readonly Action[];
  /** Each new value starts the time limit anew. By default, new actions do. */
  readonly progress?: number;
}

export interface StepContext {
  readonly kubernetes: KubernetesApi;
  readonly cloud: DigitalOceanApi;
  readonly clock: Clock;
  readonly terminal: Terminal;
}

const SECONDS_BETWEEN_NOTES = 20;

export function create(kind: Kind<unknown>, name: string, body: Body, namespace?: string): Step {
  return {
    reason: `the ${kind.name} ${name} is not there`,
    actions: [{ verb: "create", kind, namespace, name, body }],
  };
}

export function patch(kind: Kind<unknown>, { metadata: { namespace, name } }: Named, body: Body): Step {
  const reason = `the ${kind.name} ${name} does not take a change`;
  return { reason, actions: [{ verb: "patch", kind, namespace, name, body }] };
}

/** Undefined once the object is gone. A newer one of the same name is spared. */
export function remove(kind: Kind<unknown>, object: Named | undefined): Step | undefined {
  if (!object) return undefined;
  const { namespace, name, uid, deletionTimestamp } = object.metadata;
  const actions: Action[] = deletionTimestamp ? [] : [{ verb: "delete", kind, namespace, name, uid }];
  return { reason: `${name} is still being deleted`, actions };
}

/** Until `nextStep` has none. Each step may take `seconds`. */
export async function runSteps(
  context: StepContext,
  seconds: number,
  nextStep: () => Promise<Step | undefined>,
): Promise<void> {
  const { kubernetes, clock, terminal } = context;
  const explain = async ({ reason, about }: Step): Promise<string> =>
    reason + (await lastWarningEvent(kubernetes, about));
  const taken = new Set<string>();
  let [started, lastNote, polls] = [clock.now(), clock.now(), 0];

  for (let step = await nextStep(); step; step = await nextStep()) {
    const { actions = [], progress } = step;
    const key = JSON.stringify(progress ?? actions, (field, value: unknown) =>
      field === "schema" ? undefined : value,
    );
    const isNew = !taken.has(key);
    taken.add(key);
    if (isNew) [started, polls] = [clock.now(), 0];
    if (clock.now() - started > seconds * 1000) throw new Error(`Gave up after ${seconds} s: ${await explain(step)}.`);

    // DigitalOcean may be slow to show a change, and a second call could make a second pool.
    for (const action of actions.filter(({ verb }) => isNew || verb !== "call")) await perform(context, action);
    if (isNew && actions.length > 0) continue;
    if (clock.now() - Math.max(started, lastNote) > SECONDS_BETWEEN_NOTES * 1000) {
      terminal.log(`  Still waiting: ${await explain(step)}.`);
      lastNote = clock.now();
    }
    await clock.sleep(Math.min(++polls * 250, 3000));
  }
}

/** These refusals mean that the object has changed since it was observed, which the next observation shows. */
function perform({ kubernetes, cloud }: StepContext, action: Action): Promise<unknown> {
  if (action.verb === "call") {
    return ignoring(action.method === "DELETE" ? [NOT_FOUND] : [], cloud.call(action.method, action.path, action.body));
  }
  if (action.verb === "evict") {
    return ignoring([NOT_FOUND, TOO_MANY_REQUESTS], kubernetes.evict(action.namespace, action.name));
  }
  const objects = kubernetes.objects(action.kind, action.namespace);
  if (action.verb === "delete") return ignoring([NOT_FOUND, CONFLICT], objects.delete(action.name, action.uid));
  if (action.verb === "patch") return ifFound(objects.patch(action.name, action.body));
  return ignoring([CONFLICT], objects.create(action.name, action.body));
}
