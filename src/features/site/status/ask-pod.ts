// Checks the home page and web.proxy with requests from inside a pod, which need no load balancer or open firewall.
import { ifFound } from "../../../clients/errors";
import { followOwnRedirects, type Reply } from "../../../clients/http";
import type { KubernetesApi } from "../../../clients/kubernetes/api";
import { ENDPOINT_SLICE, SERVICE } from "../../../clients/kubernetes/kinds";
import { error, type Finding } from "../../../common/findings";
import { count } from "../../../common/wording";
import type { StatusSection } from "../../../stack/descriptions";
import { type Health, servingIn } from "../../../stack/health/read";
import type { DeployedStack } from "../../../stack/open";
import { refuses } from "../nginx/access-rules";
import { proxiedLocations } from "../nginx/proxied-locations";
import { type ProxyConfig, routeOf, upstreamOf } from "../nginx/proxy";
import { allIn, tryParseNginx } from "../nginx/syntax";

const SECONDS = 8;
/** Sends a request with curl or wget, if the image has one. Doks-Nginx-Peer stops nginx from trying other pods. */
const SCRIPT = `set -- --header "Doks-Nginx-Peer: 1" --header "Host: \${2:-127.0.0.1}" "http://127.0.0.1$1"
if command -v curl >/dev/null; then timeout ${SECONDS} curl -gsI "$@"
elif command -v wget >/dev/null; then timeout ${SECONDS} wget -S --spider "$@" 2>&1
else exit 0; fi
echo asked`;

/** Returns the status 0 if nginx did not answer in time, and undefined if no ready pod can run the request. */
async function askPod(
  kubernetes: KubernetesApi,
  health: Health,
  path: string,
  host?: string,
): Promise<Reply | undefined> {
  const container = servingIn(health).at(0)?.pod?.container;
  if (!container) return undefined;
  const command = ["sh", "-c", SCRIPT, "ask", path, ...(host ? [host] : [])];
  const output = await kubernetes.exec(container, command, undefined, 2 * SECONDS).catch(() => "");
  if (!output.endsWith("asked")) return undefined;
  // wget follows a redirect by itself, so only the first response in the output counts.
  const [, first = ""] = output.split(/^\s*HTTP\/\S+ /m);
  return { status: parseInt(first) || 0, location: /^\s*location: *(\S+)/im.exec(first)?.[1] };
}

/** Reports a home page that redirects to a failing path. `hosts` are the site's own host names. */
export async function checkHomePage(kubernetes: KubernetesApi, health: Health, hosts: string[]): Promise<Finding[]> {
  const ask = async ({ pathname, search }: URL): Promise<Reply> =>
    (await askPod(kubernetes, health, pathname + search)) ?? { status: 0 };
  const { status, path } = await followOwnRedirects("http://127.0.0.1/", ask, hosts);
  // A 401 or a 403 is no failure, because an access rule may refuse the pod's own address.
  if (path === undefined || status < 400 || status === 401 || status === 403) return [];
  const fix = "Fix that rule or add the page, and run `pulumi up`.";
  return [error("site-down", "home page", `/ redirects to ${path}, which answers ${status}. ${fix}`)];
}

/** `readyPods` counts the ready endpoints of the upstream's Service. It is undefined for an external upstream. */
type ProxyFacts = ProxyConfig & { readonly readyPods?: number; readonly whyUnchecked?: string };
type UpstreamHealth = { readonly facts: ProxyFacts; readonly why?: string };

/** These statuses mean that an upstream is down. Any other, such as a 404 for the bare prefix, shows that it works. */
const UPSTREAM_FAILURES = [0, 502, 503, 504, 508];

function failureIn(reply: Reply | undefined): string | undefined {
  if (!reply || !UPSTREAM_FAILURES.includes(reply.status)) return undefined;
  return reply.status === 0 ? "no answer" : `a ${reply.status}`;
}

