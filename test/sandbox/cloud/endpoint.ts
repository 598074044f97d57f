// A cluster's addresses, in front of the one real API server. Each cluster has a public port of its own.
import { once } from "node:events";
import net from "node:net";
import ipaddr from "ipaddr.js";
import type { Cluster } from "./cluster-models";
import { CLIENT_ADDRESS, world } from "./world";

let nextPort = 16443;

function isReachable(cluster: Cluster): boolean {
  const { enabled, allowed_addresses = [] } = cluster.control_plane_firewall ?? {};
  const covers = (range: string) =>
    ipaddr.parse(CLIENT_ADDRESS).match(ipaddr.parseCIDR(range.includes("/") ? range : `${range}/32`));
  return (
    world.cluster === cluster && cluster.status.state === "running" && (!enabled || allowed_addresses.some(covers))
  );
}

function relay(isOpen: () => boolean): net.Server {
  return net.createServer({ noDelay: true }, (client) => {
    const apiServer = net.connect({ port: 6443, host: "127.0.0.1", noDelay: true });
    const hangUp = () => [client, apiServer].forEach((socket) => socket.destroy());
    for (const socket of [client, apiServer]) socket.on("error", hangUp).on("close", hangUp);
    client.on("data", (data) => (isOpen() ? apiServer.write(data) : hangUp()));
    apiServer.pipe(client);
  });
}

export async function openEndpoint(cluster: Cluster): Promise<string> {
  const port = nextPort++;
  await once(relay(() => isReachable(cluster)).listen(port, "127.0.0.1"), "listening");
  return `https://localhost:${port}`;
}

/** Opens the address that pods reach through the Service `kubernetes`, as api-server-endpoint.yaml declares it. */
export function openServiceAddress(): void {
  relay(() => world.cluster?.status.state === "running").listen(16443, "10.244.0.1");
}
