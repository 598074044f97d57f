// The `status` command, which says whether the site is well, and if not, why. It changes nothing and runs no preview.
import { lowerCase, sortBy, uniq } from "lodash";
import type { Code } from "../../common/codes";
import { error, type Finding, format } from "../../common/findings";
import { messageOf } from "../../common/values";
import { count, formatTable } from "../../common/wording";
import { FEATURES } from "../../features";
import type { StatusChecks, StatusSection } from "../../stack/descriptions";
import { readHealth, whyDown } from "../../stack/health/read";
import { asDeployed, type Stack } from "../../stack/open";
import { presenceOf } from "../../stack/state/live-cluster";
import { checkNodes, checkPods, checkResize, listRemovedVolumes } from "./pods";

/** Users' scripts match on these values of `verdict` in `status --json`, so they must not change. */
type StatusVerdict = "well" | "needs attention" | "down" | "unknown" | "not deployed";

/** Sections are printed in this order, which follows a visitor's request. Any other section comes last. */
const ORDER = [
  "address",
  "loadBalancer",
  "certificate",
  "release",
  "homePage",
  "pods",
  "proxy",
  "nodes",
  "resize",
  "billedStorage",
];
const MOST_PROBLEMS = 6;

type Sections = Map<string, StatusSection<unknown>>;

/** Runs the checks concurrently. A check that fails stops no other, and its error message is returned in `unseen`. */
async function run(checks: StatusChecks["sections"]): Promise<{ sections: Sections; unseen: Map<string, string> }> {
  const all = Object.entries(checks).flatMap(([name, check]) => (check ? { name, check } : []));
  const wanted = sortBy(all, ({ name }) => (ORDER.includes(name) ? ORDER.indexOf(name) : ORDER.length));
  const results = await Promise.all(
    wanted.map(async ({ name, check }) => ({ name, result: await check().catch(messageOf) })),
  );
  return {
    sections: new Map(results.flatMap(({ name, result }) => (typeof result === "string" ? [] : [[name, result]]))),
    unseen: new Map(results.flatMap(({ name, result }) => (typeof result === "string" ? [[name, result]] : []))),
  };
}

/** Prints the stack's status, and returns true if the site is well. */
export async function status(stack: Stack, { json = false }): Promise<boolean> {
  const { deployed, terminal } = stack;
  const site = stack.statefulSet && asDeployed(stack);
  const health = site && readHealth(site.statefulSet);
  const { cluster } = deployed;
  const features = FEATURES.flatMap((feature) => feature.status?.(stack, health) ?? []);

  const { sections, unseen } = await run({
    ...Object.fromEntries(features.flatMap((feature) => Object.entries(feature.sections))),
    pods: site && health && (async () => checkPods(site, await health, features)),
    removedVolumes: site && (() => listRemovedVolumes(site)),
    nodes: site && (() => checkNodes(site)),
    resize: site && cluster?.isManaged && (() => checkResize(site, cluster.id)),
  });
  // A web.proxy host that is down is reported twice: by a request from outside, and by one from a pod. Only the last
  // finding is kept, because it names the Service.
  const problems = [...sections.values()]
    .flatMap((section) => section.problems ?? [])
    .filter((one, _, all) => one.code !== "upstream-down" || one === all.findLast(({ key }) => key === one.key));
  if (unseen.has("pods")) problems.unshift(...(await checkCluster(stack)));
  const lines = [...sections.values()].flatMap((section) => section.lines);
  if (!site && cluster?.isManaged) lines.unshift(["Still billed", `the cluster ${cluster.settings.name}`]);

  // A failure of the pods explains an outage better than the failed request to the site's address does.
  const cause = (await health?.then(whyDown, () => undefined)) ?? causeIn(problems);
  // A rollback of the site's files is deliberate, so `status` reports it but can still call the site well.
  const faults = problems.filter(({ code }) => code !== "rolled-back");
  const verdict = site ? verdictOnSite(cause, faults, !unseen.has("pods")) : "not deployed";
  const texts: Record<StatusVerdict, string> = {
    well: `is well${unseen.size > 0 ? ", as far as it could be seen" : ""}`,
    "needs attention": `is up, but has ${count(faults.length, "problem")}`,
    down: `is down: ${cause?.replace(/\.$/, "")}`,
    unknown: "may or may not be well: its pods could not be seen",
    "not deployed": "is not deployed",
  };
  const summary = `${stack.name} ${texts[verdict]}.${faults.length < problems.length ? " It is rolled back." : ""}`;
  const well = verdict === "well";

  if (json) {
    const facts = Object.fromEntries([...sections].map(([name, { facts }]) => [name, facts ?? undefined]));
    const listed = problems.map(({ code, key, text }) => ({ code, subject: key, text }));
    const report = { well, verdict, summary, ...facts, problems: listed, unseen: Object.fromEntries(unseen) };
    terminal.log(JSON.stringify(report, null, 2));
  } else {
    const parts = [[summary], formatTable(lines), asList(problems), asUnseen(unseen)];
    const paragraphs = parts.filter((part) => part.length > 0).map((part) => part.join("\n"));
    terminal.log(paragraphs.join("\n\n"));
  }
  return well;
}

/** Asks DigitalOcean about the cluster, because a deleted cluster and an unreachable one look alike from Kubernetes. */
async function checkCluster({ cloud, deployed }: Stack): Promise<Finding[]> {
  const id = deployed.web?.clusterId ?? "";
  const presence = await presenceOf(cloud, id, deployed.lastCluster?.vpcUuid);
  const gone = `${id} is gone. Run \`pulumi preview\` for the steps.`;
  const hidden = `the token sees neither ${id} nor its VPC, so it may be another team's. Check DIGITALOCEAN_TOKEN.`;
  if (presence === "gone") return [error("cluster-gone", "cluster", gone)];
  return presence === "gone with its VPC" ? [error("other-team", "cluster", hidden)] : [];
}

/** Returns the first sentence of the problem that explains why the site is down, or undefined if the site is up. */
function causeIn(problems: readonly Finding[]): string | undefined {
  const find = (code: Code): Finding | undefined => problems.find((problem) => problem.code === code);
  const down = find("cluster-gone") ?? find("site-down");
  const { key, text } = (down?.key === "address" && find("load-balancer-gone")) || down || {};
  return text && `${key}: ${text.split(/\.( |$)/)[0]}`;
}

function verdictOnSite(cause: string | undefined, faults: readonly Finding[], sawPods: boolean): StatusVerdict {
  if (cause) return "down";
  if (!sawPods) return "unknown";
  return faults.length > 0 ? "needs attention" : "well";
}

function asList(problems: readonly Finding[]): string[] {
  const shown = problems.slice(0, MOST_PROBLEMS).map((problem) => `- ${format(problem)}`);
  const hidden = problems.length - shown.length;
  return hidden > 0 ? [...shown, `- ${hidden} more, which --json lists.`] : shown;
}

/** Groups the failed checks by their error message, because an unreachable cluster fails many checks at once. */
function asUnseen(unseen: ReadonlyMap<string, string>): string[] {
  return uniq([...unseen.values()]).map((why) => {
    const names = [...unseen].filter(([, itsWhy]) => itsWhy === why).map(([name]) => lowerCase(name));
    return `Not seen: ${names.join(", ")}. ${why}`;
  });
}
