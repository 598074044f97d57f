import * as pulumi from "@pulumi/pulumi";
import { plainError } from "./findings";

/** Long enough for the provider's own retries. It sets no limit itself, and would wait for ever. */
const LIMIT_SECONDS = 45;
/** Tells Pulumi that the program has already said why it stops. */
const EXIT_REPORTED = 32;

const ADVICE: readonly [RegExp, string][] = [
  [/\b401\b/, "DigitalOcean does not accept the token. Check DIGITALOCEAN_TOKEN, or digitalocean:token if it is set."],
  [/\b403\b/, "The token lacks a scope for this."],
  [/\b429\b/, "The token is over its rate limit. Try again in a minute."],
  [/\b5\d\d\b/, "DigitalOcean's API is in trouble. Try again later."],
];

/** Awaits a question to DigitalOcean, within a time limit. A failure names the question and the cause. */
export async function lookUp<T>(what: string, answer: Promise<T>): Promise<T> {
  const limit = setTimeout(() => {
    // Throwing would not do: the open request cannot be cancelled, and keeps the program alive.
    const logged = pulumi.log.error(`Could not look up ${what}: no answer from DigitalOcean in ${LIMIT_SECONDS} s.`);
    void logged.finally(() => process.exit(EXIT_REPORTED));
  }, LIMIT_SECONDS * 1000);
  try {
    return await answer;
  } catch (failure) {
    const cause = (failure instanceof Error ? failure.message : String(failure)).replace(/\s+/g, " ").trim();
    const advice = ADVICE.find(([pattern]) => pattern.test(cause))?.[1] ?? "";
    throw plainError(`Could not look up ${what} (${cause}). ${advice}`.trim());
  } finally {
    clearTimeout(limit);
  }
}
