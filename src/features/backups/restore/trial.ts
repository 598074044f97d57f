// A temporary test pod (the "trial") mounts the restored volume. It runs the site's init containers, which copy the
// site's current files from a running pod. With one replica, no pod would have them once its volume is replaced.
import { omit, pick } from "lodash";
import { NETWORK_POLICY, POD } from "../../../clients/kubernetes/kinds";
import { create, remove } from "../../../clients/steps";
import { CLAIM, selectorOf, SITE_ROOT } from "../../../core/names";
import { RESTORE } from "../names";
import { named, type NextStep, type RestoreContext, type RestoreObservation } from "./context";

/** The pod that tests the restored volume has its own labels, so that the site's Services send it no visitors. */
const LABELS = { "app.kubernetes.io/name": RESTORE };
const TRIED_AT = "doks-nginx/tried-at";

export function isReleaseAvailable(context: RestoreContext, { pods }: RestoreObservation): boolean {
  const { command = [] } = context.statefulSetSpec.template.spec.containers[0];
  return context.site.isReleaseAvailable(command, context.statefulSet.ownPodsIn(pods));
}

export function startTrial(context: RestoreContext, seen: RestoreObservation): NextStep {
  const { statefulSet } = context;
  const metadata = { labels: LABELS, annotations: { [TRIED_AT]: seen.releaseMark } };
  const pod = named(seen.pods, RESTORE);
  // A test pod left by an interrupted restore is recreated if the site's release has changed since the pod was created.
  if (pod) return (pod.metadata.annotations[TRIED_AT] ?? "") === seen.releaseMark ? undefined : remove(POD, pod);
  if (named(seen.networkPolicies, RESTORE)) {
    return create(POD, RESTORE, { metadata, spec: trialSpec(context, seen) }, statefulSet.namespace);
  }
  const ingress = [
    { from: [{ podSelector: { matchLabels: LABELS } }], ports: [{ protocol: "TCP", port: context.site.peerPort }] },
  ];
  const spec = { podSelector: { matchLabels: selectorOf(statefulSet) }, ingress };
  return create(NETWORK_POLICY, RESTORE, { metadata, spec }, statefulSet.namespace);
}

function trialSpec(context: RestoreContext, seen: RestoreObservation): object {
  const { containers, initContainers, volumes, ...shared } = context.statefulSetSpec.template.spec;
  const nginx = containers.find(({ name }) => name === "nginx");
  // The test pod omits the volumes that the user added, because they may be attachable only to the running pod's node.
  // It also omits the user's init containers, which may need those volumes.
  const ownInitContainers = initContainers.filter(({ name }) => context.site.containers.includes(name));
  const ownVolumes = volumes.filter(({ name }) => context.site.volumes.includes(name));
  // This container proves that the restored volume mounts. It also creates the file `restored`, without which the
  // publish.sh of an earlier version would keep serving the backup's outdated assets.
  const mount = {
    ...pick(nginx, "image", "resources", "securityContext"),
    name: "mount",
    command: ["sh", "-c", `touch ${SITE_ROOT}/.doks-nginx/restored || true`],
    volumeMounts: [{ name: CLAIM, mountPath: SITE_ROOT }],
  };
  const steps = [mount, ...(isReleaseAvailable(context, seen) ? ownInitContainers : [])];
  return {
    // Spread and anti-affinity rules would make the test pod unschedulable if every node already runs a site pod.
    ...omit(shared, "topologySpreadConstraints", "affinity.podAntiAffinity"),
    restartPolicy: "Never",
    initContainers: steps.slice(0, -1),
    containers: steps.slice(-1),
    volumes: [...ownVolumes, { name: CLAIM, persistentVolumeClaim: { claimName: RESTORE } }],
  };
}

export function untilTrialEnds({ pods }: RestoreObservation): NextStep {
  const pod = named(pods, RESTORE);
  if (pod?.metadata.deletionTimestamp) return remove(POD, pod);
  if (pod?.status.phase === "Succeeded") return undefined;
  const statuses = [...(pod?.status.initContainerStatuses ?? []), ...(pod?.status.containerStatuses ?? [])];
  if (pod?.status.phase === "Failed") {
    const failed = statuses.find(({ state }) => state.terminated?.exitCode)?.state.terminated;
    throw new Error(`The site cannot start on the new volume: ${failed?.message?.trim() ?? "no reason given"}`);
  }
  if (statuses.some(({ state }) => state.running)) {
    return { reason: "today's release is being published on the new volume" };
  }
  return { reason: "the new volume is not mounted", about: pod };
}

export function removeTrial({ pods, networkPolicies }: RestoreObservation): NextStep {
  return remove(POD, named(pods, RESTORE)) ?? remove(NETWORK_POLICY, named(networkPolicies, RESTORE));
}
