// Single calls to a cluster's API server. The provider has no look-up, and fails the run on reading what is not there.
import { isMap } from "./values";

export interface ClusterAccess {
  readonly server: string;
  /** In base64, as in a kubeconfig. */
  readonly certificateAuthority: string;
  readonly token: string;
}

const LIMIT_SECONDS = 15;

/** The object at a path such as /api/v1/namespaces/web, or undefined if there is none. */
export const readObject = (access: ClusterAccess, path: string): Promise<unknown> => call(access, "GET", path);

export async function patchObject(access: ClusterAccess, path: string, changes: object): Promise<void> {
  await call(access, "PATCH", `${path}?fieldManager=doks-nginx`, JSON.stringify(changes));
}

/** No error quotes the token. */
async function call(access: ClusterAccess, method: string, path: string, body?: string): Promise<unknown> {
  const { server, certificateAuthority, token } = access;
  // Loaded only here, since most runs ask nothing. Unlike Node's own fetch, it takes a CA and follows HTTPS_PROXY.
  const { default: fetch } = await import("make-fetch-happen");
  const response = await fetch(server + path, {
    ca: Buffer.from(certificateAuthority, "base64"),
    method,
    body,
    headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/merge-patch+json" }) },
    timeout: LIMIT_SECONDS * 1000,
    retry: 0,
  }).catch((failure: unknown) => {
    const cause = isMap(failure) && typeof failure.code === "string" ? failure.code : "timeout";
    throw new Error(`No answer from ${server} (${cause}). Is it upgrading, or behind cluster.controlPlaneFirewall?`);
  });
  const text = await response.text();
  if (response.status === 404) return undefined;
  if (response.status !== 200) throw new Error(`${server} answered ${response.status}.`);
  return JSON.parse(text);
}
