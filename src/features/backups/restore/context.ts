// The settings and clients that a restore uses, and the loop that observes the cluster and takes the next step.
import { ifFound } from "../../../clients/errors";
import {
  type ItemOf,
  type Named,
  NETWORK_POLICY,
  PERSISTENT_VOLUME,
  POD,
  SNAPSHOT,
  SNAPSHOT_CONTENT,
  type STATEFUL_SET,
  STORAGE_CLASS,
  VOLUME_CLAIM,
} from "../../../clients/kubernetes/kinds";
import { Lease } from "../../../clients/kubernetes/lease";
import type { StatefulSetClient, WebPod } from "../../../clients/kubernetes/stateful-set";
import { type ProcedureStep, runSteps } from "../../../clients/steps";
import { seconds } from "../../../common/quantities";
import { asDeployed, type DeployedStack, settingsFor, type Stack } from "../../../stack/open";
import { fileSystemOf } from "../volumes";
import { Journal } from "./journal";

/** What a restore needs to know about the site's content, which another feature publishes to the volumes. */
export interface SiteContent {
  /** The names of the built-in init containers and volumes, without those that web.podTemplate or `extend` adds. */
  readonly containers: readonly string[];
  readonly volumes: readonly string[];
  /** The port on which a pod serves the current release (the site's files) to a pod that is starting. */
  readonly peerPort: number;
  /** Returns a value that changes whenever publishing or rolling back the site's files makes progress. */
  readReleaseMark(statefulSet: StatefulSetClient): Promise<string>;
  /** Tells whether a new pod with this container command could get the site's files, from `pods` if it needs to. */
  isReleaseAvailable(command: readonly string[], pods: readonly WebPod[]): boolean;
}

export interface RestoreContext extends DeployedStack {
  readonly site: SiteContent;
  readonly journal: Journal;
  readonly lease: Lease;
  /** The StatefulSet's spec at the time when the user confirmed the plan. */
  statefulSetSpec: ItemOf<typeof STATEFUL_SET>["spec"];
  /** The size request and the Service name (for annotations) that Pulumi expects on each claim, even a restored one. */
  readonly storage: string;
  readonly serviceName: string;
  readonly storageClass: { readonly name: string; readonly reclaimPolicy: string; readonly fileSystem: string };
  readonly secondsPerStep: number;
}

export async function openRestore(anyStack: Stack, site: SiteContent): Promise<RestoreContext> {
  const stack = asDeployed(anyStack);
  const { storage, storageClass: name, serviceName } = stack.deployed.web?.settings ?? {};
  const statefulSetSpec = (await stack.statefulSet.read())?.spec;
  if (!statefulSetSpec || !storage || !name || !serviceName) {
    throw new Error("The site's StatefulSet does not exist. Run `pulumi refresh` and `pulumi up` to recreate it.");
  }
  const storageClass = await ifFound(stack.kubernetes.objects(STORAGE_CLASS).read(name));
  if (!storageClass) throw new Error(`The cluster has no storage class ${name}.`);
  return {
    ...stack,
    site,
    journal: new Journal(stack.statefulSet),
    lease: new Lease(stack.statefulSet, stack.clock, "a restore"),
    statefulSetSpec,
    storage,
    serviceName,
    storageClass: { name, reclaimPolicy: storageClass.reclaimPolicy, fileSystem: fileSystemOf(storageClass) },
    secondsPerStep: seconds(settingsFor(stack, "web.timeout").web.timeout),
  };
}

export interface RestoreObservation {
  readonly pods: readonly ItemOf<typeof POD>[];
  readonly claims: readonly ItemOf<typeof VOLUME_CLAIM>[];
  readonly persistentVolumes: readonly ItemOf<typeof PERSISTENT_VOLUME>[];
  readonly snapshots: readonly ItemOf<typeof SNAPSHOT>[];
  readonly contents: readonly ItemOf<typeof SNAPSHOT_CONTENT>[];
  readonly networkPolicies: readonly Named[];
  /** A value that changes whenever publishing or rolling back the site's files makes progress. */
  readonly releaseMark: string;
}

/** The next change to make or condition to wait for. It is undefined once that phase of the restore is complete. */
export type NextStep = ProcedureStep | undefined;

export const named = <Item extends Named>(items: readonly Item[], name: string | undefined): Item | undefined =>
  items.find(({ metadata }) => metadata.name === name);

export async function observe({ kubernetes, statefulSet, site }: RestoreContext): Promise<RestoreObservation> {
  const { namespace } = statefulSet;
  const [releaseMark, pods, persistentVolumes, networkPolicies, snapshots = [], contents = []] = await Promise.all([
    site.readReleaseMark(statefulSet),
    kubernetes.objects(POD, namespace).list(),
    kubernetes.objects(PERSISTENT_VOLUME).list(),
    kubernetes.objects(NETWORK_POLICY, namespace).list(),
    ifFound(kubernetes.objects(SNAPSHOT, namespace).list()),
    ifFound(kubernetes.objects(SNAPSHOT_CONTENT).list()),
  ]);
  // The claims are listed last, so that a claim which a pod or a volume refers to is missing only if it was deleted.
  const claims = await kubernetes.objects(VOLUME_CLAIM, namespace).list();
  return { pods, claims, persistentVolumes, snapshots, contents, networkPolicies, releaseMark };
}

/** Observes the cluster and runs `nextStep`'s step until none is left. Throws if another run takes over the Lease. */
export async function advance(
  context: RestoreContext,
  nextStep: (seen: RestoreObservation) => NextStep,
): Promise<RestoreObservation> {
  let seen!: RestoreObservation;
  await runSteps(context, context.secondsPerStep, async () => {
    seen = await observe(context);
    await context.lease.check();
    return nextStep(seen);
  });
  return seen;
}
