// Before pods are stopped: another must be serving, and a running nginx must accept the new settings.
import { isEqual, pick } from "lodash";
import { StatefulSetClient } from "../clients/kubernetes/stateful-set";
import { error, warning, type Finding } from "../common/findings";
import { RULES_LIST, SITE_ROOT } from "../common/names";
import { messageOf } from "../common/values";
import type { WebConfig } from "../config/schema";
import type { Deployed, Published } from "../deployed";
import type { TargetCluster } from "../deployed/target-cluster";
import { lastPodAtRisk, readHealth, type Health } from "../health/read";
import { withoutOwnLines } from "../nginx/custom-conf";
import { nginxFiles } from "../nginx/files";
import { compileRules } from "../nginx/netlify/compile";
import { rulesIn, sourceOf } from "../nginx/netlify/source";
import { NO_RULES, type Rules } from "../nginx/netlify/types";
import { testInPod } from "../nginx/test-in-pod";
import type { Additions } from "../web/additions";
import type { ContentArgs } from "../web/pod";
import { trafficOf } from "../web/policies";
import { ADDITIONS_HASH, OWN_HASH, templateHashes, withoutOutputs } from "../web/template-hashes";

/** Names the pod that the user agrees to lose. It is for one run, so it is no key of the stack file. */
const AGREED = "DOKS_NGINX_STOP_LAST_POD";

export interface RolloutPlan {
  readonly surviving: Deployed;
  readonly target?: TargetCluster;
  readonly web: { readonly content?: ContentArgs };
}

/** Without `additions`, which `extend` has still to give, it checks what does not depend on them. */
export async function checkRollout(web: WebConfig, plan: RolloutPlan, additions?: Additions): Promise<Finding[]> {
  const { web: deployed, published } = plan.surviving;
  if (!published || !deployed?.settings.name || deployed.clusterId !== plan.target?.id) return [];
  const wanted = templateHashes(web, plan.web.content, additions ?? {});
  const keys = additions ? [OWN_HASH, ADDITIONS_HASH] : [OWN_HASH];
  const isWanted = (annotations: object = {}): boolean => isEqual(pick(annotations, keys), wanted);
  if (isWanted(published.annotations) && web.replicas >= (deployed.settings.replicas ?? 0)) return [];

  const statefulSet = new StatefulSetClient(plan.target.kubernetes, web.namespace, web.name);
  try {
    const health = await readHealth(statefulSet);
    const findings = [...checkLastPod(web, health, isWanted)];
    const files = nginxFiles(web, plan.web.content?.folder);
    const rules = plan.web.content?.rules ?? NO_RULES;
    const isSameText = withoutOwnLines(published.nginx ?? "") === web.nginx && published.rules === files[RULES_LIST];
    const isSameRules = sourceOf(rules) === sourceOf(rulesIn(published.folder?.rules));
    if (!additions || web.replicas === 0 || (isSameText && isSameRules)) return findings;
    const isSamePod = published.image === web.image && published.annotations[ADDITIONS_HASH] === wanted[ADDITIONS_HASH];
    const hasSameEgress = isEqual(withoutOutputs(trafficOf(web, additions).egress), plan.surviving.egress);
    if (!isSamePod || !hasSameEgress) {
      return [...findings, untested("this run also changes the image, the mounts or the egress")];
    }
    return [...findings, ...(await checkWithNginx(files, rules, statefulSet, health, changesContent(plan, published)))];
  } catch (failure) {
    // A pull request's token may not enter the cluster, and this may be the very run that lifts a firewall.
    const text = `the pods restart or go, and this run has not seen them, nor tested their settings. ${messageOf(failure)}`;
    return [warning("cluster-unreachable", "web", text)];
  }
}

const changesContent = ({ web }: RolloutPlan, { release }: Published): boolean => web.content?.release !== release;
const untested = (why: string): Finding =>
  warning("nginx-untested", "web.nginx", `\`nginx -t\` has not judged it, since ${why}.`);

function* checkLastPod(
  { replicas }: WebConfig,
  health: Health,
  isWanted: (annotations?: object) => boolean,
): Iterable<Finding> {
  const rolls = health.pods.some(({ pod, down }) => !down && !isWanted(pod?.annotations));
  const last = lastPodAtRisk(health, replicas, rolls);
  if (!last || process.env[AGREED] === last.name) return;
  const [broken] = health.pods.filter(({ down }) => down);
  const stops = last.ordinal < replicas ? "restart" : "remove";
  const risk = `this run would ${stops} ${last.name} while ${broken.name} is down (${broken.down?.cause}), and no pod would be left to serve.`;
  const ifFix =
    last.ordinal < replicas
      ? " If this edit is the repair, raise web.replicas by one with it, so that a new pod takes it first."
      : "";
  const anyway = `To accept the outage, run \`${AGREED}=${last.name} pulumi up\`.`;
  yield error("last-pod", "web", `${risk} Repair ${broken.name} first.${ifFix} ${anyway}`);
}

async function checkWithNginx(
  files: Record<string, string>,
  rules: Rules,
  { kubernetes }: StatefulSetClient,
  health: Health,
  hasNewFiles: boolean,
): Promise<Finding[]> {
  const container = health.pods.find(({ pod }) => pod?.isServing)?.pod?.container;
  if (!container) return [untested("no pod runs")];
  const refusal = await testInPod(kubernetes, container, files, compileRules(rules));
  if (!refusal) return [];
  if (hasNewFiles && refusal.includes(`"${SITE_ROOT}/`)) {
    return [untested("it names a file that may come with this release")];
  }
  return [error("nginx-refused", "web.nginx", `nginx in ${container.pod} refuses it: ${refusal}. Fix that line.`)];
}
