// Brings Pulumi's state up to date with the new pool.
import execa from "execa";
import type { Stack } from "../../stack/open";
import { TYPES } from "../../stack/state/resources";
import { factsOf } from "../report/changes";
import { runPreview } from "../report/events";

const LIMIT_MINUTES = 10;

export async function updateState({ fullName, terminal }: Stack): Promise<void> {
  terminal.log("Refreshing the cluster in Pulumi's state.");
  await pulumi("refresh", fullName, `--target=**::${TYPES.cluster}::cluster`);

  // `pulumi up` is needed to update stack outputs such as the cost, but is skipped if it would apply other edits too.
  const preview = await runPreview(fullName);
  if (preview.failed || factsOf(preview).changes.length > 0) {
    terminal.log("The stack has other changes to apply, so your next `pulumi up` will update its outputs.");
  } else {
    await pulumi("up", fullName);
  }
}

async function pulumi(command: string, stack: string, ...flags: string[]): Promise<void> {
  const quietly = ["--yes", "--skip-preview", "--non-interactive", "--suppress-outputs", "--color=never"];
  const options = { all: true, reject: false, stdin: "ignore", timeout: LIMIT_MINUTES * 60_000 } as const;
  const { failed, all } = await execa("pulumi", [command, `--stack=${stack}`, ...quietly, ...flags], options);
  if (failed) throw new Error(`\`pulumi ${command}\` failed:\n${all}`);
}
