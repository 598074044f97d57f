// web.loadBalancer gives the site a load balancer and, if a hostname is set, a certificate and DNS records.
import { difference } from "lodash";
import { error, type Finding } from "../../common/findings";
import type { Config } from "../../stack/config";
import type { Settings } from "../../stack/config/schema";
import type { Feature, PodPlan } from "../../stack/feature";
import { refuseIfLeftOut } from "../../stack/guards/left-out";
import { type EdgeSettings, type Routes, rows, rules, schema, type SiteAccess } from "./keys";
import { type DeployedEdge, readEdge } from "./read";

/** The price of a load balancer node in US dollars a month. src/stack/cost.ts gives the source of the prices. */
const PRICE_PER_NODE = 12;

/** Each module is loaded on first use, so a run that does not need it starts faster. */
const load = {
  configMap: () => require("./config-map") as typeof import("./config-map"),
  plan: () => require("./plan") as typeof import("./plan"),
  report: () => require("./report") as typeof import("./report"),
  status: () => require("./status") as typeof import("./status"),
};

export const edge = (site: SiteAccess, routesOf: (settings: Settings) => Routes): Feature<EdgeSettings> => ({
  schema,
  rows,
  rules: rules(routesOf),
  protect: (config, deployed) => protectAddress(config, routesOf(config), readEdge(deployed)),
  async plan({ config, surviving, cloud }) {
    const { web } = config;
    const [routes, deployed] = [routesOf(config), readEdge(surviving.resources)];
    // The pods always mount the ConfigMap `edge`, so that adding a load balancer later does not restart them.
    const pod: PodPlan = {
      checkAdditions: ({ certificateName }) => checkExtend(config, certificateName !== undefined),
      create: (context) => load.configMap().createEdgeConfigMap(web.loadBalancer, routes, deployed, context),
    };
    if (!web.loadBalancer && deployed.certificateNames.length === 0) return { pod };
    const planned = await load.plan().planEdge(cloud, web, routes, deployed, site);
    // `checkAdditions` is not called for a stack that adds nothing to the pods.
    const onExtend = config.isExtended ? [] : checkExtend(config, false);
    return { ...planned, pod, findings: [...onExtend, ...(planned.findings ?? [])] };
  },
  cost: ({ web }) => (web.loadBalancer?.sizeUnit ?? 0) * PRICE_PER_NODE,
  describe: (preview) => load.report().describeEdge(preview),
  status: (stack) => load.status().statusChecks(stack, site),
});

/**
 * Checks that web.loadBalancer.certificateFromExtend is true exactly if the project's `extend` function returns a
 * certificate. The key is needed because the config is checked before `extend` runs.
 */
function* checkExtend({ web, isExtended }: Config<EdgeSettings>, returnsCertificate: boolean): Iterable<Finding> {
  const key = "web.loadBalancer.certificateFromExtend";
  const isExpected = web.loadBalancer?.certificateFromExtend ?? false;
  if (returnsCertificate && !isExpected) {
    const text = `this stack would not use the certificate. Set ${key} to true, or do not return it for this stack.`;
    yield error("addition-refused", "extend.certificateName", text);
  } else if (isExpected && !returnsCertificate) {
    const cause = isExtended ? "`extend` returns no certificateName" : "the project has no `extend` function";
    yield error("conflicting-keys", key, `${cause}. Declare the certificate as in docs/dns.md, or remove this key.`);
  }
}

function* protectAddress(config: Config<EdgeSettings>, { hosts }: Routes, deployed: DeployedEdge): Iterable<Finding> {
  const { loadBalancer } = config.web;
  // The certificate and DNS records are checked too, because they remain if the cluster and its Service are lost.
  const hasHostname = Boolean(deployed.servedCertificate ?? deployed.certificate ?? deployed.hasHostnameRecord);
  if (deployed.addresses || hasHostname) {
    yield* refuseIfLeftOut(config, "web.loadBalancer", "give up the site's address for good");
  }
  if (loadBalancer && hasHostname) {
    yield* refuseIfLeftOut(config, "web.loadBalancer.hostname", "take the site off its name and off HTTPS");
  }
  if (loadBalancer && deployed.trustedProxies.length > 0) {
    const would = "make the access rules see the proxy's address instead of the visitor's";
    yield* refuseIfLeftOut(config, "web.loadBalancer.trustedProxies", would, "[]");
  }
  if (!loadBalancer?.hostname) return;
  // A host name that moves between `hostname`, `aliases` and web.proxy is still served, so that edit is not refused.
  const kept = [loadBalancer.hostname, ...loadBalancer.aliases, ...hosts];
  const namesByKey = { "web.loadBalancer.aliases": deployed.aliases, "web.proxy": deployed.routedHosts };
  for (const [key, names] of Object.entries(namesByKey)) {
    const lost = difference(names, kept);
    if (lost.length > 0) yield* refuseIfLeftOut(config, key, `give up ${lost.join(", ")}`, "[]");
  }
}
