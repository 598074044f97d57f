// The one way into the sandbox: a port on the machine's own loopback, joined by a socket file to a proxy inside.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import { pipeline } from "node:stream";

const socketIn = (home: string) => path.join(home, "door.sock");

/** Outside. Gives the address for a browser. */
export async function openDoor(home: string): Promise<string> {
  const server = net.createServer((client) =>
    pipeline(client, net.connect(socketIn(home)), client, () => client.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as net.AddressInfo).port}/`;
}

/** Inside. Passes each request on to the site, under the site's own name. */
export async function answerDoor(home: string, site: string): Promise<void> {
  const { protocol, hostname, host, origin } = new URL(site);
  const server = http.createServer((request, response) => {
    const options = { hostname, method: request.method, path: request.url, headers: { ...request.headers, host } };
    const upstream = (protocol === "https:" ? https : http).request({ ...options, agent: false }, (reply) => {
      // Followed as it is, a redirect to the site's name would lead the browser to the real one.
      const { location } = reply.headers;
      if (location?.startsWith(`${origin}/`)) reply.headers.location = location.slice(origin.length);
      reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
    });
    request.pipe(
      upstream.on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end())),
    );
  });
  await once(server.listen(socketIn(home)), "listening");
}
