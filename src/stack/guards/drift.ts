// Warns where deployed resources differ from the config. It reads their outputs, which `pulumi refresh` updates.
import { StatefulSet } from "@pulumi/kubernetes/apps/v1";
import { Service } from "@pulumi/kubernetes/core/v1";
import { NetworkPolicy } from "@pulumi/kubernetes/networking/v1";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1";
import type { apps, meta } from "@pulumi/kubernetes/types/output";
import * as pulumi from "@pulumi/pulumi";
import { get } from "lodash";
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import { awaitOutputs } from "../../clients/pulumi/sdk-internals";
import { warning, type Finding } from "../../common/findings";
import { isMap, isSet } from "../../common/values";
import type { Cluster } from "../../core/cluster";
import { awaitOutput } from "../../core/sdk-internals";
import { poolsOf, type ClusterConfig, type WebConfig } from "../config/schema";
import type { Plan } from "../plan";
import { isEnabled } from "../state/provider-outputs";
import { CLUSTER_ROWS, TOGGLES } from "./rows/cluster";
import { compareWanted } from "./version";

type ClusterOutputs = Record<string, unknown>;

const EDITED_BY_HAND = { Service, StatefulSet, PodDisruptionBudget, NetworkPolicy };

export function reportDrift(plan: Plan, cluster: Cluster, resources: pulumi.Resource[]): void {
  const { config } = plan;
  const { upgrades, settings } = plan.cluster;
  if (settings) {
    cluster.resource.id.apply(async () => {
      const live = await awaitOutputs(cluster.resource);
      warnOrThrow([
        ...stillOn(config.cluster, live),
        ...switchedOnByHand(config.cluster, live),
        ...otherSize(config.cluster, live),
      ]);
      const isUpgrading = upgrades && live.version === settings.version;
      if (!isUpgrading) warnOrThrow(upgradeDue(config.cluster, live));
    });
    // This check waits on the URN, because Pulumi skips an `apply` on the id when a replacement makes the id unknown.
    if (plan.surviving.cluster?.isManaged) cluster.resource.urn.apply(() => warnIfReplaced(cluster));
  }
  for (const resource of resources) {
    for (const [kind, type] of Object.entries(EDITED_BY_HAND)) {
      if (type.isInstance(resource)) resource.metadata.apply((metadata) => warnOrThrow(kubectlEdits(kind, metadata)));
    }
    if (StatefulSet.isInstance(resource)) {
      resource.spec.apply((spec) => warnOrThrow(otherStorageClass(config.web, spec)));
    }
  }
}

function* stillOn(config: ClusterConfig, live: ClusterOutputs): Iterable<Finding> {
  for (const [key, { change }] of Object.entries(CLUSTER_ROWS)) {
    if (change.does === "switch on only" && get(live, key) && !get(config, key)) {
      const text = `${change.because}, so it stays on. false applies only to a new cluster.`;
      yield warning("new-cluster-only", `cluster.${key}`, text);
    }
  }
}

function* switchedOnByHand(config: ClusterConfig, live: ClusterOutputs): Iterable<Finding> {
  const hasGpus = poolsOf(config).some(({ size }) => size.startsWith("gpu"));
  for (const [name, { value, comesWithGpus }] of TOGGLES) {
    const isOnByDefault = typeof live.version === "string" && isEnabled(value(live.version));
    const isAutomatic = isOnByDefault || (comesWithGpus && hasGpus);
    if (isEnabled(live[name]) && !isSet(get(config, name)) && !isAutomatic) {
      const fix = "Set its `enabled` to false, or to true to keep it.";
      const text = `differs from the config: it is on, and leaving the key out does not undo that. ${fix}`;
      yield warning("drift", `cluster.${name}`, text);
    }
  }
}

function* otherSize({ nodePool }: ClusterConfig, live: ClusterOutputs): Iterable<Finding> {
  const size: unknown = get(live, "nodePool.size");
  if (typeof size !== "string" || size === nodePool.size) return;
  const fix = "If a resize is under way, let it finish, or run it again. Otherwise get the newest stack file.";
  const text = `differs from the config: Pulumi has the pool as ${size}, and this run leaves that as it is. ${fix}`;
  yield warning("drift", "cluster.nodePool.size", text);
}

/** Warns of an upgrade that is still due after an import, a targeted run, or a run that could not read the state. */
function* upgradeDue(config: ClusterConfig, { version }: ClusterOutputs): Iterable<Finding> {
  if (typeof version === "string" && compareWanted(config.version, version) > 0) {
    const text = `the cluster runs ${version}. Run \`pulumi up\` again to upgrade it to ${config.version}.`;
    yield warning("upgrade-step", "cluster.version", text);
  }
}

/** Warns of a changed StorageClass. The guards refuse that edit earlier, unless the state could not be read. */
function* otherStorageClass(web: WebConfig, spec: apps.v1.StatefulSetSpec): Iterable<Finding> {
  const actual = spec.volumeClaimTemplates?.[0].spec.storageClassName ?? web.storageClass;
  if (actual !== web.storageClass) {
    const text = `the StatefulSet was made with ${actual}, and keeps it. To start over on new volumes, change web.name.`;
    yield warning("volumes-cannot-move", "web.storageClass", text);
  }
}

/** Warns in a preview that --refresh leads to a new cluster. The guards miss that, as they read the older state. */
async function warnIfReplaced({ resource }: Cluster): Promise<void> {
  if (!pulumi.runtime.isDryRun() || (await awaitOutput(resource.id))) return;
  const text =
    "this run makes a new cluster, and deletes the old one if that still runs. Read the plan before you go on.";
  warnOrThrow([warning("rebuild", "cluster", text)]);
}

/** Returns the paths in a managedFields entry, whose keys are "f:name" for a field and "k:{...}" for a list item. */
function paths(fields: unknown, at: string): string[] {
  const children = Object.entries(isMap(fields) ? fields : {}).filter(([key]) => key !== ".");
  if (children.length === 0) return [at];
  return children.flatMap(([key, inner]) =>
    paths(inner, key.startsWith("f:") ? `${at}.${key.slice(2)}` : `${at}${key.slice(2)}`),
  );
}

/** Reports fields that were added with kubectl. Pulumi shows no diff for fields that the program does not set. */
function* kubectlEdits(kind: string, { managedFields = [], name }: meta.v1.ObjectMeta): Iterable<Finding> {
  const edited = managedFields
    .filter(({ manager, subresource }) => manager?.startsWith("kubectl") && !subresource)
    .flatMap(({ fieldsV1 }) => paths(fieldsV1, ""))
    // `kubectl rollout restart` leaves a harmless annotation.
    .filter((path) => path.startsWith(".spec.") && !path.startsWith(".spec.template.metadata.annotations"));
  if (edited.length === 0) return;
  const text = `differs from the config, in fields that were set with kubectl and that no \`up\` undoes: ${edited.join(", ")}.`;
  yield warning("drift", `${kind} ${name}`, `${text} Remove them with \`kubectl edit\`.`);
}