/** Tells whether an access rule of web.nginx may answer the request for an entry's path before the upstream does. */
function isRestricted(nginx: string, proxy: ProxyConfig): boolean {
  const top = tryParseNginx(nginx) ?? [];
  const location = proxiedLocations(top, [proxy]).at(0);
  return !!location && allIn([...top, ...location.block].filter(({ name }) => name !== "location")).some(refuses);
}

async function checkUpstream(
  stack: DeployedStack,
  proxy: ProxyConfig,
  nginx: string,
  health: Health,
): Promise<UpstreamHealth> {
  const { kubernetes, statefulSet } = stack;
  const upstream = upstreamOf(proxy, statefulSet.namespace);
  const ask = (): Promise<Reply | undefined> => askPod(kubernetes, health, proxy.path ?? "/", proxy.host);
  if (!upstream.service) {
    const reply = await ask();
    if (!reply) return { facts: { ...proxy, whyUnchecked: "no pod could send the request" } };
    if ([401, 403].includes(reply.status) && isRestricted(nginx, proxy)) {
      return { facts: { ...proxy, whyUnchecked: `the ${reply.status} may come from the site's own access rules` } };
    }
    const failure = failureIn(reply);
    const log = `kubectl -n ${statefulSet.namespace} logs statefulset/${statefulSet.name} -c nginx`;
    const why = failure && `a request to ${upstream.host} gets ${failure}. For the cause, see \`${log}\``;
    return { facts: proxy, why };
  }
  const [{ name: service, namespace }, port] = [upstream.service, upstream.port];
  const [found, slices] = await Promise.all([
    ifFound(kubernetes.objects(SERVICE, namespace).read(service)),
    kubernetes.objects(ENDPOINT_SLICE, namespace).list({ "kubernetes.io/service-name": service }),
  ]);
  const endpoints = slices.flatMap((slice) => slice.endpoints ?? []);
  const readyPods = endpoints.filter(({ conditions }) => conditions.ready).length;
  const facts = { ...proxy, readyPods };
  const down = (why: string): UpstreamHealth => ({ facts, why });

  if (!found) return down(`the namespace ${namespace} has no Service ${service}. Deploy it, or fix web.proxy`);
  const ports = found.spec.ports.map((one) => one.port);
  if (ports.length > 0 && !ports.includes(port)) {
    return down(`the Service ${service} has no port ${port}, but ${ports.join(" and ")}. Fix web.proxy`);
  }
  const see = `See \`kubectl -n ${namespace} describe service ${service}\``;
  if (readyPods === 0) return down(`the Service ${service} has no ready pod. ${see}`);

  // Ready endpoints are no proof, since a pod with no readiness probe stays ready when its server dies. Send a request.
  const reply = await ask();
  if (reply?.status === 421) {
    const fix = `Set \`web.behindProxy: true\` in the stack of the namespace ${namespace}`;
    return down(`the Service ${service} answers 421. ${fix}`);
  }
  const result = failureIn(reply);
  if (!result) return { facts };
  return down(`a request gets ${result}, although the Service ${service} has ${count(readyPods, "ready pod")}. ${see}`);
}

export async function checkProxies(
  stack: DeployedStack,
  proxies: readonly ProxyConfig[],
  nginx: string,
  health: Health,
): Promise<StatusSection<ProxyFacts[]>> {
  const seen = await Promise.all(proxies.map((proxy) => checkUpstream(stack, proxy, nginx, health)));
  const well = seen.filter(({ why, facts }) => !why && !facts.whyUnchecked).length;
  const total = count(seen.length, proxies.some(({ host }) => host) ? "route" : "path");
  const unchecked = seen.flatMap(({ facts }) =>
    facts.whyUnchecked ? `${routeOf(facts)} was not checked, because ${facts.whyUnchecked}` : [],
  );
  return {
    facts: seen.map(({ facts }) => facts),
    lines: [["Proxy", [`${well} of ${total} up`, ...unchecked].join("; ")]],
    problems: seen.flatMap(({ facts, why }) =>
      why ? error("upstream-down", routeOf(facts), `it is down: ${why}.`) : [],
    ),
  };
}
