import * as pulumi from "@pulumi/pulumi";

/** Long enough for the provider's own retries. It sets no limit itself, and would wait for ever. */
const LIMIT_SECONDS = 45;

const ADVICE: readonly [RegExp, string][] = [
  [/\b401\b/, "DigitalOcean does not accept the token. Check DIGITALOCEAN_TOKEN, or digitalocean:token if it is set."],
  [/\b403\b/, "The token lacks a scope for this."],
  [/\b429\b/, "The token is over its rate limit. Try again in a minute."],
  [/\b5\d\d\b|no answer/, "DigitalOcean's API is in trouble. Try again later."],
];

/** Awaits a question to DigitalOcean, within a time limit. A failure names the question and the cause. */
export async function lookUp<T>(what: string, answer: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const limit = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${LIMIT_SECONDS} s`)), LIMIT_SECONDS * 1000);
  });
  try {
    return await Promise.race([answer, limit]);
  } catch (failure) {
    const cause = (failure instanceof Error ? failure.message : String(failure)).replace(/\s+/g, " ").trim();
    const advice = ADVICE.find(([pattern]) => pattern.test(cause))?.[1] ?? "";
    throw new pulumi.RunError(`Could not look up ${what} (${cause}). ${advice}`.trim());
  } finally {
    clearTimeout(timer);
  }
}
