// Plans the site's part of an update: what the pods publish, and the checks that need the running site.
import { differenceBy, isEqual, partition } from "lodash";
import { z } from "zod";
import { error, type Finding, warning } from "../../common/findings";
import type { PodPatch } from "../../core/args";
import { SITE_ROOT } from "../../core/names";
import { trafficOf } from "../../core/policies";
import type { FeaturePlan, PlanContext, PodPlan } from "../../stack/feature";
import { withLiveClaimSize } from "../../stack/guards/cluster-objects";
import { checkVolumeShrink } from "../../stack/guards/rows/web";
import { withoutOutputs } from "../../stack/template-hashes";
import { ANY_ADDITIONS, checkNginxKey, type SiteConfig, type SiteSettings } from "./keys";
import { RESERVED } from "./names";
import { nginxFiles } from "./nginx/files";
import { createPodResources, passwordFingerprint, settingsHash, siteContainers, siteTraffic } from "./pod";
import { type DeployedSite, readSite } from "./read";

/** These modules are loaded only by a run that needs them. */
const load = {
  content: () => require("./content") as typeof import("./content"),
  testInPod: () => require("./nginx/test-in-pod") as typeof import("./nginx/test-in-pod"),
};

export async function planSite(context: PlanContext<SiteSettings>): Promise<FeaturePlan> {
  const { config, surviving } = context;
  const { web } = config;
  const deployed = readSite(surviving.resources);
  const planned = web.content || deployed.folder ? await load.content().planContent(context, deployed) : undefined;
  const content = planned?.content;
  const settings = settingsHash(web, content);
  const passwords = config.htpasswd && passwordFingerprint(config.htpasswd, `${config.clusterName}/${web.namespace}`);

  const pod: PodPlan = {
    fingerprint: { settings, containers: siteContainers(web, content, settings), passwords },
    reserved: RESERVED,
    checkAdditions: ({ additions }) => checkAgainstAdditions(web, additions),

    async checkRollout({ statefulSet, health, additions, isSamePod }) {
      const isSameText = (deployed.nginx ?? "") === web.nginx && isEqual(deployed.proxy, web.proxy);
      if (isSameText && (planned?.hasSameRules ?? true)) return [];
      const egress = withoutOutputs(trafficOf([siteTraffic(web), additions]).egress);
      if (!isSamePod || !isEqual(egress, surviving.pods?.egress)) {
        return [untested("this run also changes the image, the mounts or the egress")];
      }
      const container = health.pods.find(({ pod }) => pod?.isServing)?.pod?.container;
      if (!container) return [untested("no pod is running")];
      const files = nginxFiles(web, content?.folder);
      const refusal = await load.testInPod().testInPod(statefulSet.kubernetes, container, files, planned?.rules);
      if (!refusal) return [];
      if (content?.release !== deployed.release && refusal.includes(`"${SITE_ROOT}/`)) {
        return [untested("they name a file that may come with this release")];
      }
      return [error("nginx-refused", "web.nginx", `nginx in ${container.pod} refuses it: ${refusal}. Fix that line.`)];
    },

    create(createContext) {
      const own = createPodResources(config, content, createContext);
      if (!planned) return own;
      const { beforeRollout, ...created } = planned.create(createContext);
      const dependsOn = beforeRollout.then(async () => [...((await own.patch.dependsOn) ?? []), ...created.resources]);
      return { ...created, resources: [...own.resources, ...created.resources], patch: { ...own.patch, dependsOn } };
    },
  };
  return { pod, findings: [...(planned?.findings ?? []), ...(await checkGrownClaims(context, deployed))] };
}

const untested = (why: string): Finding =>
  warning("nginx-untested", "web.nginx", `\`nginx -t\` has not tested these settings, because ${why}.`);

/** Returns the web.nginx findings that depend on which mounts, sidecars and egress the user has added to the pods. */
function checkAgainstAdditions(web: SiteConfig, { template, egress = [] }: PodPatch): Finding[] {
  const [nginx, sidecars] = partition(template?.spec?.containers, ({ name }) => name === "nginx");
  const mounts = z.array(z.object({ mountPath: z.string() })).parse(nginx.at(0)?.volumeMounts ?? []);
  const paths = mounts.map(({ mountPath }) => mountPath);
  const added = { mounts: paths, hasEgress: egress.length > 0, hasSidecars: sidecars.length > 0 };
  return differenceBy(checkNginxKey(web, added), checkNginxKey(web, ANY_ADDITIONS), "text");
}

/** A release expands the PVCs before Pulumi records the size. If that run failed, the old web.storage is a shrink. */
async function checkGrownClaims(context: PlanContext, deployed: DeployedSite): Promise<Finding[]> {
  const { config, surviving, target } = context;
  const { storage } = config.web;
  if (storage !== surviving.web?.settings.storage || storage === (deployed.storage ?? storage)) return [];
  const from = (await withLiveClaimSize(surviving, target)).web?.settings.storage;
  return from === storage ? [] : [...checkVolumeShrink({ ...context, key: "web.storage", from, to: storage })];
}
