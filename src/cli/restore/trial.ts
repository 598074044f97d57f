// A pod that tries the new volume out. It runs the site's own init containers, and so publishes today's release there
// while the old pod can still hand that over. With one replica, there would be no pod to fetch it from afterwards.
import pick from "lodash/pick";
import { RESTORE } from "../../backups/names";
import { CLAIM, selectorOf, SITE_ROOT } from "../../site/names";
import { RELEASE } from "../../site/workload";
import { PEER_PORT } from "../../web/metadata";
import { OWN } from "../../web/pod";
import { complaintAbout, NETWORK_POLICY } from "../kinds";
import type { Site } from "./site";

/** With the site's own labels, it would get visitors. */
const LABELS = { "app.kubernetes.io/name": RESTORE };

/** A folder comes from another pod, so it takes one that serves it. Any other content needs none. */
export async function isReleaseAtHand({ statefulSet, workload }: Site): Promise<boolean> {
  const release = statefulSet.spec.template.metadata.annotations[RELEASE];
  return !release || (await workload.pods()).some((pod) => pod.isServing && pod.annotations[RELEASE] === release);
}

export async function startTrial(site: Site): Promise<void> {
  const { workload, pods } = site;
  if (await pods.get(RESTORE)) return;
  const metadata = { name: RESTORE, labels: LABELS };
  await workload.kubernetes
    .objects(NETWORK_POLICY, workload.namespace)
    .create({
      metadata,
      spec: {
        podSelector: { matchLabels: selectorOf(workload) },
        ingress: [{ from: [{ podSelector: { matchLabels: LABELS } }], ports: [{ protocol: "TCP", port: PEER_PORT }] }],
      },
    });

  const { containers, initContainers, volumes, ...shared } = site.statefulSet.spec.template.spec;
  const nginx = containers.find(({ name }) => name === "nginx");
  // A volume that a project has added may be attached to the running pod's node, and to no other.
  const ownVolumes = volumes.filter(({ name }) => OWN.volumes.includes(name));
  const mark = {
    ...pick(nginx, "image", "resources", "securityContext"),
    name: "mark",
    // publish.sh looks for this. A volume that was never published on has no such folder, and needs no mark.
    command: ["sh", "-c", `touch ${SITE_ROOT}/.doks-nginx/restored || true`],
    volumeMounts: [{ name: CLAIM, mountPath: SITE_ROOT }],
  };
  const steps = [mark, ...((await isReleaseAtHand(site)) ? initContainers : [])];
  const spec = {
    ...shared,
    restartPolicy: "Never",
    initContainers: steps.slice(0, -1),
    containers: steps.slice(-1),
    volumes: [...ownVolumes, { name: CLAIM, persistentVolumeClaim: { claimName: RESTORE } }],
  };
  await pods.create({ metadata, spec });
}

export async function whyTrialIsNotOver({ pods, workload }: Site): Promise<string | undefined> {
  const pod = await pods.get(RESTORE);
  if (pod?.status.phase === "Succeeded") return undefined;
  const statuses = [...(pod?.status.initContainerStatuses ?? []), ...(pod?.status.containerStatuses ?? [])];
  if (pod?.status.phase === "Failed") {
    const lastWords =
      statuses.find(({ state }) => state.terminated?.exitCode)?.state.terminated?.message ?? "no reason given";
    throw new Error(`The site cannot start on the new volume: ${lastWords.trim()}`);
  }
  if (statuses.some(({ state }) => state.running)) return "today's release is being published on the new volume";
  return `the new volume is not mounted${await complaintAbout(workload.kubernetes, pod)}`;
}

export async function removeTrial({ pods, workload }: Site): Promise<void> {
  await pods.delete(RESTORE);
  await workload.kubernetes.objects(NETWORK_POLICY, workload.namespace).delete(RESTORE);
}
