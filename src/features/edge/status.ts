// The `status` checks of the site's public address, its load balancer and its certificate.
import { findCertificate, listLoadBalancers, readLoadBalancer } from "../../clients/digitalocean/look-ups";
import { ifFound } from "../../clients/errors";
import { followOwnRedirects } from "../../clients/http";
import { lastWarningEvent } from "../../clients/kubernetes/api";
import { SERVICE } from "../../clients/kubernetes/kinds";
import { error, type Finding } from "../../common/findings";
import { messageOf } from "../../common/values";
import { count, inUtc } from "../../common/wording";
import type { Billed, StatusChecks, StatusSection } from "../../stack/descriptions";
import { asDeployed, type DeployedStack, type Stack } from "../../stack/open";
import type { EdgeSettings, SiteAccess } from "./keys";
import { addressesIn, LOAD_BALANCER_ID, readEdge, type DeployedEdge } from "./read";

/** DigitalOcean renews its certificates 30 days before they expire, so 14 days left means that renewal has failed. */
const EXPIRY_DAYS = 14;
const MOST_LINES = 10;

export function statusChecks(stack: Stack<EdgeSettings>, site: SiteAccess): StatusChecks {
  const deployed = readEdge(stack.deployed.resources);
  const { servedCertificate } = deployed;
  const url = urlOf(stack, deployed);
  const isRestricted = site.restrictsWholeSite(site.deployedNginx(stack.deployed.resources));
  return {
    sections: {
      address: url && (() => visitNames(stack, url, deployed, isRestricted)),
      loadBalancer: stack.statefulSet && url && (() => checkLoadBalancer(asDeployed(stack), deployed)),
      certificate: servedCertificate && (() => checkExpiry(stack, deployed, servedCertificate)),
      billedLoadBalancers: !stack.statefulSet && (() => listOrphanedLoadBalancers(stack)),
    },
  };
}

function urlOf({ parse, raw }: Stack<EdgeSettings>, deployed: DeployedEdge): string | undefined {
  const { url, addresses, servedCertificate } = deployed;
  if (!addresses) return undefined;
  // A project that uses this package may not export the output `url`, so the stack file's hostname is the fallback.
  const hostname = servedCertificate && parse(raw).read(["web.loadBalancer"])?.web.loadBalancer?.hostname;
  return url ?? (hostname ? `https://${hostname}` : addresses.ip && `http://${addresses.ip}`);
}

interface Answered {
  readonly url: string;
  readonly status: number | null;
}

interface Visited extends Answered {
  /** The code of the failure, such as ECONNREFUSED, if there is no answer. */
  readonly failure?: string;
  /** The path that the redirects have led to, if there were any. */
  readonly path?: string;
  readonly text: string;
}

async function visit(stack: Stack, url: string, ownHosts: readonly string[] = []): Promise<Visited> {
  const end = await followOwnRedirects(url, stack.visit, ownHosts).catch(messageOf);
  if (typeof end === "string") return { url, status: null, failure: end, text: `${url} does not answer (${end})` };
  return { url, ...end, text: `${url} ${end.path ? `redirects to ${end.path}, which ` : ""}answers ${end.status}` };
}

async function visitNames(
  stack: Stack,
  url: string,
  deployed: DeployedEdge,
  isWholeSiteRestricted: boolean,
): Promise<StatusSection<Answered & { otherNames?: Answered[] }>> {
  const [site, ...others] = await Promise.all([
    visitSite(stack, url, deployed, isWholeSiteRestricted),
    ...[...deployed.routedHosts, ...deployed.aliases].map((name) => visitOtherName(stack, name, deployed)),
  ]);
  return {
    facts: { ...site.facts, ...(others.length > 0 && { otherNames: others.map(({ facts }) => facts) }) },
    lines: [site, ...others].flatMap(({ lines }) => lines),
    problems: [site, ...others].flatMap(({ problems }) => problems ?? []),
  };
}

async function visitSite(
  stack: Stack,
  url: string,
  deployed: DeployedEdge,
  isWholeSiteRestricted: boolean,
): Promise<StatusSection<Answered>> {
  const visited = await visit(stack, url, deployed.aliases);
  const { status, path } = visited;
  // A 401 or 403 after a redirect is not an outage, because the redirect may lead to a password-protected path.
  const isRestricted = path !== undefined || isWholeSiteRestricted;
  const isByRule = isRestricted && (status === 401 || status === 403);
  const text = `${visited.text}${isByRule ? ", as web.nginx says" : ""}`;
  const section = { facts: { url, status }, lines: [["Address", text] as const] };
  if (isByRule || (status && status < 400)) return section;
  const advice = path
    ? "Fix that rule or add the page, and run `pulumi up`."
    : (adviceOnDns(visited, deployed) ?? adviceOnAnswer(visited));
  return { ...section, problems: [error("site-down", "address", `${text}. ${advice}`)] };
}

/** Requests an alias, which only has to resolve, or a web.proxy host, which fails on no answer, a 5xx or a 421. */
async function visitOtherName(stack: Stack, name: string, deployed: DeployedEdge): Promise<StatusSection<Answered>> {
  const visited = await visit(stack, `https://${name}`);
  const { url, status, text } = visited;
  const isRouted = deployed.routedHosts.includes(name);
  const section = { facts: { url, status }, lines: isRouted ? [["Routed", text] as const] : [] };
  const onDns = adviceOnDns(visited, deployed);
  if (onDns) return { ...section, problems: [error("domain-not-hosted", name, `${text}. ${onDns}`)] };
  if (!isRouted || (status && status < 500 && status !== 421)) return section;
  const advice =
    status === 421
      ? "The site behind it refuses routed requests. Set `web.behindProxy: true` in that site's stack, and run `pulumi up` there."
      : adviceOnAnswer(visited);
  return { ...section, problems: [error("upstream-down", name, `${text}. ${advice}`)] };
}

