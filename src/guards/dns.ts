// What the account's DNS has for the site's names already. The stack never deletes a record that it did not make.
import * as digitalocean from "@pulumi/digitalocean";
import { lookUp } from "../clients/digitalocean/look-up";
import { error, warning, type Finding } from "../common/findings";
import { ipAddress } from "../config/fields";
import type { Deployed } from "../deployed";
import type { HostedName } from "../edge";

export async function checkRecords(
  key: string,
  { fullName, domain, name }: HostedName,
  takeOverFrom: readonly string[],
  deployed: Deployed,
): Promise<Finding[]> {
  const answer = digitalocean.getRecords({ domain, filters: [{ key: "name", values: [name] }] });
  const { records } = await lookUp(key, `the records of ${fullName}`, answer);
  const others = records.filter(({ id }) => !deployed.recordIds.includes(String(id)));
  const addresses = others.filter(({ type }) => type === "A" || type === "AAAA").map(({ value }) => value);
  const hasOurs = others.length < records.length;

  return others.flatMap(({ type, value }) => {
    const has = `${fullName} has a record that this stack did not make: ${type} ${value}.`;
    if (type === "CNAME") return error("dns-conflict", key, `${has} No A record can stand beside it. Delete it first.`);
    if (type !== "A" && type !== "AAAA") return [];
    if (hasOurs || takeOverFrom.includes(ipAddress.safeParse(value).data ?? value)) {
      const fix = "If it is an old host's, delete it. If it is another stack's, give one of the two another name.";
      return warning("dns-conflict", key, `${has} Some visitors go there, and not to this site. ${fix}`);
    }
    const ifCopied = "If this stack file is a copy of another stack's, give it a name of its own.";
    const ifMoving = `To take the name over from an old host, set web.loadBalancer.takeOverFrom to ${JSON.stringify(addresses)}, run \`pulumi up\`, and then delete the old records.`;
    return error("dns-conflict", key, `${has} Beside ours, the two would share its visitors. ${ifCopied} ${ifMoving}`);
  });
}
