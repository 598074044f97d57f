// A stack file that lacks a key may just be an old one. So a protected stack gives up its address, its content, its
// backups and its access rules only where the file says so.
import { error, show, warning, type Finding } from "../common/findings";
import type { Config } from "../config";
import type { Deployed } from "../deployed";
import { isEnabled } from "../deployed/provider-outputs";
import { accessRulesIn, compareAccessRules } from "../nginx/access-rules";
import { customConf } from "../nginx/custom-conf";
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

/** An edit of web.nginx says what it means, but a reviewer should hear of an access rule that goes with it. */
export function* checkRemovedAccessRules({ web }: Config, { published }: Deployed): Iterable<Finding> {
  const { removed } = compareAccessRules(published?.nginx ?? "", customConf(web.nginx));
  const rules = removed.filter(({ refuses }) => refuses).map(({ text }) => show(text));
  if (rules.length > 0) {
    yield warning(
      "guard-removed",
      "web.nginx",
      `this changes or removes an access rule: ${rules.slice(0, 5).join(", ")}.`,
    );
  }
}

function* lossesOf({ web, cluster: { existing } }: Config, deployed: Deployed): Iterable<Loss> {
  const { aliases, servedCertificate, backups, published, cluster, pools, togglesSwitchedOff } = deployed;
  // These outlive a load balancer that is lost with its cluster.
  const hasHostname = Boolean(servedCertificate ?? deployed.certificate ?? deployed.hasHostnameRecord);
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
  yield { key: "web.alerts", isAtStake: web.loadBalancer && deployed.hasAlerts, would: "end the alerts" };
  yield { key: "web.backups", isAtStake: backups, would: "end the backups" };
  yield {
    key: "web.backups.keep",
    isAtStake: web.backups && backups && web.backups.keep < backups.keep,
    would: `prune each pod's backups from ${backups?.keep} to ${web.backups?.keep}`,
    outright: String(web.backups?.keep),
  };
  yield {
    key: "web.backups.schedule",
    isAtStake: web.backups && backups && web.backups.schedule !== backups.schedule,
    would: `change the backups' schedule from "${backups?.schedule}"`,
    outright: `"${web.backups?.schedule}"`,
  };
  yield {
    key: "web.fallback",
    isAtStake: web.content && published?.fallback,
    would: "turn the app's routes into 404s",
  };
  yield {
    key: "cluster.nodePools",
    isAtStake: !existing && pools.size > 0,
    would: `delete the pools ${[...pools.keys()].join(", ")}`,
    outright: "{}",
  };
  for (const [name, { exposes }] of TOGGLES) {
    const isFromTheStackFile =
      cluster?.isManaged && isEnabled(cluster.inputs[name]) && !togglesSwitchedOff.includes(name);
    if (!exposes || !isFromTheStackFile) continue;
    const outright = Array.isArray(cluster.inputs[name]) ? "[{ enabled: false }]" : "{ enabled: false }";
    yield { key: `cluster.${name}`, isAtStake: true, would: `switch it off, so ${exposes}`, outright };
  }
}
