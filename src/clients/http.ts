import type { FetchOptions } from "make-fetch-happen";
import { isMap } from "../common/values";

interface Answer {
  readonly status: number;
  readonly text: string;
  readonly retryAfterSeconds?: number;
  readonly location?: string;
}

/** Sends an HTTP request. A network error may quote a token, so its message is cut to its code, or else to "timeout". */
export async function request(url: string, options: FetchOptions): Promise<Answer> {
  // The import is lazy, as most runs send no request. Node's own fetch takes no CA certificate and ignores HTTPS_PROXY.
  const { default: fetch } = await import("make-fetch-happen");
  try {
    const response = await fetch(url, { ...options, retry: 0 });
    const { status, headers } = response;
    const retryAfterSeconds = Number(headers.get("retry-after")) || undefined;
    return { status, text: await response.text(), retryAfterSeconds, location: headers.get("location") ?? undefined };
  } catch (failure) {
    throw new Error(isMap(failure) && typeof failure.code === "string" ? failure.code : "timeout");
  }
}

/** Returns the `message` field, in which both Kubernetes and DigitalOcean explain an error response. */
export function reasonIn({ text }: Answer): string {
  try {
    const body: unknown = JSON.parse(text);
    return isMap(body) && typeof body.message === "string" ? body.message : "";
  } catch {
    return "";
  }
}

export type Reply = Pick<Answer, "status" | "location">;

/** Sends one GET request to the site as a visitor would, without following redirects. */
export type Visit = (url: URL) => Promise<Reply>;

export const visit: Visit = (url) => request(url.href, { redirect: "manual", timeout: 10_000 });

/** Browsers give up after 20 redirects. A longer chain is reported as 508 Loop Detected. */
const LOOP = { hops: 20, status: 508 };

/**
 * Follows redirects that stay on the host of `start` or on one of `hosts`. Returns the last HTTP status and, if a
 * redirect was followed, the last URL's path.
 */
export async function followOwnRedirects(
  start: string,
  ask: Visit,
  hosts: readonly string[],
): Promise<{ status: number; path?: string }> {
  const first = new URL(start);
  for (let [url, hops] = [first, 0]; ; hops++) {
    const { status, location } = await ask(url);
    const path = hops > 0 ? url.pathname : undefined;
    const next =
      status >= 300 && status < 400 && location && URL.canParse(location, url.href) && new URL(location, url);
    if (!next || ![first.host, ...hosts].includes(next.host)) return { status, path };
    if (hops === LOOP.hops) return { status: LOOP.status, path };
    url = next;
  }
}
