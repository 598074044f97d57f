// What nginx must know about the load balancer. The pods load a change while they run: see edge/reload-aliases.ts.

export interface Names {
  readonly hostname?: string;
  readonly aliases: readonly string[];
}

/** The load balancer reaches a pod by way of a node, so from an address in the VPC or the cluster. */
const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];

export function edgeConf(loadBalancer: Names | undefined): string {
  if (!loadBalancer) return "";
  const { hostname, aliases } = loadBalancer;
  const lines = PRIVATE_RANGES.map((range) => `set_real_ip_from ${range};`);
  if (aliases.length > 0) {
    lines.push(`server { listen 80; server_name ${aliases.join(" ")}; return 301 https://${hostname}$request_uri; }`);
  }
  return `${lines.join("\n")}\n`;
}

export const aliasesIn = (conf: string): string[] => /server_name (.*?);/.exec(conf)?.[1].split(" ") ?? [];
