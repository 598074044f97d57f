import * as pulumi from "@pulumi/pulumi";
import { error, format } from "../../common/findings";
import { messageOf } from "../../common/values";
import { EXIT_REPORTED, plainError } from "../pulumi/sdk-internals";

/** Long enough for the provider's own retries. It sets no limit itself, and would wait for ever. */
const LIMIT_SECONDS = 45;

const ADVICE = [
  {
    status: /^401/,
    text: "DigitalOcean does not accept the token. Check DIGITALOCEAN_TOKEN, or digitalocean:token if it is set.",
  },
  { status: /^403/, text: "The token lacks a scope for this." },
  { status: /^429/, text: "The token is over its rate limit. Try again in a minute." },
  { status: /^5/, text: "DigitalOcean's API is in trouble. Try again later." },
];

/** The HTTP status in one of the provider's errors, which read "GET <address>: 403 <reason>". */
export const statusIn = (failure: unknown): string => /: (\d{3})\b/.exec(messageOf(failure))?.[1] ?? "";

/** What went wrong, on one line, and what to do about it. */
export function causeOf(failure: unknown): string {
  const advice = ADVICE.find(({ status }) => status.test(statusIn(failure)))?.text ?? "";
  return `(${messageOf(failure).replace(/\s+/g, " ").trim()}). ${advice}`.trim();
}

const failed = (key: string, text: string): string => format(error("look-up-failed", key, text));

/** Awaits a question to DigitalOcean, and ends the program if there is no answer in time. */
export async function withTimeout<T>(key: string, what: string, answer: Promise<T>): Promise<T> {
  const limit = setTimeout(() => {
    const text = `could not look up ${what}: no answer from DigitalOcean in ${LIMIT_SECONDS} s.`;
    // Throwing would not do: the open request cannot be cancelled, and keeps the program alive.
    void pulumi.log.error(failed(key, text)).finally(() => process.exit(EXIT_REPORTED));
  }, LIMIT_SECONDS * 1000);
  return answer.finally(() => clearTimeout(limit));
}

/** The same, for an answer that the run cannot do without. A failure names the question and the cause. */
export async function lookUp<T>(key: string, what: string, answer: Promise<T>): Promise<T> {
  try {
    return await withTimeout(key, what, answer);
  } catch (failure) {
    throw plainError(failed(key, `could not look up ${what} ${causeOf(failure)}`));
  }
}
