import fs from "node:fs";
import execa from "execa";
import { changesOf, verdictOf, type Verdict } from "./changes";
import { readEvents, type Preview } from "./events";
import { renderReport } from "./markdown";
import { whyUnreachable } from "./reachability";

const LIMIT_MINUTES = 10;

/** Previews the stack named on the command line. Prints the report, and adds it to the job's summary on GitHub. */
export async function report(flags: string[]): Promise<{ verdict: Verdict | "skipped"; warnings: string[] }> {
  const [stack = "", ...extra] = process.argv.slice(2);
  if (!/^\w[\w./-]*$/.test(stack) || extra.length > 0) {
    console.error("Name one stack, as in: npm run preview -- prod");
    process.exit(2);
  }
  const { env } = process;
  // GitHub passes a secret that is not set as an empty text, which Pulumi would take for a value.
  for (const [name, value] of Object.entries(env)) if (env.GITHUB_ACTIONS && value === "") delete env[name];
  if (env.GITHUB_ACTIONS && !env.PULUMI_ACCESS_TOKEN && !env.PULUMI_BACKEND_URL) {
    const why =
      "This job's environment has neither PULUMI_ACCESS_TOKEN nor PULUMI_BACKEND_URL. See docs/pull-requests.md.";
    publish(`### \`${stack}\`: skipped\n\n${why}`);
    return { verdict: "skipped", warnings: [] };
  }
  const preview = await runPreview(env.PULUMI_ORGANIZATION ? `${env.PULUMI_ORGANIZATION}/${stack}` : stack, flags);
  publish(renderReport(stack, preview, env));
  return { verdict: verdictOf(preview, changesOf(preview.steps)), warnings: preview.warnings };
}

async function runPreview(stack: string, flags: string[]): Promise<Preview> {
  const run = await execa(
    "pulumi",
    ["preview", "--json", "--non-interactive", "--color=never", `--stack=${stack}`, ...flags],
    { env: { PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true" }, timeout: LIMIT_MINUTES * 60_000, reject: false },
  );
  const cause = run.timedOut
    ? `Pulumi did not finish in ${LIMIT_MINUTES} minutes.`
    : run.stderr || "Pulumi did not run. Is it on PATH?";
  return {
    ...readEvents(run.stdout ?? "", cause, run.failed),
    unreachable: run.failed ? undefined : await whyUnreachable(stack),
  };
}

function publish(markdown: string): void {
  console.log(markdown);
  if (process.env.GITHUB_STEP_SUMMARY) fs.appendFileSync(process.env.GITHUB_STEP_SUMMARY, `${markdown}\n`);
}
