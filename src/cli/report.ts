// `preview` and `drift`: each prints a report, and adds it to the job's summary on GitHub.
import fs from "node:fs";
import { listSizes } from "../clients/digitalocean/look-ups";
import { hasCode } from "../common/findings";
import { messageOf } from "../common/values";
import { parseSettings } from "../config/parse";
import { estimateCost } from "../cost";
import { fullNameOf, openStack, type Stack } from "../deployed/stack";
import { verdictOf } from "../report/changes";
import { compareContent } from "../report/content";
import type { Cost, Preview } from "../report/events";
import { renderReport } from "../report/markdown";
import { runPreview } from "../report/run-preview";
import { readRunningSite } from "../report/running-site";
import { siteIn } from "../report/site";
import { EXIT } from "./exit";
import { openTerminal } from "./terminal";

export async function preview(name: string): Promise<void> {
  if (skips(name)) return;
  const report = await look(name);
  publish(renderReport(name, report, process.env));
  if (report.failed) process.exitCode = EXIT.failed;
}

export async function drift(name: string): Promise<void> {
  if (skips(name)) return;
  const report = { ...(await look(name, "--refresh")), isDriftCheck: true };
  publish(renderReport(name, report, process.env));

  const isBeyondUp = report.warnings.some((text) => hasCode(text, "drift") || hasCode(text, "dns-conflict"));
  if (verdictOf(report) !== "no changes" || isBeyondUp) process.exitCode = EXIT.failed;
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

async function look(name: string, ...flags: string[]): Promise<Preview> {
  const report = await runPreview(fullNameOf(name), ...flags);
  const stack = await openStack(name, openTerminal()).catch(messageOf);
  if (typeof stack === "string") {
    return report.failed ? report : { ...report, unreachable: `The stack could not be read. ${stack}` };
  }
  const running = await readRunningSite(stack);
  if (report.failed) return { ...report, ...running, cost: { ...report.cost, after: await costOfStackFile(stack) } };

  const { before, after } = siteIn(report);
  const hasNewFiles = after.release !== undefined && after.release !== before.release;
  return {
    ...report,
    ...running,
    content: hasNewFiles && !running.unreachable ? await compareContent(stack) : undefined,
  };
}

/** A refused edit, such as one to bigger nodes, has a price too. */
async function costOfStackFile({ raw, deployed, cloud }: Stack): Promise<Cost | undefined> {
  const { settings } = parseSettings(raw);
  return settings && estimateCost(settings, deployed, await listSizes(cloud).catch(() => undefined));
}

function publish(markdown: string): void {
  console.log(markdown);
  if (process.env.GITHUB_STEP_SUMMARY) fs.appendFileSync(process.env.GITHUB_STEP_SUMMARY, `${markdown}\n`);
}
