// Adds a claim template to a running StatefulSet, or removes one, and keeps its pods and claims.
//
// Claim templates are immutable, so Pulumi would replace the StatefulSet. That deletes its pods, and also its claims if
// keepVolumes is false, and fails if it is protected. So Pulumi ignores the templates, and this file does three things:
//   1. It deletes the StatefulSet object alone, which orphans its pods and claims.
//   2. It applies the new manifest under Pulumi's field manager. The new StatefulSet adopts the pods and the claims.
//   3. It restarts the pods that lack a new volume, which the StatefulSet controller cannot do by itself.
// Each step follows from what the cluster has, so the next `pulumi up` finishes a run that was killed.
import * as pulumi from "@pulumi/pulumi";
import { cloneDeep, difference, get, has, isEqual, isMatch, omit, partition, pick, range } from "lodash";
import { z } from "zod";
import { clients } from "../clients";
import { CONFLICT, ignoring, NOT_FOUND } from "../clients/errors";
import type { Objects } from "../clients/kubernetes/api";
import { hasCondition, type ItemOf, POD, SERVICE, STATEFUL_SET } from "../clients/kubernetes/kinds";
import { claimsOf, type Connection, StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import type { StateResource } from "../clients/pulumi/state";
import { type ProcedureStep, remove, runSteps, type StepContext } from "../clients/steps";
import { error, type Finding } from "../common/findings";
import { seconds } from "../common/quantities";
import { isSet, messageOf } from "../common/values";
import type { ExistingClaims, PendingUpdate, PodPatch } from "../core/args";
import { CLAIM, podName, selectorOf } from "../core/names";
import { awaitOutput } from "../core/sdk-internals";
import type { Web } from "../core/web";
import type { WebConfig } from "./config/schema";
import type { PlanContext } from "./feature";
import { howToStopLastPod, lacksVolume, mayStopLastPod } from "./guards/rollout";
import { areEquivalent } from "./state/provider-outputs";
import { STATEFUL_SET_ID, textAt } from "./state/resources";

const KEY = "web.volumes";
/** This annotation on the headless Service lists the names in web.volumes. A stale list reveals a --target run. */
const VOLUMES_ANNOTATION = "doks-nginx/volumes";

const claimTemplates = z.array(
  z.looseObject({ metadata: z.looseObject({ name: z.string() }), spec: z.looseObject({}) }),
);
const statefulSetManifest = z.looseObject({
  metadata: z.looseObject({}),
  spec: z.looseObject({ volumeClaimTemplates: claimTemplates }),
});
type LiveStatefulSet = ItemOf<typeof STATEFUL_SET>;
type Pod = ItemOf<typeof POD>;
type ClaimTemplate = z.output<typeof claimTemplates>[number];

const namesOf = (templates: readonly { metadata: { name: string } }[]): string[] =>
  templates.map(({ metadata }) => metadata.name).sort();
const listOf = (web: WebConfig): string | undefined => Object.keys(web.volumes).sort().join() || undefined;

export function volumesPatch(web: WebConfig): PodPatch {
  const list = listOf(web);
  return list ? { service: { annotations: { [VOLUMES_ANNOTATION]: list } } } : {};
}

export function existingClaims(
  { config: { web }, deployed, surviving }: PlanContext,
  connection: Connection,
): ExistingClaims {
  const { serviceName = web.serviceName, storage } = surviving.web?.settings ?? {};
  const isRebuilt = (deployed.web !== undefined && !surviving.web) || serviceName !== web.serviceName;
  const statefulSet = isRebuilt ? undefined : deployed.resources.find(STATEFUL_SET_ID);
  return {
    getNewTemplates: isRebuilt,
    idleSize: web.replicas === 0 ? storage : undefined,
    beforeUpdate: statefulSet && ((update) => applyClaimTemplates(web, statefulSet, connection, update)),
  };
}

/** Recreates the StatefulSet, keeping its pods, if its set of claim templates changes. A preview only checks them. */
async function applyClaimTemplates(
  web: WebConfig,
  { inputs, outputs }: StateResource,
  connection: Connection,
  { manifest, service, dependencies }: PendingUpdate,
): Promise<void> {
  const wanted = claimTemplates.parse(get(manifest, "spec.volumeClaimTemplates"));
  // The StatefulSet's outputs in the state hold the claim templates that Pulumi last saw in the cluster.
  const recorded = claimTemplates.parse(get({ ...inputs, ...outputs }, "spec.volumeClaimTemplates"));
  warnOrThrow(checkOtherDifferences(web, wanted, recorded));

  const statefulSet = await connection;
  if (!statefulSet) return;
  const isEdited = !isEqual(namesOf(wanted), namesOf(recorded));
  const fieldManager = textAt(outputs, "__fieldManager") ?? "pulumi-kubernetes";
  const objects = statefulSet.kubernetes.objects(STATEFUL_SET, web.namespace);
  // A failed read is ignored unless the set of claim templates has changed. Pulumi reports an unreachable cluster.
  const isDue = await statefulSet
    .read()
    .then(async (live) => {
      if (live) await dropEarlierManagers(objects, live, fieldManager);
      return needsNewObject(statefulSet, live, namesOf(wanted), isEdited);
    })
    .catch((failure: unknown) => (isEdited ? unfinished(failure) : false));
  if (!isDue) return;

  // If a dependency has failed, Pulumi reports that and leaves the StatefulSet alone.
  const serviceName = await awaitOutput(service.metadata.name);
  await awaitOutput(pulumi.all(dependencies.map(({ urn }) => urn)));
  const body = statefulSetManifest.safeParse(await awaitOutput(pulumi.output(manifest))).data;
  if (!serviceName || !body) return;
  // The provider sometimes returns the Service's outputs from before its update, so read the live Service instead.
  const { metadata } = await statefulSet.kubernetes.objects(SERVICE, web.namespace).read(serviceName).catch(unfinished);
  if (metadata.annotations[VOLUMES_ANNOTATION] !== listOf(web)) {
    const text =
      "this run leaves out some resources, and a change of the volumes needs them all. Run `pulumi up` without --target or --exclude.";
    throw refusal(error("partial-run", KEY, text));
  }

  // The dry run uses an unused name. Under the real name, it would be an update of the immutable claim templates.
  await objects.apply("doks-nginx-dry-run", body, { fieldManager, dryRun: "All" }).catch((failure: unknown) => {
    const text = `the new StatefulSet did not pass a dry run, so the running pods are left as they are. ${messageOf(failure)}`;
    throw refusal(error("addition-refused", KEY, text));
  });

  void pulumi.log.info(
    `Replacing the StatefulSet ${web.name} to change its claim templates. Its pods and claims stay.`,
  );
  await runSteps(contextOf(statefulSet), seconds(web.timeout), async () => {
    const live = await statefulSet.read();
    if (live && !live.metadata.deletionTimestamp && isEqual(namesOf(live.spec.volumeClaimTemplates), namesOf(wanted))) {
      return undefined;
    }
    if (live?.metadata.deletionTimestamp) {
      return { reason: "the old StatefulSet has not released its pods and claims yet" };
    }
    const run = live
      ? () => ignoring([NOT_FOUND, CONFLICT], objects.delete(web.name, live.metadata.uid, "Orphan"))
      : () => objects.apply(web.name, body, { fieldManager });
    const reason = live ? "the old StatefulSet is still there" : "the new StatefulSet is not there";
    return { reason, actions: [{ verb: "run", id: reason, isRepeatable: true, run }] };
  }).catch(unfinished);
}

/**
 * Removes Pulumi's former field managers from the StatefulSet's managedFields. If a refresh finds no StatefulSet,
 * Pulumi creates it under a new field manager, and may adopt the one that applyClaimTemplates has applied. The former
 * manager would then keep every field that the user removes later, such as a sidecar.
 */
async function dropEarlierManagers(
  objects: Objects<unknown>,
  { metadata }: LiveStatefulSet,
  current: string,
): Promise<void> {
  const { name, managedFields = [] } = metadata;
  // A user's StatefulSetPatch also has a "pulumi-kubernetes" manager, but it does not own spec.serviceName, and stays.
  const [earlier, others] = partition(
    managedFields,
    ({ manager = "", fieldsV1 }) =>
      manager !== current && manager.startsWith("pulumi-kubernetes") && has(fieldsV1, "f:spec.f:serviceName"),
  );
  if (earlier.length === 0 || !others.some(({ manager }) => manager === current)) return;
  await objects.patch(name, { metadata: { managedFields: others } });
}

async function needsNewObject(
  statefulSet: StatefulSetClient,
  live: LiveStatefulSet | undefined,
  wanted: readonly string[],
  isEdited: boolean,
): Promise<boolean> {
  if (live) {
    return live.metadata.finalizers.includes("orphan") || !isEqual(namesOf(live.spec.volumeClaimTemplates), wanted);
  }
  // Pods with no StatefulSet mean that a run was killed between deleting the old StatefulSet and applying the new one.
  return isEdited || (await statefulSet.pods()).length > 0;
}

/** Refuses an edited claim template, or a new one that web.volumes lacks. Sizes may differ, because claims grow. */
function* checkOtherDifferences(web: WebConfig, wanted: ClaimTemplate[], recorded: ClaimTemplate[]): Iterable<Finding> {
  const comparable = ({ metadata, spec }: ClaimTemplate): unknown => ({
    ...pick(metadata, "labels", "annotations"),
    volumeMode: "Filesystem",
    ...omit(cloneDeep(spec), "resources.requests.storage"),
  });
  for (const template of wanted) {
    const { name } = template.metadata;
    const old = recorded.find(({ metadata }) => metadata.name === name);
    if (old && !areEquivalent(comparable(old), comparable(template))) {
      const text = `the claim template ${name} differs from the deployed one, and Kubernetes cannot change a claim that exists. Undo that change, or add a volume under a new name.`;
      yield error("volumes-cannot-move", KEY, text);
    } else if (!old && name !== CLAIM && !Object.hasOwn(web.volumes, name)) {
      const text = `the code adds the claim template ${name}, whose claims nothing would grow or guard. Add it to this key instead.`;
      yield error("addition-refused", KEY, text);
    }
  }
}

/**
 * Deletes the pods that lack a newly added volume, one at a time from ordinal 0 up, so that they are recreated with it.
 * The StatefulSet controller tries to add the volume to the running pod, which the API server forbids, and gets stuck.
 */
export async function restartPodsThatLackVolumes(
  web: WebConfig,
  connection: Connection,
  { rolloutStart, rollout }: Web,
): Promise<void> {
  const statefulSet = isSet(web.volumes) && (await connection);
  // Pulumi itself reports why a rollout cannot start.
  if (!statefulSet || !(await rolloutStart.then(Boolean, () => false))) return;
  let hasPulumiFailed = false;
  void rollout.then((succeeded) => (hasPulumiFailed = !succeeded));

  await runSteps(contextOf(statefulSet), seconds(web.timeout), async () => {
    const [live, pods] = await Promise.all([
      statefulSet.read(),
      statefulSet.kubernetes.objects(POD, web.namespace).list(selectorOf(web)),
    ]);
    return hasPulumiFailed ? undefined : nextRestart(web, live, pods);
  }).catch(unfinished);
}

function nextRestart(
  web: WebConfig,
  live: LiveStatefulSet | undefined,
  all: readonly Pod[],
): ProcedureStep | undefined {
  const volumes = Object.keys(web.volumes);
  const pods = range(web.replicas).map((ordinal) =>
    all.find(({ metadata }) => metadata.name === podName(web, ordinal)),
  );
  const ordinal = pods.findIndex((pod, ordinal) => pod && lacksVolume(web, ordinal, claimsOf(pod)));
  if (ordinal < 0) return undefined;
  if (!live || difference(volumes, namesOf(live.spec.volumeClaimTemplates)).length > 0) {
    return { reason: "the StatefulSet does not have the new claim templates yet" };
  }

  const isServing = (pod?: Pod): boolean =>
    pod !== undefined && !pod.metadata.deletionTimestamp && hasCondition(pod, "Ready");
  const waitingFor = pods.slice(0, ordinal).findIndex((pod) => !isServing(pod));
  if (waitingFor >= 0) {
    const pod = pods[waitingFor];
    // While it is stuck on a pod that lacks a volume, the controller replaces no unready, outdated pod. Do that here.
    const isOutdated = pod && !isMatch(pod.metadata.annotations, live.spec.template.metadata.annotations);
    return (
      (isOutdated && remove(POD, pod)) || {
        reason: `${podName(web, waitingFor)} is not ready`,
        about: pod,
        progress: ordinal,
      }
    );
  }
  const [pod, name] = [pods[ordinal], podName(web, ordinal)];
  const others = all.filter((other) => other !== pod);
  if (isServing(pod) && web.replicas > 1 && others.length > 0 && !others.some(isServing) && !mayStopLastPod(name)) {
    return {
      reason: `${name} is the only pod that serves, so it does not restart until another is ready. ${howToStopLastPod(name)}`,
    };
  }
  return remove(POD, pod);
}

const contextOf = ({ kubernetes }: StatefulSetClient): StepContext => ({
  kubernetes,
  clock: clients().clock,
  terminal: { log: (line) => void pulumi.log.info(line.trim()) },
});

function unfinished(failure: unknown): never {
  const text = `the change of the volumes is unfinished. ${messageOf(failure)} No claim is lost, and the next \`pulumi up\` goes on.`;
  throw refusal(error("rollout-unfinished", KEY, text));
}
