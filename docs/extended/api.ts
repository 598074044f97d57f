// A small API in the site's namespace. `web.proxy: [{ path: /api/, to: "http://api:8080" }]` puts it behind /api/.
import { Deployment } from "@pulumi/kubernetes/apps/v1";
import { Service } from "@pulumi/kubernetes/core/v1";
import type doksNginx from "doks-nginx";

const SERVER = `require("http").createServer(({ url, headers }, response) => {
  const { host, "x-forwarded-for": visitor, "x-forwarded-proto": scheme } = headers;
  response.setHeader("Content-Type", "application/json").end(JSON.stringify({ url, host, visitor, scheme }));
}).listen(8080);
process.on("SIGTERM", () => process.exit());`;

export function declareApi({ provider, namespace }: doksNginx.Handles): { resources: [Deployment, Service] } {
  const labels = { app: "api" };
  const metadata = { name: "api", namespace: namespace.metadata.name };
  const container = {
    name: "api",
    image: "docker.io/library/node:24.19.0-alpine",
    command: ["node", "--eval", SERVER],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 2 },
    // The namespace enforces the `restricted` level.
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
  };
  const template = { metadata: { labels }, spec: { containers: [container] } };
  const spec = { selector: { matchLabels: labels }, template };
  const service = { selector: labels, ports: [{ port: 8080 }] };
  return {
    resources: [
      new Deployment("api", { metadata, spec }, { provider }),
      new Service("api", { metadata, spec: service }, { provider }),
    ],
  };
}
