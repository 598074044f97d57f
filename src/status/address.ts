// The public address as a visitor meets it, and the load balancer and the certificate behind it.
import { findCertificate, readLoadBalancer } from "../clients/digitalocean/look-ups";
import { ifFound } from "../clients/errors";
import { followOwnRedirects } from "../clients/http";
import { lastWarningEvent } from "../clients/kubernetes/events";
import { SERVICE } from "../clients/kubernetes/kinds";
import { error, type Finding } from "../common/findings";
import { messageOf } from "../common/values";
import { count, inUtc } from "../common/wording";
import { parseSettings } from "../config/parse";
import type { DeployedStack, Stack } from "../deployed/stack";
import { addressesIn, LOAD_BALANCER_ID } from "../edge/annotations";
import { rulesOnWholeSite } from "../nginx/access-rules";
import type { Section } from "./section";

/** DigitalOcean renews its own certificates 30 days before their end. */
const EXPIRY_DAYS = 14;

/** Undefined for a site with no load balancer. */
export function urlOf({ deployed: { url, loadBalancer, servedCertificate }, raw }: Stack): string | undefined {
  if (!loadBalancer) return undefined;
  // A project of the user's own may export no url.
  const hostname = servedCertificate && parseSettings(raw).read(["web.loadBalancer"])?.web.loadBalancer?.hostname;
  return url ?? (hostname ? `https://${hostname}` : loadBalancer.ip && `http://${loadBalancer.ip}`);
}

export async function visitSite(stack: Stack, url: string): Promise<Section<{ url: string; status: number | null }>> {
  const end = await followOwnRedirects(url, stack.visit, stack.deployed.aliases ?? []).catch(messageOf);
  const [answer, path] = typeof end === "string" ? [end] : [end.status, end.path];
  const status = typeof answer === "number" ? answer : null;
  // A redirect may lead to a part of the site that asks for a password.
  const isRestricted = path !== undefined || rulesOnWholeSite(stack.deployed.published?.nginx ?? "").length > 0;
  const isByRule = isRestricted && (status === 401 || status === 403);
  const text = `${url} ${path ? `redirects to ${path}, which ` : ""}${status ? `answers ${status}` : `does not answer (${answer})`}${isByRule ? ", as web.nginx says" : ""}`;
  const section = { facts: { url, status }, lines: [["Address", text] as const] };
  if (isByRule || (status && status < 400)) return section;
  return {
    ...section,
    problems: [
      error(
        "site-down",
        "address",
        `${text}. ${path ? "Fix that rule or add the page, and run `pulumi up`." : adviceOn(answer, url)}`,
      ),
    ],
  };
}

function adviceOn(answer: number | string, url: string): string {
  if (answer === 403 || answer === 404) return "Check that the site has an index.html, and run `pulumi up`.";
  if (answer === "ENOTFOUND") return "Check the domain's name servers, and run `pulumi up --refresh`.";
  return `If nothing else here explains that, see \`curl -v ${url}\`.`;
}

export async function checkLoadBalancer(
  stack: DeployedStack,
): Promise<Section<{ id: string | null; ip: string | null }>> {
  const { kubernetes, statefulSet, cloud, deployed } = stack;
  const name = `${statefulSet.name}-public`;
  const service = await ifFound(kubernetes.objects(SERVICE, statefulSet.namespace).read(name));
  const id = service?.metadata.annotations[LOAD_BALANCER_ID];
  const { ip } = addressesIn(service?.status);
  const facts = { id: id ?? null, ip: ip ?? null };
  const problem = (text: string): Section<typeof facts> => ({
    facts,
    lines: [],
    problems: [error("load-balancer-gone", "load balancer", text)],
  });

  if (!service) return problem(`someone has deleted its Service, ${name}. Run \`pulumi up --refresh\`.`);
  if (ip && ip !== deployed.loadBalancer?.ip) {
    const text = `it was deleted and made anew, at ${ip} in place of ${deployed.loadBalancer?.ip}.`;
    return problem(`${text} Run \`pulumi up --refresh\`, so that the DNS records follow.`);
  }
  const live = id && (await ifFound(readLoadBalancer(cloud, id)));
  if (live && live.status === "active") return { facts, lines: [["Load balancer", `active at ${ip}`]] };
  if (id && !live) {
    const remake = `kubectl -n ${statefulSet.namespace} delete service ${name}`;
    return problem(`someone has deleted it at DigitalOcean. Run \`${remake}\`, and then \`pulumi up --refresh\`.`);
  }
  const events = await lastWarningEvent(kubernetes, service);
  return problem(`it is not active${events}. See \`kubectl -n ${statefulSet.namespace} describe service ${name}\`.`);
}

export async function checkCertificate(
  { cloud, clock, deployed }: Stack,
  name: string,
): Promise<Section<{ name: string; expiresAt: Date | null }>> {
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
  const fix =
    deployed.certificate?.name === name
      ? "Its renewal has failed: check the domain's name servers and CAA records, and see `doctl compute certificate list`."
      : "Upload a new one, set web.loadBalancer.certificateName, and run `pulumi up`.";
  return { facts, lines: [["Certificate", text]], problems: days < EXPIRY_DAYS ? problem(`it ${text}. ${fix}`) : [] };
}
