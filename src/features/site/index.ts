// The site feature decides what the pods serve, and how: the content, nginx's settings, the proxy and the passwords.
import type { StatefulSetClient, WebPod } from "../../clients/kubernetes/stateful-set";
import { type Finding, show, warning } from "../../common/findings";
import type { Config } from "../../stack/config";
import type { Settings } from "../../stack/config/schema";
import type { Feature } from "../../stack/feature";
import { refuseIfLeftOut } from "../../stack/guards/left-out";
import type { Resources } from "../../stack/state/resources";
import { rows, rules, schema, type SiteSettings } from "./keys";
import { PEER_PORT, RESERVED } from "./names";
import { accessRulesIn, compareAccessRules, namesOnlyIpv4, rulesOnWholeSite } from "./nginx/access-rules";
import { contentSourceOf, type DeployedSite, readSite } from "./read";

/** These modules are loaded only by a run that needs them. */
const load = {
  checkFolder: () => require("./folder/check") as typeof import("./folder/check"),
  plan: () => require("./plan") as typeof import("./plan"),
  report: () => require("./report") as typeof import("./report"),
  status: () => require("./status") as typeof import("./status"),
  commands: () => require("./commands") as typeof import("./commands"),
};

/** `readHosts` returns the deployed site's own host names, or undefined if it has no load balancer. */
export const site = (readHosts: (resources: Resources) => string[] | undefined): Feature<SiteSettings> => ({
  schema,
  rows,
  rules,
  readFiles({ read }) {
    const name = read(["web.content"])?.web.content?.folder;
    return name ? load.checkFolder().readAndCheckFolder(name, read) : { findings: [] };
  },
  protect: (config, deployed) => protectSite(config, readSite(deployed)),
  plan: (context) => load.plan().planSite(context),
  inspect: (stack, preview, health) =>
    load.status().inspectSite(stack, preview, health, readHosts(stack.deployed.resources)),
  describe: (preview) => load.report().describeSite(preview),
  status: (stack, health) =>
    load.status().statusChecks(stack, health, readHosts(stack.deployed.resources) !== undefined),
  commands: (commandLine) => load.commands().addCommands(commandLine),
});

/** Other features ask about the site's access rules through these functions. */
export const siteAccess = {
  restrictsWholeSite: (nginx: string): boolean => rulesOnWholeSite(nginx).length > 0,
  namesOnlyIpv4,
  deployedNginx: (resources: Resources): string => readSite(resources).nginx ?? "",
};

/** Returns the distinct host names that web.proxy routes, in lower case, and whether web.proxy has any entry. */
export function siteRoutes(settings: Settings): { hosts: readonly string[]; hasProxy: boolean } {
  // `settings` has every feature's keys at run time. The cast is needed because a caller's type has only its own keys.
  const { proxy } = (settings as SiteSettings).web;
  return { hosts: [...new Set(proxy.flatMap(({ host }) => host ?? []))], hasProxy: proxy.length > 0 };
}

/** The backups feature's `restore` command uses these names and functions to publish the site on a restored volume. */
export const siteContent = {
  containers: RESERVED.containers,
  volumes: RESERVED.volumes,
  peerPort: PEER_PORT,
  readReleaseMark: (statefulSet: StatefulSetClient): Promise<string> => load.status().readReleaseMark(statefulSet),
  /** Tells whether a new pod can get the site's files. A folder needs a serving pod to copy from; an image does not. */
  isReleaseAvailable(command: readonly string[], pods: readonly WebPod[]): boolean {
    const { isFolder, settings } = contentSourceOf(command);
    return !isFolder || pods.some((pod) => pod.isServing && contentSourceOf(pod.command).settings === settings);
  },
};

function* protectSite(config: Config<SiteSettings>, deployed: DeployedSite): Iterable<Finding> {
  const { nginx = "" } = deployed;
  if (deployed.release) yield* refuseIfLeftOut(config, "web.content", "replace the site with the starter page");
  if (accessRulesIn(nginx).some(({ refuses }) => refuses)) {
    yield* refuseIfLeftOut(config, "web.nginx", "open what its access rules hide");
  }
  if (config.web.content && deployed.fallback) {
    yield* refuseIfLeftOut(config, "web.fallback", "turn the app's routes into 404s");
  }
  if (deployed.behindProxy) {
    yield* refuseIfLeftOut(config, "web.behindProxy", "refuse the visitors that are routed here");
  }
  // An edit of web.nginx is explicit, so it is allowed, but a reviewer should hear of each access rule that it removes.
  const { removed } = compareAccessRules(nginx, config.web.nginx);
  const refusals = removed.filter(({ refuses }) => refuses).map(({ text }) => show(text));
  if (refusals.length > 0) {
    const text = `this changes or removes an access rule: ${refusals.slice(0, 5).join(", ")}.`;
    yield warning("guard-removed", "web.nginx", text);
  }
}
