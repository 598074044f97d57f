// A stack file that lacks a key may just be an old one. So a protected stack gives up its address, its content, its
// backups and its access rules only where the file says so.
import type { Config } from "../config";
import { accessRulesIn } from "../config/nginx/access-rules";
import type { Deployed } from "../deployed";
import { isEnabled } from "../deployed/provider-outputs";
import { error, type Finding } from "../runtime/findings";
import { TOGGLES } from "./rows/cluster";

interface Loss {
  readonly key: string;
  /** Whether the stack has it, and no key above this one gives it up. */
  readonly isAtStake: unknown;
  readonly would: string;
  readonly outright?: string;
}

export function* checkLeftOut(config: Config, deployed: Deployed): Iterable<Finding> {
  for (const { key, isAtStake, would, outright = "false" } of lossesOf(config, deployed)) {
    if (!isAtStake || !config.leavesOut(key)) continue;
    const fix = `Is this stack file out of date? Put the key back, or if you mean it, set it to ${outright}.`;
    yield error("key-left-out", key, `the stack is protected, and leaving this out would ${would}. ${fix}`);
  }
}

function* lossesOf({ web }: Config, deployed: Deployed): Iterable<Loss> {
  const { aliases, servedCertificate, backupsKept = 0, published, cluster, togglesSwitchedOff } = deployed;
  // These outlive a load balancer that is lost with its cluster.
  const hasHostname = Boolean(servedCertificate ?? deployed.certificate ?? deployed.recordIds.at(0));
  yield { key: "web.loadBalancer", isAtStake: aliases ?? hasHostname, would: "give up the site's address for good" };
  yield {
    key: "web.loadBalancer.hostname",
    isAtStake: web.loadBalancer && hasHostname,
    would: "take the site off its name and off HTTPS",
  };
  yield {
    key: "web.loadBalancer.aliases",
    isAtStake: web.loadBalancer?.hostname && aliases?.some((name) => name !== web.loadBalancer?.hostname),
    would: `give up ${aliases?.join(", ")}`,
    outright: "[]",
  };
  yield { key: "web.content", isAtStake: published?.release, would: "replace the site with the starter page" };
  yield {
    key: "web.nginx",
    isAtStake: accessRulesIn(published?.nginx ?? "").some(({ refuses }) => refuses),
    would: "open what its access rules hide",
  };
  yield { key: "web.backups", isAtStake: backupsKept, would: "end the backups" };
  yield {
    key: "web.backups.keep",
    isAtStake: web.backups && web.backups.keep < backupsKept,
    would: `prune each pod's backups from ${backupsKept} to ${web.backups?.keep}`,
    outright: String(web.backups?.keep),
  };
  for (const [name, { exposes }] of TOGGLES) {
    const isFromTheStackFile =
      cluster?.isManaged && isEnabled(cluster.inputs[name]) && !togglesSwitchedOff.includes(name);
    if (!exposes || !isFromTheStackFile) continue;
    const outright = Array.isArray(cluster.inputs[name]) ? "[{ enabled: false }]" : "{ enabled: false }";
    yield { key: `cluster.${name}`, isAtStake: true, would: `switch it off, so ${exposes}`, outright };
  }
}
