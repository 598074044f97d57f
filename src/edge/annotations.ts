// What DigitalOcean's controller reads from the load balancer's Service, and writes to it.
import { isIPv4, isIPv6 } from "node:net";
import { z } from "zod";

/** It sets a load balancer up from the annotations that start like this. */
export const ANNOTATION_PREFIX = "service.beta.kubernetes.io/do-loadbalancer-";
export const LOAD_BALANCER_ID = "kubernetes.digitalocean.com/load-balancer-id";

const serviceStatus = z.object({
  loadBalancer: z.object({ ingress: z.array(z.object({ ip: z.string().default("") })) }),
});

export function addressesIn(status: unknown): { ip?: string; ipv6?: string } {
  const all = serviceStatus.safeParse(status).data?.loadBalancer.ingress.map(({ ip }) => ip) ?? [];
  return { ip: all.find(isIPv4), ipv6: all.find(isIPv6) };
}
