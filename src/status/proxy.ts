// Whether each path of web.proxy has a pod behind it.
import { ifFound } from "../clients/errors";
import { ENDPOINT_SLICE, SERVICE } from "../clients/kubernetes/kinds";
import { error } from "../common/findings";
import { count } from "../common/wording";
import type { DeployedStack } from "../deployed/stack";
import { upstreamOf, type ProxyConfig } from "../nginx/proxy";
import type { Section } from "./section";

type ProxyFacts = ProxyConfig & { readonly readyPods: number };

/** As they are deployed. */
export function proxiesIn(rules = ""): ProxyConfig[] {
  return [...rules.matchAll(/^web\.proxy (.*)\t(.*)$/gm)].map(([, path, to]) => ({ path, to }));
}

async function look(
  { kubernetes, statefulSet }: DeployedStack,
  proxy: ProxyConfig,
): Promise<{ readyPods: number; why?: string }> {
  const { service, namespace, port } = upstreamOf(proxy, statefulSet.namespace);
  const [found, slices] = await Promise.all([
    ifFound(kubernetes.objects(SERVICE, namespace).read(service)),
    kubernetes.objects(ENDPOINT_SLICE, namespace).list({ "kubernetes.io/service-name": service }),
  ]);
  const readyPods = slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .filter(({ conditions }) => conditions.ready).length;
  const ports = found?.spec.ports.map((one) => one.port) ?? [];
  if (!found) {
    return { readyPods, why: `the namespace ${namespace} has no Service ${service}. Deploy it, or fix web.proxy` };
  }
  if (ports.length > 0 && !ports.includes(Number(port))) {
    return { readyPods, why: `the Service ${service} has no port ${port}, but ${ports.join(" and ")}. Fix web.proxy` };
  }
  const see = `See \`kubectl -n ${namespace} describe service ${service}\``;
  return { readyPods, why: readyPods === 0 ? `the Service ${service} has no ready pod. ${see}` : undefined };
}

export async function checkProxies(
  stack: DeployedStack,
  proxies: readonly ProxyConfig[],
): Promise<Section<ProxyFacts[]>> {
  const seen = await Promise.all(proxies.map(async (proxy) => ({ ...proxy, ...(await look(stack, proxy)) })));
  const well = seen.filter(({ why }) => !why).length;
  return {
    facts: seen.map(({ path, to, readyPods }) => ({ path, to, readyPods })),
    lines: [["Proxy", `${well} of ${count(seen.length, "path")} with a ready pod`]],
    problems: seen.flatMap(({ path, why }) =>
      why ? error("upstream-down", path, `it answers 502, since ${why}.`) : [],
    ),
  };
}
