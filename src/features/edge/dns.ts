// Checks the existing DNS records of the site's names. The stack never deletes a record that it did not create.
import type { DnsRecord } from "../../clients/digitalocean/look-ups";
import { error, warning, type Finding } from "../../common/findings";
import { ipAddress } from "./keys";
import type { DeployedEdge } from "./read";

const normalized = (address: string): string => ipAddress.safeParse(address).data ?? address;
const isOurs = ({ id }: DnsRecord, { recordIds }: DeployedEdge): boolean => recordIds.includes(id);

/** Tells whether a record holds the load balancer's IPv6 address, as an AAAA record that a user created may do. */
const pointsAtUs = ({ data }: DnsRecord, { addresses }: DeployedEdge): boolean =>
  normalized(data) === normalized(addresses?.ipv6 ?? "");

/** Allows an AAAA record unless the load balancer lacks IPv6, or the name has only AAAA records that others made. */
export function mayHaveIpv6Record(records: readonly DnsRecord[], deployed: DeployedEdge): boolean {
  const { ip, ipv6 } = deployed.addresses ?? {};
  const existing = records.filter(({ type }) => type === "AAAA");
  return (!ip || ipv6 !== undefined) && (existing.length === 0 || existing.some((one) => isOurs(one, deployed)));
}

/** Reports the records of `fullName` that the stack did not create and that conflict with its own. */
export function checkRecords(
  key: string,
  fullName: string,
  records: readonly DnsRecord[],
  takeOverFrom: readonly string[],
  deployed: DeployedEdge,
): Finding[] {
  const others = records.filter((record) => !isOurs(record, deployed) && !pointsAtUs(record, deployed));
  const addresses = others.filter(({ type }) => type === "A" || type === "AAAA").map(({ data }) => data);
  const hasOurs = records.some((record) => isOurs(record, deployed));

  return others.flatMap(({ type, data: value }) => {
    const has = `${fullName} has a record that this stack did not make: ${type} ${value}.`;
    if (type === "CNAME") return error("dns-conflict", key, `${has} No A record can stand beside it. Delete it first.`);
    if (type !== "A" && type !== "AAAA") return [];
    if (hasOurs || takeOverFrom.includes(normalized(value))) {
      const fix = "If it is an old host's, delete it. If it is another stack's, give one of the two another name.";
      return warning("dns-conflict", key, `${has} Some visitors go there, and not to this site. ${fix}`);
    }
    const ifCopied = "If this stack file is a copy of another stack's, give it a name of its own.";
    const ifMoving = `To take the name over from an old host, set web.loadBalancer.takeOverFrom to ${JSON.stringify(addresses)}, run \`pulumi up\`, and then delete the old records.`;
    const split = "Visitors would be split between that record and this stack's.";
    return error("dns-conflict", key, `${has} ${split} ${ifCopied} ${ifMoving}`);
  });
}
