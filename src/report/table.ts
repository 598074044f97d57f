// The report's table: one row for each thing that changes, with its old and new values.
import { isAlarming, type Change, type Verdict } from "./changes";
import type { Quoter } from "./text";
import type { Value } from "./values";

const ROOM = { table: 15_000, values: 6 };

/** The stack's own resources, by kind and name. */
const TITLES: Readonly<Record<string, string | undefined>> = {
  "KubernetesCluster cluster": "The cluster",
  "Provider cluster": "Pulumi's access to the cluster",
  "Namespace web": "The site's namespace",
  "StatefulSet web": "The site's pods",
  "Service headless": "The site's name in the cluster",
  "Service peers": "The name by which the pods find each other",
  "Service public": "The load balancer",
  "Certificate site": "The certificate",
  "DnsRecord site": "The hostname's DNS record",
  "DnsRecord site AAAA": "The hostname's IPv6 record",
  "UptimeCheck site": "The uptime check",
  "UptimeAlert down": "The alert when the site is down",
  "UptimeAlert certificate": "The alert on the certificate's expiry",
  "ConfigMap settings": "nginx's settings",
  "ConfigMap desired": "The site's files and rules",
  "ConfigMap edge": "nginx's trusted addresses and redirects",
  "NetworkPolicy web": "The site's network rules",
  "PodDisruptionBudget web": "The site's disruption budget",
  "CronJob backup": "The backup schedule",
  "Lock lock": "The lock against `destroy`",
};

export const emphasized = (verdict: Verdict): string => (isAlarming(verdict) ? `**${verdict}**` : verdict);

export function tableOf(all: readonly Change[], quote: Quoter, isNewFolder: boolean): string {
  const changes = all.filter((change) => !isImplied(change, all, isNewFolder));
  let text = "| What | Change | Values | Effect |\n| --- | --- | --- | --- |";
  for (const [shown, change] of changes.entries()) {
    const cells = [
      titleOf(change, quote),
      change.action,
      quote.list(change.values.map(describe), ROOM.values),
      emphasized(change.risk),
    ];
    const row = `\n| ${cells.join(" | ")} |`;
    if (text.length + row.length > ROOM.table) {
      return `${text}\n\n${changes.length - shown} more changes do not fit. The gravest come first.`;
    }
    text += row;
  }
  return text;
}

/** The backups' class, script and RBAC come and go with their CronJob, the size on a claim with its pod, and all with the namespace. */
function isImplied({ kind, name, action, risk }: Change, all: readonly Change[], isNewFolder: boolean): boolean {
  const isWithNamespace =
    action === "replace" && all.some((other) => other.kind === "Namespace" && other.action === "replace");
  if (risk !== "safe") return isWithNamespace && kind === "ConfigMap";
  if (isWithNamespace) return true;
  if (`${kind} ${name}` === "ConfigMap desired") return !isNewFolder && all.length > 1;
  if (kind === "PersistentVolumeClaimPatch") {
    return action !== "update" && all.some((other) => other.kind === "StatefulSet");
  }
  return (
    name === "backup" && kind !== "CronJob" && all.some((other) => other.kind === "CronJob" && other.action === action)
  );
}

function titleOf({ kind, name, values }: Change, quote: Quoter): string {
  if (kind === "KubernetesNodePool") return `The node pool ${quote.code(name)}`;
  if (kind === "DnsRecord" && !TITLES[`${kind} ${name}`]) return `The DNS record of ${quote.code(name)}`;
  const ordinal = kind === "PersistentVolumeClaimPatch" && /^www-(\d+)$/.exec(name)?.[1];
  const isSize = values.some(({ field }) => field.endsWith("storage"));
  if (ordinal) return isSize ? `The size of pod ${ordinal}'s volume` : `Pulumi's settings on pod ${ordinal}'s claim`;
  return TITLES[`${kind} ${name}`] ?? quote.code(`${kind} ${name}`);
}

function describe({ field, from, to, isHidden }: Value): string {
  if (!isHidden) return `${field} ${plain(from)} → ${plain(to)}`;
  if (from === undefined) return `${field} is added`;
  return `${field} ${to === undefined ? "is removed" : "changes"}`;
}

function plain(value: unknown): string {
  if (value === undefined || value === null || value === "") return "none";
  if (Array.isArray(value)) return `[${value.map(plain).join(", ")}]`;
  return typeof value === "string" ? value : JSON.stringify(value);
}
