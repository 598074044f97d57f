// The provider does not wait for an upgrade, during which the API server is away for minutes.
import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import isAtLeast from "semver/functions/gte";
import { causeOf, withTimeout } from "../clients/digitalocean/look-up";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import { error, warning } from "../common/findings";
import { findByName } from "./look-ups";

const KEY = "cluster.version";
const SECONDS = { toStart: 20, toFinish: 3600, longestPause: 60 };
const MOST_FAILURES_IN_A_ROW = 10;

export async function waitForUpgrade(name: string, slug: string): Promise<void> {
  void pulumi.log.info(`Waiting for DigitalOcean to upgrade ${name} to ${slug}.`);
  let waited = 0;
  for (let poll = 1; waited < SECONDS.toFinish; poll++) {
    const pause = Math.min(2 * poll, SECONDS.longestPause);
    await sleep(pause * 1000);
    waited += pause;

    const live = await findWithRetries(name);
    if (!live) {
      const text = "cannot follow the upgrade. If a later step fails, run `pulumi up` again once it is over.";
      return warnOrThrow([warning("upgrade-unconfirmed", KEY, text)]);
    }
    if (live.status !== "running") continue;
    if (isAtLeast(live.version, slug)) return;
    if (waited >= SECONDS.toStart) {
      const text = `the state says ${slug}, but the cluster runs ${live.version}. Run \`pulumi up --refresh\`.`;
      throw refusal(error("state-ahead", KEY, text));
    }
  }
  const text = `the upgrade to ${slug} is still running after an hour. Run \`pulumi up --refresh\` once it is over.`;
  throw refusal(error("upgrade-unconfirmed", KEY, text));
}

/** A failed poll says nothing about the upgrade, so it is tried again. */
async function findWithRetries(name: string): ReturnType<typeof findByName> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await withTimeout(KEY, `the cluster ${name}`, findByName(name));
    } catch (failure) {
      if (attempt === MOST_FAILURES_IN_A_ROW) {
        const text = `cannot follow the upgrade ${causeOf(failure)} Run \`pulumi up --refresh\` once it is over.`;
        throw refusal(error("upgrade-unconfirmed", KEY, text));
      }
      await sleep(attempt * 2000);
    }
  }
}
