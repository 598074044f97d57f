// What happens to the site, in sentences for a reviewer who has not read this program.
import { isEqual } from "lodash";
import type { Code } from "../common/codes";
import { hasCode } from "../common/findings";
import { count } from "../common/wording";
import { whyDown, type Health } from "../health/read";
import { compareAccessRules, rulesOnWholeSite } from "../nginx/access-rules";
import { keepsFewer, namesLost, rollsPods, stopsLastPod, type Change } from "./changes";
import type { ContentChange, Preview } from "./events";
import { siteIn, type BeforeAndAfter } from "./site";
import type { Quoter } from "./text";

const MOST_NAMES = 20;

export function summaryOf(preview: Preview, changes: readonly Change[], quote: Quoter): string[] {
  const site = siteIn(preview);
  const find = (label: string): Change | undefined => changes.find(({ kind, name }) => `${kind} ${name}` === label);
  return [
    ...aboutData(changes, find, preview),
    ...aboutAddress(site, find, quote),
    ...aboutAccess(site, quote),
    ...aboutPods(site, find("StatefulSet web"), preview.health),
    ...aboutNodes(site, changes),
    ...aboutContent(site, preview.content, find, quote),
    ...aboutBackups(site, preview, find),
    ...aboutAlerts(site),
    ...(find("NetworkPolicy web")?.action === "update"
      ? ["The rules change on what may reach the pods, or what they may reach."]
      : []),
  ];
}

type Find = (label: string) => Change | undefined;
const goes = (change: Change | undefined): boolean => change?.action === "replace" || change?.action === "delete";

function* aboutData(changes: readonly Change[], find: Find, { warnings }: Preview): Iterable<string> {
  if (goes(find("KubernetesCluster cluster"))) yield "**The cluster is deleted and made anew.**";
  if (goes(find("StatefulSet web"))) {
    yield "**The site is down while it is rebuilt, and may come back on empty volumes.**";
  }
  if (changes.some(({ values }) => values.some(({ field, to }) => field === "protect" && !to))) {
    yield "**This drops `protect`.** From then on, an edit or a `destroy` can delete the data.";
  }
  if (warnings.some((text) => hasCode(text, "other-workloads"))) {
    yield "**Other workloads run on this cluster, and go if it is deleted.** The warnings below name them.";
  }
  const grown = changes.filter(
    ({ kind, values }) =>
      kind === "PersistentVolumeClaimPatch" && values.some(({ field }) => field.endsWith("storage")),
  );
  if (grown.length > 0) yield "The volumes grow while the pods run. They can never shrink again.";
}

function* aboutAddress(site: BeforeAndAfter, find: Find, quote: Quoter): Iterable<string> {
  const { before, after } = site;
  const address = after.hostname
    ? quote.code(`https://${after.hostname}`)
    : "the load balancer's IP address, over plain HTTP";
  if (!after.hasLoadBalancer) {
    if (before.hasLoadBalancer) {
      yield "**This gives up the public address of the site.** It can no longer be reached from the internet.";
    }
    return;
  }
  if (!before.hasLoadBalancer) {
    yield `The site becomes public, at ${address}.`;
    return;
  }
  if (goes(find("Service public"))) {
    yield "**This gives up the public address of the site.** The load balancer gets a new IP address.";
  }
  if (before.hostname !== after.hostname) yield `The site moves to ${address}.`;
  if (!before.hostname && after.hostname) yield "**Its bare IP address stops working.**";
  const lost = namesLost(site);
  if (lost.length > 0) yield `**Visitors can no longer reach it as ${quote.list(lost, MOST_NAMES)}.**`;
  const added = after.aliases.filter((name) => !before.aliases.includes(name));
  if (added.length > 0) yield `Visitors to ${quote.list(added, MOST_NAMES)} are redirected to ${address}.`;
}

/** The rules on the whole site, if the plan changes them. */
function newRulesOnWholeSite({ before, after }: BeforeAndAfter): string[] {
  const [old, current] = [before, after].map(({ nginx = "" }) => rulesOnWholeSite(nginx));
  return isEqual(old, current) ? [] : current;
}

function* aboutAccess(site: BeforeAndAfter, quote: Quoter): Iterable<string> {
  const whole = newRulesOnWholeSite(site);
  const allowed = whole.flatMap((rule) => /^allow (.*)/.exec(rule)?.[1] ?? []);
  if (whole.includes("deny all") && allowed.length > 0) {
    yield `**Every visitor is shut out, except those from ${quote.list(allowed, MOST_NAMES)}.**`;
  } else if (whole.length > 0) yield `**The whole site shuts visitors out, by ${quote.list(whole, MOST_NAMES)}.**`;
  if (site.before.nginx === undefined) return;
  const added = compareAccessRules(site.after.nginx ?? "", site.before.nginx).removed;
  const inParts = added.filter(
    ({ refuses, text }) => refuses && text.includes("{") && !text.startsWith("location / {"),
  );
  if (inParts.length > 0) {
    yield `Visitors are shut out of a part of the site, by ${quote.list(
      inParts.map(({ text }) => text),
      MOST_NAMES,
    )}.`;
  }
}

