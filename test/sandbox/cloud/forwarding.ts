// One port of a load balancer. It never retries, so a pod that drops a request shows.
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { pipeline } from "node:stream";
import { tlsContexts } from "./edge-api";
import type { LoadBalancer } from "./world";

export interface Backend {
  host: string;
  port: number;
}

export function forward(balancer: LoadBalancer, port: number, readyBackends: () => Backend[]): net.Server {
  const rule = () => balancer.forwarding_rules.find(({ entry_port }) => entry_port === port);
  let turn = 0;
  const nextBackend = (): Backend | undefined => readyBackends()[turn++ % readyBackends().length];

  const forwardRequest: http.RequestListener = (request, response) => {
    const protocol = rule()?.entry_protocol;
    if (protocol === "http" && port === 80 && balancer.redirect_http_to_https) {
      return void response.writeHead(307, { location: `https://${request.headers.host}${request.url}` }).end();
    }
    const backend = nextBackend();
    if (!backend) return void response.writeHead(503).end();
    const headers = {
      ...request.headers,
      connection: "close",
      "x-forwarded-proto": protocol,
      // After whatever the visitor has sent under this name.
      "x-forwarded-for": [request.headers["x-forwarded-for"] ?? [], request.socket.remoteAddress].flat().join(","),
    };
    const upstream = http.request(
      { ...backend, method: request.method, path: request.url, headers, agent: false },
      (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    request.pipe(
      upstream.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end())),
    );
  };
  const forwardBytes = (client: net.Socket) => {
    const backend = nextBackend();
    if (backend) pipeline(client, net.connect(backend), client, () => client.destroy());
    else client.destroy();
  };

  const SNICallback: https.ServerOptions["SNICallback"] = (_, use) =>
    use(null, tlsContexts.get(rule()?.certificate_id ?? ""));
  const protocol = rule()?.entry_protocol;
  if (protocol === "https") return https.createServer({ SNICallback }, forwardRequest).listen(port, balancer.ip);
  return (protocol === "http" ? http.createServer(forwardRequest) : net.createServer(forwardBytes)).listen(
    port,
    balancer.ip,
  );
}