/** Returns advice if the name does not resolve. Any address passes, as it may be a proxy's, such as Cloudflare's. */
function adviceOnDns({ url, failure }: Visited, { hostedElsewhere, addresses }: DeployedEdge): string | undefined {
  if (failure !== "ENOTFOUND" && failure !== "EAI_AGAIN") return undefined;
  return hostedElsewhere.includes(new URL(url).hostname)
    ? `The name does not resolve. At your DNS host, give it an A record for ${addresses?.ip}.`
    : "The name does not resolve. Check the domain's name servers, and run `pulumi up --refresh`.";
}

function adviceOnAnswer({ url, status }: Visited): string {
  if (status === 403 || status === 404) return "Check that the site has an index.html, and run `pulumi up`.";
  return `If nothing else here explains that, see \`curl -v ${url}\`.`;
}

async function checkLoadBalancer(
  stack: DeployedStack,
  deployed: DeployedEdge,
): Promise<StatusSection<{ id: string | null; ip: string | null }>> {
  const { kubernetes, statefulSet, cloud } = stack;
  const name = `${statefulSet.name}-public`;
  const service = await ifFound(kubernetes.objects(SERVICE, statefulSet.namespace).read(name));
  const id = service?.metadata.annotations[LOAD_BALANCER_ID];
  const { ip } = addressesIn(service?.status);
  const facts = { id: id ?? null, ip: ip ?? null };
  const problem = (text: string): StatusSection<typeof facts> => ({
    facts,
    lines: [],
    problems: [error("load-balancer-gone", "load balancer", text)],
  });

  if (!service) return problem(`someone has deleted its Service, ${name}. Run \`pulumi up --refresh\`.`);
  if (ip && ip !== deployed.addresses?.ip) {
    const text = `the load balancer was recreated, and is now at ${ip} instead of ${deployed.addresses?.ip}.`;
    return problem(`${text} Run \`pulumi up --refresh\`, so that the DNS records follow.`);
  }
  const live = id && (await ifFound(readLoadBalancer(cloud, id)));
  if (live && live.status === "active") return { facts, lines: [["Load balancer", `active at ${ip}`]] };
  if (id && !live) {
    const remake = `kubectl -n ${statefulSet.namespace} delete service ${name}`;
    return problem(`someone has deleted it at DigitalOcean. Run \`${remake}\`, and then \`pulumi up --refresh\`.`);
  }
  const events = await lastWarningEvent(kubernetes, service);
  const describe = `kubectl -n ${statefulSet.namespace} describe service ${name}`;
  return problem(`the load balancer is not active${events}. See \`${describe}\`.`);
}

async function checkExpiry(
  { cloud, clock, parse, raw }: Stack<EdgeSettings>,
  deployed: DeployedEdge,
  name: string,
): Promise<StatusSection<{ name: string; expiresAt: Date | null }>> {
  const found = await findCertificate(cloud, name);
  const expiresAt = found?.not_after ? new Date(found.not_after) : null;
  const days = Math.floor((Number(expiresAt) - clock.now()) / 86_400_000);
  const problem = (text: string): Finding[] => [error("certificate-expiring", "certificate", text)];
  const facts = { name, expiresAt };
  if (!found) {
    const text = `someone has deleted ${name}. Run \`pulumi refresh\`, and then \`pulumi up\`.`;
    return { facts, lines: [], problems: [error("certificate-gone", "certificate", text)] };
  }
  if (!expiresAt) return { facts, lines: [], problems: problem(`${name} has not been issued. Run \`pulumi up\`.`) };

  const text = days < 0 ? `expired at ${inUtc(expiresAt)}` : `expires in ${count(days, "day")}, at ${inUtc(expiresAt)}`;
  const replace = parse(raw).read(["web.loadBalancer"])?.web.loadBalancer?.certificateFromExtend
    ? "Run `pulumi up`, so that `extend` renews it."
    : "Upload a new one, set web.loadBalancer.certificateName, and run `pulumi up`.";
  const fix =
    deployed.certificate?.name === name
      ? "Its renewal has failed: check the domain's name servers and CAA records, and see `doctl compute certificate list`."
      : replace;
  return { facts, lines: [["Certificate", text]], problems: days < EXPIRY_DAYS ? problem(`it ${text}. ${fix}`) : [] };
}

/** Lists the load balancers that a deleted cluster may have left: those with a generated name and no Droplets. */
async function listOrphanedLoadBalancers({ cloud }: Stack): Promise<StatusSection<Billed[]>> {
  const orphans = (await listLoadBalancers(cloud)).filter(
    ({ name, droplet_ids }) => /^a[0-9a-f]{31}$/.test(name) && !droplet_ids?.length,
  );
  return {
    facts: orphans.map(({ id }) => ({ kind: "load balancer", id, uncertain: true })),
    lines: orphans
      .slice(0, MOST_LINES)
      .map(({ id, ip }) => ["Still billed", `a load balancer at ${ip} with no node, perhaps another stack's: ${id}`]),
  };
}
