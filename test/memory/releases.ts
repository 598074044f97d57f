// What follow.sh and remote.sh do to a volume, by release and not by file. The scenario `pod` runs the scripts themselves.
import { union } from "lodash";
import type { Container } from "../../src/clients/kubernetes/api";
import { LIVE } from "../../src/common/names";
import type { Json } from "../mocks/account";
import { isReady } from "./kubernetes";
import { claimsOfPod, volumeOfClaim } from "./storage";
import type { World } from "./world";

export interface Site {
  current?: string;
  previous?: string;
  applied?: string;
  kept: string[];
  /** The releases whose files all have their names in the site's root. */
  names: string[];
}

export function siteOf(world: World, pod: Json): Site {
  return (volumeOfClaim(world, claimsOfPod(pod)[0]).disk.site ??= { kept: [], names: [] });
}

export const argumentsOf = ({ spec }: Json): string[] =>
  [...(spec.initContainers ?? []), ...spec.containers].find(({ name }) => name === "publish")?.command.slice(2) ?? [];

function fetch(world: World, site: Site, id: string): boolean {
  const peers = world.canReachPeers ? world.sitePods().filter(isReady) : [];
  if (peers.some((pod) => siteOf(world, pod).kept.includes(id))) site.kept = union(site.kept, [id]);
  return site.kept.includes(id);
}

/** False if the pod must wait. A pod that is starting is given no target. */
export function follow(world: World, pod: Json, given?: string): boolean {
  const site = siteOf(world, pod);
  const target: string | undefined = given ?? world.kubernetes.find("ConfigMap", LIVE)?.data.target;
  if (!target) return site.current !== undefined;
  const [mark, step, to, settings, from, lingering, outgoingSettings, outgoing, keep] = target.split(" ");
  const complete = (id: string) => Object.assign(site, { current: id, names: [id], previous: undefined });

  const [, own] = argumentsOf(pod);
  if (settings !== own) {
    const id = outgoingSettings === own ? outgoing : to;
    return Boolean(given || (fetch(world, site, id) && complete(id)));
  }
  const isElsewhere = !given && step !== "drop" && ![from, to].includes(site.current ?? "");
  const goesAhead = isElsewhere && !(fetch(world, site, from) && complete(from));
  if (!fetch(world, site, to)) return false;
  const assets = [...site.names, site.previous].find((id) => id === lingering);
  site.names = union(site.names, [to]);
  if (step !== "add" || goesAhead) site.current = to;
  if (step === "drop" || goesAhead) {
    Object.assign(site, {
      names: [to],
      previous: assets,
      kept: site.kept.filter((id) => id === to || keep.includes(id)),
    });
  }
  site.applied = mark;
  return true;
}

export function runRemoteScript(world: World, container: Container, [command, id, target]: string[]): string {
  const pod = world.kubernetes.find("Pod", container.pod);
  const site = siteOf(world, pod);
  if (command === "receive" && world.isFull(pod)) throw new Error("the volume is full: raise web.storage");
  if (command === "receive") site.kept = union(site.kept, [id]);
  if (command === "fetch") fetch(world, site, id);
  if (command === "follow" && !follow(world, pod, target)) throw new Error("no pod has the release");
  world.watch?.();

  const { current = "", previous = "", applied = "", kept } = site;
  const home = !isReady(pod) ? "" : world.brokenReleases.has(current) ? "403" : "200";
  const isWaiting = pod.status.phase === "Pending";
  const state = { current, previous, applied, kept: kept.join(" "), home, isWaiting, isStaged: kept.includes(id) };
  const listing = command === "list" ? world.listings.get(/^kept.(\w+)/.exec(id)?.[1] ?? current) : undefined;
  return [...[...(listing ?? [])].map(([path, mark]) => `${mark} ./${path}\x1f`), JSON.stringify(state)].join("\n");
}
