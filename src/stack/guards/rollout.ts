// Checks, before a run stops any pod, that another pod is serving and that a running nginx accepts the new settings.
import { isEqual, pick } from "lodash";
import { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { error, type Finding, warning } from "../../common/findings";
import { messageOf } from "../../common/values";
import type { PodPatch } from "../../core/args";
import { claimName } from "../../core/names";
import type { WebConfig } from "../config/schema";
import type { FeaturePlan, PlanContext } from "../feature";
import { type Health, lastPodAtRisk, readHealth, servingIn } from "../health/read";
import { ADDITIONS_HASH, OWN_HASH, templateHashes } from "../template-hashes";

/** Set to a pod's name, this environment variable lets one run stop that pod although no other pod is serving. */
const AGREED = "DOKS_NGINX_STOP_LAST_POD";

/** Tells whether a pod with these claims was created before one of web.volumes was added. */
export const lacksVolume = (web: WebConfig, ordinal: number, claims: readonly string[]): boolean =>
  Object.keys(web.volumes).some((volume) => !claims.includes(claimName(web, ordinal, volume)));

export const mayStopLastPod = (name: string): boolean => process.env[AGREED] === name;
export const howToStopLastPod = (name: string): string => `To accept the outage, run \`${AGREED}=${name} pulumi up\``;

/**
 * Refuses a rollout that would stop the last serving pod, or whose settings fail a test in a running pod. With
 * `extend`, it is called twice: first without `additions`, the user's pod patch, and again once `extend` has run.
 */
export async function checkRollout(
  { config: { web }, surviving, target }: PlanContext,
  features: readonly FeaturePlan[],
  additions?: PodPatch,
): Promise<Finding[]> {
  const { web: deployed, pods } = surviving;
  if (!pods || !deployed?.settings.name || deployed.clusterId !== target?.id) return [];
  const wanted = templateHashes(web, features, additions ?? {});
  const keys = additions ? [OWN_HASH, ADDITIONS_HASH] : [OWN_HASH];
  const isWanted = (annotations: object = {}): boolean => isEqual(pick(annotations, keys), wanted);
  if (isWanted(pods.annotations) && web.replicas >= (deployed.settings.replicas ?? 0)) return [];

  const statefulSet = new StatefulSetClient(target.kubernetes, web.namespace, web.name);
  try {
    const health = await readHealth(statefulSet);
    const findings = [...checkLastPod(web, health, isWanted)];
    if (!additions || web.replicas === 0) return findings;
    const isSamePod = pods.image === web.image && pods.annotations[ADDITIONS_HASH] === wanted[ADDITIONS_HASH];
    for (const { pod } of features) {
      findings.push(...((await pod?.checkRollout?.({ statefulSet, health, additions, isSamePod })) ?? []));
    }
    return findings;
  } catch (failure) {
    // Only warn: a pull request's token lacks cluster access, and this run may be removing the API server's firewall.
    const text = `this run restarts or removes pods, but could not check their health or test their settings. ${messageOf(failure)}`;
    return [warning("cluster-unreachable", "web", text)];
  }
}

function* checkLastPod(web: WebConfig, health: Health, isWanted: (annotations?: object) => boolean): Iterable<Finding> {
  const { replicas } = web;
  const rolls = health.pods.some(({ pod, down }) => !down && !isWanted(pod?.annotations));
  // Adding a volume restarts the pods from ordinal 0 up (see claim-templates.ts), so pod 0 must not be serving alone.
  const lacking = health.pods.find(({ pod, ordinal }) => pod && lacksVolume(web, ordinal, pod.claims));
  const isFirstAlone =
    lacking?.ordinal === 0 && Math.min(replicas, health.pods.length) > 1 && isEqual(servingIn(health), [lacking]);
  const last = isFirstAlone ? lacking : lastPodAtRisk(health, replicas, rolls && !lacking);
  if (!last || mayStopLastPod(last.name)) return;
  const [broken] = health.pods.filter(({ down }) => down);
  const stops = last.ordinal < replicas ? "restart" : "remove";
  const risk = `this run would ${stops} ${last.name} while ${broken.name} is down (${broken.down?.cause}), and no pod would be left to serve.`;
  const ifFix =
    " If this edit is the repair, raise web.replicas by one with it, so that a new pod gets the edit first.";
  yield error(
    "last-pod",
    "web",
    `${risk} Repair ${broken.name} first.${stops === "restart" && !lacking ? ifFix : ""} ${howToStopLastPod(last.name)}.`,
  );
}