function* aboutPods(site: BeforeAndAfter, change: Change | undefined, health: Health | undefined): Iterable<string> {
  const { before, after } = site;
  const [had, has] = [before.replicas ?? 0, after.replicas ?? 0];
  if (change?.action === "create") yield `The site starts, on ${count(has, "pod")}.`;
  if (change?.action !== "update") return;

  if (has === 0 && had > 0) yield "**The site goes down**, since it has no pod left.";
  else if (has !== had) yield `The site goes from ${count(had, "pod")} to ${has}.`;
  if (has < had) {
    yield after.keepsVolumes
      ? "The pods that go keep their volumes. Those stay billed, although the cost below no longer counts them."
      : "**The volumes of the pods that go are deleted.**";
  }
  const rolls = rollsPods(change.fields) && has > 0 && had > 0;
  if (stopsLastPod(site, health, rolls)) yield "**The site goes down**, since this stops the only pod that serves.";
  else if (rolls && has === 1) {
    yield "**The site is down while its only pod restarts**, for about 15 seconds, and longer for a large site.";
  } else if (rolls) {
    const staysOpen = (after.hasLoadBalancer || !before.hasLoadBalancer) && newRulesOnWholeSite(site).length === 0;
    const staysUp = health && !whyDown(health) && staysOpen;
    yield `The pods restart one at a time${staysUp ? ", and the site stays up" : ""}.`;
  }
}

function* aboutNodes({ after }: BeforeAndAfter, changes: readonly Change[]): Iterable<string> {
  const moving = changes.filter(
    ({ kind, risk }) => /^Kubernetes(Cluster|NodePool)$/.test(kind) && risk !== "safe" && risk !== "destroys data",
  );
  if (moving.length === 0) return;
  const isUpgrade = moving.some(({ fields }) => fields.includes("version"));
  yield isUpgrade
    ? "Kubernetes is upgraded, which replaces every node. **That cannot be undone.**"
    : "Some nodes go or are emptied, and their pods move to others.";
  if (after.replicas === 1) yield "**The site is down while its only pod moves**, if that is on such a node.";
}

function* aboutContent(
  { before, after }: BeforeAndAfter,
  content: ContentChange | undefined,
  find: Find,
  quote: Quoter,
): Iterable<string> {
  const settings = find("ConfigMap settings");
  if (settings?.action === "replace") {
    if (before.nginx !== after.nginx) yield "nginx gets new settings from `web.nginx`.";
    if (settings.fields.some((field) => /\.sh|nginx\.conf/.test(field))) {
      yield "The pods get this version's scripts and nginx settings.";
    }
  }
  const values = find("StatefulSet web")?.values ?? [];
  if (values.some(({ field }) => field === "content.path")) {
    yield "The site's files come from another folder of the image.";
  }
  const image = values.find(({ field }) => field.startsWith("initContainers.copy"));
  if (image?.to) yield "The site's files come from a new image.";
  else if (!after.release && (before.release || image)) {
    yield "**The site's files are removed**, and the starter page takes their place.";
  }

  if (!after.release || after.release === before.release) return;
  if (before.release && !rollsPods(find("StatefulSet web")?.fields ?? ["none"])) {
    yield "A new release goes live, and no pod restarts for it.";
  }
  if (!content?.files) {
    yield `The site's files change. Which ones is not known${content?.whyUnknown ? `: ${quote.code(content.whyUnknown)}` : "."}`;
    return;
  }
  const lists = Object.entries(content.files).filter(([, names]) => names.length > 0);
  if (lists.length === 0) yield "None of the site's files differs.";
  for (const [what, names] of lists) {
    yield `${count(names.length, "file")} ${names.length === 1 ? "is" : "are"} ${what}: ${quote.list(names, MOST_NAMES)}.`;
  }
  if (content.files.removed.length > 0) {
    yield "A removed asset with a hash in its name stays public for open tabs, for a day at most.";
  }
  const { withheld = [] } = content;
  if (withheld.length > 0) {
    yield `The release withholds ${count(withheld.length, "file")}: ${quote.list(withheld, MOST_NAMES)}.`;
  }
}

function* aboutBackups({ before, after }: BeforeAndAfter, { warnings }: Preview, find: Find): Iterable<string> {
  const isWarnedOf = (code: Code): boolean => warnings.some((text) => hasCode(text, code));
  if (goes(find("KubernetesCluster cluster")) && isWarnedOf("backups-deleted")) {
    yield "**Its volumes and all their backups are deleted with it.**";
    return;
  }
  if (isWarnedOf("backups-left-behind")) {
    yield "**The backups stay in the old region, and cannot be restored in the new one.**";
  }
  if (after.hasBackups && !before.hasBackups) yield "The volumes are backed up from now on.";
  if (before.hasBackups && !after.hasBackups) {
    yield "**The volumes are no longer backed up.** The backups that exist stay, and stay billed.";
  }
  for (const value of find("CronJob backup")?.values ?? []) {
    if (value.field === "schedule") yield "Backups are taken at other times, which changes how much can be lost.";
    if (keepsFewer(value)) {
      yield `**With its next backup, each pod loses all but the newest ${count(Number(value.to), "backup")}.**`;
    }
  }
}

function* aboutAlerts({ before, after }: BeforeAndAfter): Iterable<string> {
  if (after.hasAlerts && !before.hasAlerts) {
    yield "DigitalOcean watches the site from now on, and alerts you when it is down.";
  }
  if (before.hasAlerts && !after.hasAlerts) yield "**Nobody is alerted any more when the site is down.**";
}
