// An HTTPS proxy on the sandbox's loopback, which counts what its clients send.
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { pipeline } from "node:stream";

const PORT = 3128;

export async function countingProxy(onBytes: (count: number) => void) {
  const server = http.createServer().on("connect", ({ url = "" }, client: net.Socket) => {
    const { hostname, port } = new URL(`http://${url}`);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, net.connect(Number(port), hostname), client, () => undefined);
    client.on("data", (chunk) => onBytes(chunk.length));
  });
  await once(server.listen(PORT, "127.0.0.1"), "listening");
  // The fake DigitalOcean speaks plain HTTP.
  const env = {
    HTTPS_PROXY: `http://127.0.0.1:${PORT}`,
    NO_PROXY: new URL(process.env.DIGITALOCEAN_API_URL!).hostname,
  };
  return { env, close: () => void server.close() };
}
