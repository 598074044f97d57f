// What the account's DNS has for the site's names already. The stack never deletes a record that it did not make.
import * as digitalocean from "@pulumi/digitalocean";
import type { Deployed } from "../deployed";
import type { HostedName } from "../edge";
import { error, warning, type Finding } from "../runtime/findings";
import { lookUp } from "../runtime/look-up";

export async function checkRecords(key: string, hosted: HostedName, deployed: Deployed): Promise<Finding[]> {
  const { fullName, domain, name } = hosted;
  const answer = digitalocean.getRecords({ domain, filters: [{ key: "name", values: [name] }] });
  const { records } = await lookUp(key, `the records of ${fullName}`, answer);
  const others = records.filter(({ id }) => !deployed.recordIds.includes(String(id)));

  return others.flatMap(({ type, value }) => {
    const has = `${fullName} has a record that this stack did not make: ${type} ${value}.`;
    if (type === "CNAME") return error("dns-conflict", key, `${has} No A record can stand beside it. Delete it first.`);
    if (type !== "A" && type !== "AAAA") return [];
    return warning(
      "dns-conflict",
      key,
      `${has} Some visitors will go there, and not to the site, until you delete it.`,
    );
  });
}
