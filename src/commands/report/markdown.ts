// Renders the report as Markdown. Each part is truncated so that it all fits a GitHub comment's 65,536 characters.
import { Quoter } from "../../common/markdown";
import { CLAIM } from "../../core/names";
import type { ChangedValue, ResourceChange } from "../../stack/descriptions";
import { whyDown } from "../../stack/health/read";
import * as ids from "../../stack/state/resources";
import { isAlarming, reportOn, type Verdict, verdictOf } from "./changes";
import type { Cost, Preview } from "./events";
import { summarize } from "./summary";

const ROOM = { block: 3500, table: 15_000, values: 6 };
const NO_ACCESS =
  "This token may not enter the cluster, so the report has not seen the pods, their files, the backups or changes by hand.";
const NO_ANSWER = "The cluster did not answer, so this compares with Pulumi's state only:";

/** The titles of src/core's resources in the report's table. Each feature supplies the titles of its own. */
const TITLES: Readonly<Record<string, string | undefined>> = {
  [ids.CLUSTER_ID]: "The cluster",
  [ids.PROVIDER_ID]: "Pulumi's access to the cluster",
  [ids.NAMESPACE_ID]: "The site's namespace",
  [ids.STATEFUL_SET_ID]: "The site's pods",
  [ids.SERVICE_ID]: "The site's name in the cluster",
  [ids.NETWORK_POLICY_ID]: "The site's network rules",
  [ids.BUDGET_ID]: "The site's disruption budget",
  [ids.LOCK_ID]: "The lock against `destroy`",
};

export function renderReport(stack: string, preview: Preview, env: NodeJS.ProcessEnv): string {
  const quote = new Quoter(env);
  const report = reportOn(preview, quote);
  const { failed, errors, warnings, unreachable, health, problems = [], overdue = [], cost } = preview;
  // A failed preview has only some of its steps, so a summary of them would mislead.
  const summary = failed ? [] : [...summarize(report, health)];

  const verdict = verdictOf(preview);
  const cause = health && whyDown(health);
  const why = cause && verdict === "the site is down" ? `: ${quote.code(cause)}` : "";

  const parts = [`### ${quote.code(stack)}: ${emphasized(verdict)}${why}`];
  const state = cause ? "**The site is down now:**" : "**The running site needs attention:**";
  if (problems.length > 0) parts.push(state, quote.block(problems, ROOM.block));
  if (errors.length > 0) parts.push("The preview stopped with:", quote.block(errors));
  if (summary.length > 0) parts.push(summary.map((sentence) => `- ${sentence}`).join("\n"));
  for (const { heading, lines } of failed ? [] : report.descriptions.flatMap(({ listings = [] }) => listings)) {
    if (lines.length > 0) parts.push(heading, quote.block(lines, ROOM.block));
  }
  parts.push(`Monthly cost in US dollars: ${dollars(cost.before)} before, ${dollars(cost.after)} after.`);
  if (preview.lacksAccess) parts.push(NO_ACCESS);
  else if (unreachable) parts.push(NO_ANSWER, quote.block([unreachable], ROOM.block));
  if (overdue.length > 0) parts.push("**Backups are overdue:**", quote.block(overdue, ROOM.block));
  if (report.changes.length > 0) parts.push(tableOf(report.changes, quote));
  if (warnings.length > 0) parts.push("Warnings:", quote.block(warnings));
  return parts.join("\n\n");
}

export function dollars(cost: Cost | undefined): string {
  return cost ? [...new Set([cost.min, cost.max])].map((amount) => amount.toFixed(2)).join(" to ") : "unknown";
}

const emphasized = (verdict: Verdict): string => (isAlarming(verdict) ? `**${verdict}**` : verdict);

function tableOf(all: readonly ResourceChange[], quote: Quoter): string {
  const changes = all.filter((change) => !isImplied(change, all));
  let text = "| What | Change | Values | Effect |\n| --- | --- | --- | --- |";
  for (const [shown, change] of changes.entries()) {
    const values = quote.list(change.values.map(describe), ROOM.values);
    const row = `\n| ${titleOf(change, quote)} | ${change.action} | ${values} | ${emphasized(change.risk)} |`;
    if (text.length + row.length > ROOM.table) {
      return `${text}\n\n${changes.length - shown} more changes do not fit. The riskiest changes are listed first.`;
    }
    text += row;
  }
  return text;
}

/** Tells whether the table omits a change that follows from another, such as a replacement along with the namespace. */
function isImplied(change: ResourceChange, all: readonly ResourceChange[]): boolean {
  const { kind, action, risk } = change;
  const isWithNamespace =
    action === "replace" && all.some((other) => other.kind === "Namespace" && other.action === "replace");
  if (risk !== "safe") return isWithNamespace && kind === "ConfigMap";
  const isWithPod =
    kind === "PersistentVolumeClaimPatch" && action !== "update" && all.some((other) => other.kind === "StatefulSet");
  return isWithNamespace || isWithPod || Boolean(change.isImplied);
}

function titleOf({ id, kind, name, values, title }: ResourceChange, quote: Quoter): string {
  if (kind === "KubernetesNodePool") return `The node pool ${quote.code(name)}`;
  const patch = kind === "PersistentVolumeClaimPatch" && ids.claimPatchOf(name);
  if (patch) {
    const which = patch.volume === CLAIM ? "" : ` ${quote.code(patch.volume)}`;
    const isSize = values.some(({ field }) => field.endsWith("storage"));
    return isSize
      ? `The size of pod ${patch.ordinal}'s volume${which}`
      : `Pulumi's settings on pod ${patch.ordinal}'s claim${which}`;
  }
  return title ?? TITLES[id] ?? quote.code(`${kind} ${name}`);
}

function describe({ field, from, to, isHidden }: ChangedValue): string {
  if (!isHidden) return `${field} ${plain(from)} → ${plain(to)}`;
  if (from === undefined) return `${field} is added`;
  return `${field} ${to === undefined ? "is removed" : "changes"}`;
}

function plain(value: unknown): string {
  if (value === undefined || value === null || value === "") return "none";
  if (Array.isArray(value)) return `[${value.map(plain).join(", ")}]`;
  return typeof value === "string" ? value : JSON.stringify(value);
}
