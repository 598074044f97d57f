import execa from "execa";
import { readEvents, type Preview } from "./events";

const LIMIT_MINUTES = 10;

/** A preview's refresh is never saved. */
export async function runPreview(stack: string, ...flags: string[]): Promise<Preview> {
  const run = await execa(
    "pulumi",
    ["preview", "--json", "--non-interactive", "--color=never", `--stack=${stack}`, ...flags],
    { env: { PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true" }, timeout: LIMIT_MINUTES * 60_000, reject: false },
  );
  const cause = run.timedOut
    ? `Pulumi did not finish in ${LIMIT_MINUTES} minutes.`
    : run.stderr || "Pulumi did not run. Is it on PATH?";
  return readEvents(run.stdout ?? "", cause, run.failed);
}
