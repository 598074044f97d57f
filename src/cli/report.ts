// `preview` and `drift`: each prints a report, and adds it to the job's summary on GitHub.
import fs from "node:fs";
import { error, format, hasCode } from "../common/findings";
import { messageOf } from "../common/values";
import { asDeployed, fullNameOf, openStack, type Stack } from "../deployed/stack";
import { overdueBackups } from "../health/overdue-backups";
import { verdictOf } from "../report/changes";
import { compareContent } from "../report/content";
import type { Preview } from "../report/events";
import { renderReport } from "../report/markdown";
import { whyUnreachable } from "../report/reachability";
import { runPreview } from "../report/run-preview";
import { siteIn } from "../report/site";
import { EXIT } from "./exit";
import { openTerminal } from "./terminal";

export async function preview(name: string): Promise<void> {
  if (skips(name)) return;
  const { report } = await look(name);
  publish(renderReport(name, report, process.env));
  if (report.failed) process.exitCode = EXIT.failed;
}

export async function drift(name: string): Promise<void> {
  if (skips(name)) return;
  const { report, stack } = await look(name, "--refresh");
  const overdue = stack && !report.unreachable ? await checkBackups(stack) : [];
  const checked = { ...report, overdue };
  publish(renderReport(name, checked, process.env));

  const isBeyondUp = report.warnings.some((text) => hasCode(text, "drift") || hasCode(text, "dns-conflict"));
  if (verdictOf(checked) !== "no changes" || isBeyondUp) process.exitCode = EXIT.failed;
}

/** A repository that has no secrets yet has nothing to preview, and its jobs must not fail for that. */
function skips(name: string): boolean {
  const { env } = process;
  if (!env.GITHUB_ACTIONS) return false;
  // GitHub passes a secret that is not set as an empty text, which Pulumi would take for a value.
  for (const [variable, value] of Object.entries(env)) if (value === "") delete env[variable];
  if (env.PULUMI_ACCESS_TOKEN || env.PULUMI_BACKEND_URL) return false;
  const why =
    "This job's environment has neither PULUMI_ACCESS_TOKEN nor PULUMI_BACKEND_URL. See docs/pull-requests.md.";
  publish(`### \`${name}\`: skipped\n\n${why}`);
  return true;
}

async function look(name: string, ...flags: string[]): Promise<{ report: Preview; stack?: Stack }> {
  const report = await runPreview(fullNameOf(name), ...flags);
  if (report.failed) return { report };
  const stack = await openStack(name, openTerminal()).catch(() => undefined);
  const unreachable = await whyUnreachable(stack);
  const { before, after } = siteIn(report);
  const hasNewFiles = after.release !== undefined && after.release !== before.release;
  const content = stack && hasNewFiles && !unreachable ? await compareContent(stack, before) : undefined;
  return { report: { ...report, unreachable, content }, stack };
}

async function checkBackups(stack: Stack): Promise<string[]> {
  if (!stack.deployed.backups || !stack.statefulSet) return [];
  const findings = await overdueBackups(asDeployed(stack)).catch((failure: unknown) => [
    error("backup-overdue", "web.backups", `cannot tell how old the backups are. ${messageOf(failure)}`),
  ]);
  return findings.map(format);
}

function publish(markdown: string): void {
  console.log(markdown);
  if (process.env.GITHUB_STEP_SUMMARY) fs.appendFileSync(process.env.GITHUB_STEP_SUMMARY, `${markdown}\n`);
}
