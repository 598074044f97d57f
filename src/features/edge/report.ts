// Describes changes to the site's public address in the pull request report.
import { difference, partition } from "lodash";
import {
  isRemoval,
  withoutFields,
  type Description,
  type PreviewFacts,
  type ResourceChange,
  type Risk,
} from "../../stack/descriptions";
import {
  ANNOTATION_PREFIX,
  CERTIFICATE,
  CONFIG_MAP_ID,
  LOAD_BALANCER,
  readEdge,
  RECORD_TYPE,
  type DeployedEdge,
} from "./read";

export function describeEdge(preview: PreviewFacts): Description {
  const [before, after] = [readEdge(preview.before), readEdge(preview.after)];
  const risk = riskToAddress(before, after);
  const titles: Description["titles"] = {
    [LOAD_BALANCER]: "The load balancer",
    [CERTIFICATE]: "The certificate",
    [`${RECORD_TYPE}::site`]: "The hostname's DNS record",
    [`${RECORD_TYPE}::site AAAA`]: "The hostname's IPv6 record",
    [CONFIG_MAP_ID]: "nginx's trusted addresses and redirects",
  };

  function amend(change: ResourceChange): Partial<ResourceChange> | undefined {
    const { id, kind, name, action } = change;
    if (id === CERTIFICATE) return withoutFields(change, /^name$/);
    if (id === CONFIG_MAP_ID) return withoutFields(change, /^data|doks-nginx\//);
    if (kind === "DnsRecord") {
      const title = titles?.[id] ?? `The DNS record of ${preview.quote.code(name)}`;
      return { title, risk: (action !== "create" && risk) || "safe" };
    }
    const prefix = `metadata.annotations.${ANNOTATION_PREFIX}`;
    const values = change.values.map((one) => ({ ...one, field: one.field.replace(prefix, "") }));
    if (id !== LOAD_BALANCER) return kind === "Service" ? { values } : undefined;
    return {
      ...withoutFields({ values }, /^certificate-(name|id)$|doks-nginx\//),
      risk: isRemoval(change) ? "takes the site down" : "safe",
    };
  }

  const shutsVisitorsOut = before.addresses && !after.addresses;
  const access = [...describeAddress(before, after, preview), ...describeProxies(before, after, preview)];
  return { access, risk, shutsVisitorsOut, titles, amend };
}

function* describeAddress(before: DeployedEdge, after: DeployedEdge, preview: PreviewFacts): Iterable<string> {
  const { changes, quote } = preview;
  const address = after.hostname
    ? quote.code(`https://${after.hostname}`)
    : "the load balancer's IP address, over plain HTTP";
  if (!after.addresses) {
    if (before.addresses) {
      yield "**This gives up the public address of the site.** It can no longer be reached from the internet.";
    }
    return;
  }
  if (!before.addresses) {
    yield `The site becomes public, at ${address}.`;
    return;
  }
  if (isRemoval(changes.find(({ id }) => id === LOAD_BALANCER))) {
    yield "**This gives up the public address of the site.** The load balancer gets a new IP address.";
  }
  if (before.hostname !== after.hostname) yield `The site moves to ${address}.`;
  if (!before.hostname && after.hostname) yield "**Its bare IP address stops working.**";
  const lost = namesLost(before, after);
  const [routed, own] = partition(lost, (name) => before.routedHosts.includes(name));
  if (own.length > 0) yield `**Visitors can no longer reach it as ${quote.list(own)}.**`;
  if (routed.length > 0) yield `**Visitors can no longer reach ${quote.list(routed)}.**`;
  const added = difference(after.aliases, before.aliases);
  if (added.length > 0) yield `Visitors to ${quote.list(added)} are redirected to ${address}.`;
}

function* describeProxies(before: DeployedEdge, after: DeployedEdge, { quote }: PreviewFacts): Iterable<string> {
  if (!after.addresses) return;
  const routed = difference(after.routedHosts, before.routedHosts);
  if (routed.length > 0) {
    yield `The load balancer serves ${quote.list(routed)} through \`web.proxy\`, where this site's access rules do not apply.`;
  }
  const trusted = difference(after.trustedProxies, before.trustedProxies);
  const dropped = difference(before.trustedProxies, after.trustedProxies);
  if (trusted.length > 0) yield `**nginx trusts ${quote.list(trusted)} to give the visitor's address.**`;
  if (dropped.length > 0) yield `nginx no longer trusts ${quote.list(dropped)} to give the visitor's address.`;
}

const namesOf = (edge: DeployedEdge): string[] => [edge.hostname ?? [], edge.aliases, edge.routedHosts].flat();
const namesLost = (before: DeployedEdge, after: DeployedEdge): string[] => difference(namesOf(before), namesOf(after));

/**
 * Rates the risk of the change to the site's host names. It is rated for the whole preview, because with an external
 * certificate and external DNS, there may be no changed resource to attach the risk to.
 */
function riskToAddress(before: DeployedEdge, after: DeployedEdge): Risk | undefined {
  if (!before.addresses) return undefined;
  if (!after.addresses) return "takes the site down";
  const lost = namesLost(before, after);
  // Adding a hostname breaks the bare IP address too: it redirects to HTTPS, and the certificate does not cover it.
  const isOldOneLost = before.hostname ? lost.includes(before.hostname) : after.hostname !== undefined;
  // Removing a web.proxy host takes down the site behind it, which has no other public address.
  const isRouteLost = lost.some((name) => before.routedHosts.includes(name));
  const leadsToAnotherSite = after.routedHosts.some((name) => name === before.hostname);
  if (isOldOneLost || isRouteLost || leadsToAnotherSite) return "changes the address, and takes the old one down";
  return before.hostname !== after.hostname || lost.length > 0 ? "changes the address" : undefined;
}
