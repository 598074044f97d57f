import type { FetchOptions } from "make-fetch-happen";
import { isMap } from "../common/values";

export interface Answer {
  readonly status: number;
  /** Its Content-Type. */
  readonly type: string;
  readonly text: string;
  readonly retryAfterSeconds?: number;
}

/** A failure's message is only its code, such as ECONNREFUSED, since the rest could quote a token. */
export async function request(url: string, options: FetchOptions): Promise<Answer> {
  // Loaded only here, since most runs ask nothing. Unlike Node's own fetch, it takes a CA and follows HTTPS_PROXY.
  const { default: fetch } = await import("make-fetch-happen");
  try {
    const response = await fetch(url, { ...options, retry: 0 });
    const { status, headers } = response;
    const retryAfterSeconds = Number(headers.get("retry-after")) || undefined;
    return { status, type: headers.get("content-type") ?? "", text: await response.text(), retryAfterSeconds };
  } catch (failure) {
    throw new Error(isMap(failure) && typeof failure.code === "string" ? failure.code : "timeout");
  }
}

/** Both Kubernetes and DigitalOcean explain a refusal in the field `message`. */
export function reasonIn({ text }: Answer): string {
  try {
    const body: unknown = JSON.parse(text);
    return isMap(body) && typeof body.message === "string" ? body.message : "";
  } catch {
    return "";
  }
}

/** The status that a visitor gets, with no redirect followed. */
export type Visit = (url: string) => Promise<number>;

export const visit: Visit = async (url) => (await request(url, { redirect: "manual", timeout: 10_000 })).status;
