// Gets at the state, and decides whether a run may go on without it.
import { z } from "zod";
import { clients } from "../clients";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import { withOwnStackName } from "../clients/pulumi/own-stack";
import { readResourceOutputs } from "../clients/pulumi/sdk-internals";
import { EMPTY_STATE } from "../clients/pulumi/state";
import { error, warning } from "../common/findings";
import { messageOf } from "../common/values";
import type { Config } from "../config";
import type { Deployed } from ".";
import { TYPES } from "./own-resources";
import { deployedIn } from "./state";

export async function readDeployed({ protect }: Config): Promise<Deployed> {
  try {
    return deployedIn(await clients().exportOwnStack());
  } catch (failure) {
    const cause = failure instanceof z.ZodError ? z.prettifyError(failure) : messageOf(failure);
    const unreadable = `cannot read the stack's state (${cause.replace(/\s+/g, " ").trim().slice(0, 500)}).`;
    if (protect || (await mayBeProtected())) {
      const text = `${unreadable} A protected stack does not go on without its guards. Make \`pulumi stack export\` work here.`;
      throw refusal(error("state-unreadable", "protect", text));
    }
    const text = `${unreadable} This run cannot compare the stack file with what is deployed, so read its plan.`;
    warnOrThrow([warning("state-unreadable", "protect", text)]);
    return deployedIn(EMPTY_STATE);
  }
}

/** `protect: false` may be this very edit. The engine can still tell what the lock has on record, if nothing else. */
async function mayBeProtected(): Promise<boolean> {
  const answer = await withOwnStackName(readResourceOutputs).catch(() => undefined);
  if (!answer) return true;
  const resources = Object.values(answer);
  const lock = resources.find(({ type }) => type === TYPES.lock);
  return lock ? lock.outputs.protect !== false : resources.some(({ type }) => type === TYPES.cluster);
}
