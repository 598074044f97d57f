// The stand-in provider's client for the DigitalOcean API, with the real one's retries and its lack of a time limit.
import { setTimeout as sleep } from "node:timers/promises";
import { isEmpty } from "lodash";

export const settings = { token: "", apiEndpoint: "", httpRetryMax: 4 };

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function call<Reply>(method: string, path: string, body?: object): Promise<Reply> {
  const url = new URL(path, settings.apiEndpoint);
  const headers = { authorization: `Bearer ${settings.token}`, "content-type": "application/json" };
  for (let retries = 0; ; retries++) {
    const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
    const reply = JSON.parse((await response.text()) || "{}") as Reply & { message?: string };
    if (response.ok) return reply;
    const mayPass = response.status === 429 || response.status >= 500;
    if (!mayPass || retries >= settings.httpRetryMax) {
      throw new HttpError(response.status, `${method} ${url.href}: ${response.status} ${reply.message}`);
    }
    await sleep(1000 * 2 ** retries);
  }
}

/** The real provider builds some lists as Go slices that stay nil when they are empty, and JSON has null for those. */
export const nullIfEmpty = <T>(list: T): T | null => (isEmpty(list) ? null : list);

export function unlessGone(error: unknown): undefined {
  if (error instanceof HttpError && error.status === 404) return undefined;
  throw error;
}

/** The real provider polls every ten seconds. */
export async function poll(isDone: () => Promise<boolean>): Promise<void> {
  do await sleep(500);
  while (!(await isDone()));
}
