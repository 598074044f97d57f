// The report. Its parts together stay below the 65,536 characters of a GitHub comment.
import { changesOf, verdictOf } from "./changes";
import type { Cost, Preview } from "./events";
import { summaryOf } from "./summary";
import { emphasized, tableOf } from "./table";
import { Quoter } from "./text";

export function renderReport(stack: string, preview: Preview, env: NodeJS.ProcessEnv): string {
  const quote = new Quoter(env);
  const changes = changesOf(preview);
  const { failed, errors, warnings, unreachable, overdue = [], cost } = preview;
  // Of a preview that has failed, the steps are only a part.
  const summary = failed ? [] : summaryOf(preview, changes, quote);

  const parts = [`### ${quote.code(stack)}: ${emphasized(verdictOf(preview))}`];
  if (errors.length > 0) parts.push("The preview stopped with:", quote.block(errors));
  if (summary.length > 0) parts.push(summary.map((sentence) => `- ${sentence}`).join("\n"));
  parts.push(`Monthly cost in US dollars: ${dollars(cost.before)} before, ${dollars(cost.after)} after.`);
  if (unreachable) {
    parts.push("The cluster did not answer, so this compares with Pulumi's state only:", quote.block([unreachable]));
  }
  if (overdue.length > 0) parts.push("**Backups are overdue:**", quote.block(overdue));
  if (changes.length > 0) parts.push(tableOf(changes, quote));
  if (warnings.length > 0) parts.push("Warnings:", quote.block(warnings));
  return parts.join("\n\n");
}

export function dollars(cost: Cost | undefined): string {
  return cost ? [...new Set([cost.min, cost.max])].map((amount) => amount.toFixed(2)).join(" to ") : "unknown";
}
