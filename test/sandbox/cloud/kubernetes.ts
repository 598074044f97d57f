// The fake cloud's own connection to the API server.
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { text } from "node:stream/consumers";
import type { meta } from "@pulumi/kubernetes/types/output";

export const inSandbox = (...parts: string[]): string => path.join(process.env.SANDBOX ?? "", ...parts);
export const certificateAuthority = fs.readFileSync(inSandbox("certificates/apiserver.crt"));
const [token] = fs.readFileSync(inSandbox("administrator.csv"), "utf8").split(",");
const agent = new https.Agent({ ca: certificateAuthority, keepAlive: true });

/** A PATCH is a merge patch. An object that is gone, or there already, is no error. */
export function send(method: string, route: string, body?: object): Promise<string> {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  const headers = { authorization: `Bearer ${token}`, "content-type": type };
  return new Promise((resolve, reject) => {
    const request = https.request(`https://localhost:6443${route}`, { method, headers, agent }, (response) => {
      const status = response.statusCode ?? 500;
      const accepted = status < 300 || status === 404 || status === 409;
      text(response).then(
        (reply) => (accepted ? resolve(reply) : reject(new Error(`${method} ${route}: ${reply}`))),
        reject,
      );
    });
    request.on("error", reject).end(body && JSON.stringify(body));
  });
}

export async function list<Item>(route: string): Promise<Item[]> {
  return (JSON.parse(await send("GET", route)) as { items: Item[] }).items;
}

/** It goes up with every write, to an object of any kind. */
export async function currentRevision(): Promise<string> {
  const { metadata } = JSON.parse(await send("GET", "/api/v1/namespaces?limit=1")) as { metadata: meta.v1.ListMeta };
  return metadata.resourceVersion;
}

export function routeOf(kind: string, { name, namespace }: meta.v1.ObjectMeta): string {
  return namespace ? `/api/v1/namespaces/${namespace}/${kind}/${name}` : `/api/v1/${kind}/${name}`;
}
