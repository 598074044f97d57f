// Adds up the CPU and memory that one pod requests, with the containers that web.podTemplate adds.
import { filter, get, isEqual, sumBy } from "lodash";
import { z } from "zod";
import { amountOf } from "../../common/quantities";
import { DEFAULT_RESOURCES } from "../../core/args";
import type { WebConfig } from "./schema";

export interface PodRequests {
  readonly millicores: number;
  readonly mebibytes: number;
}

const amounts = z.record(z.string(), z.coerce.string()).catch({});
const containers = z
  .array(
    z.object({
      name: z.string(),
      restartPolicy: z.unknown().optional(),
      resources: z.object({ requests: amounts, limits: amounts }).catch(DEFAULT_RESOURCES),
    }),
  )
  .catch([]);

/** Returns the total CPU and memory requests of a pod spec. `ofNginx`, if given, replaces nginx's own requests. */
export function requestsIn(spec: unknown, ofNginx?: Record<string, string>): PodRequests {
  const listed = containers.parse(get(spec, "containers")).filter(({ name }) => !ofNginx || name !== "nginx");
  const inits = containers.parse(get(spec, "initContainers"));
  // An init container that always restarts is a sidecar. It keeps running beside every container that starts later.
  const sidecarsIn = (some: typeof inits): typeof inits => filter(some, { restartPolicy: "Always" });

  function total(resource: string): number {
    // If a container sets a limit but no request, Kubernetes uses the limit as the request.
    const requestOf = ({ resources: { requests, limits } }: (typeof listed)[number]): number =>
      amountOf(requests[resource] ?? limits[resource] ?? "0") || 0;
    const running = amountOf(ofNginx?.[resource] ?? "0") + sumBy([...listed, ...sidecarsIn(inits)], requestOf);
    const starting = inits.map((init, index) => sumBy([init, ...sidecarsIn(inits.slice(0, index))], requestOf));
    return Math.max(running, ...starting);
  }
  return { millicores: Math.round(total("cpu") * 1000), mebibytes: Math.ceil(total("memory") / 2 ** 20) };
}

export const requestsOf = (web: WebConfig): PodRequests => requestsIn(web.podTemplate?.spec, web.resources.requests);

/** Returns a suffix for the advice "lower web.resources.requests", or "" if added containers request nothing more. */
export const orAddedRequests = (web: WebConfig): string =>
  isEqual(requestsOf(web), requestsIn({}, web.resources.requests)) ? "" : " or the requests of the added containers";
