// The report. Its parts together stay below the 65,536 characters of a GitHub comment.
import { whyDown } from "../health/read";
import { changedRules } from "../releases/compare";
import { changesOf, verdictOf } from "./changes";
import type { Cost, Preview } from "./events";
import { changedLines } from "./nginx-lines";
import { siteIn } from "./site";
import { summaryOf } from "./summary";
import { emphasized, tableOf } from "./table";
import { Quoter } from "./text";

const SHORT = 3500;

export function renderReport(stack: string, preview: Preview, env: NodeJS.ProcessEnv): string {
  const quote = new Quoter(env);
  const changes = changesOf(preview);
  const { failed, errors, warnings, unreachable, health, problems = [], overdue = [], cost } = preview;
  // Of a preview that has failed, the steps are only a part.
  const summary = failed ? [] : summaryOf(preview, changes, quote);

  const verdict = verdictOf(preview);
  const cause = health && whyDown(health);
  const why = cause && verdict === "the site is down" ? `: ${quote.code(cause)}` : "";

  const parts = [`### ${quote.code(stack)}: ${emphasized(verdict)}${why}`];
  if (problems.length > 0) {
    parts.push(
      cause ? "**The site is down now:**" : "**The running site needs attention:**",
      quote.block(problems, SHORT),
    );
  }
  if (errors.length > 0) parts.push("The preview stopped with:", quote.block(errors));
  if (summary.length > 0) parts.push(summary.map((sentence) => `- ${sentence}`).join("\n"));
  const site = siteIn(preview);
  const lines = failed ? [] : changedLines(site);
  if (lines.length > 0) parts.push("These lines of `web.nginx` change:", quote.block(lines, SHORT));
  const rules = failed ? [] : changedRules(site.before.rules, site.after.rules);
  if (rules.length > 0) parts.push("These rules change:", quote.block(rules, SHORT));
  parts.push(`Monthly cost in US dollars: ${dollars(cost.before)} before, ${dollars(cost.after)} after.`);
  if (preview.lacksAccess) {
    parts.push(
      "This token may not enter the cluster, so the report has not seen the pods, their files, the backups or changes by hand.",
    );
  } else if (unreachable) {
    parts.push(
      "The cluster did not answer, so this compares with Pulumi's state only:",
      quote.block([unreachable], SHORT),
    );
  }
  if (overdue.length > 0) parts.push("**Backups are overdue:**", quote.block(overdue, SHORT));
  if (changes.length > 0) parts.push(tableOf(changes, quote, site.after.release !== site.before.release));
  if (warnings.length > 0) parts.push("Warnings:", quote.block(warnings));
  return parts.join("\n\n");
}

export function dollars(cost: Cost | undefined): string {
  return cost ? [...new Set([cost.min, cost.max])].map((amount) => amount.toFixed(2)).join(" to ") : "unknown";
}
