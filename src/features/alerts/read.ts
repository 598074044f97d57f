// Finds the uptime checks and their alerts in the state or in a preview.
import { nameOf, typeOf, type Resources } from "../../stack/state/resources";

export const CHECK_TYPE = "digitalocean:index/uptimeCheck:UptimeCheck";
export const ALERT_TYPE = "digitalocean:index/uptimeAlert:UptimeAlert";

/** Returns the Pulumi names of the uptime check and alerts for a web.proxy host, or for the site if `host` is unset. */
export const resourceNames = (host?: string): { check: string; down: string; expiry: string } =>
  host
    ? { check: `route ${host}`, down: `route ${host} down`, expiry: `route ${host} certificate` }
    : { check: "site", down: "down", expiry: "certificate" };

/** Returns whether the site has an uptime check (`isOn`), and which web.proxy hosts have one (`hosts`). */
export function readAlerts({ all, find }: Resources): { isOn: boolean; hosts: string[] } {
  const checks = all.filter((one) => typeOf(one) === CHECK_TYPE).map(nameOf);
  return {
    isOn: find(`${CHECK_TYPE}::${resourceNames().check}`) !== undefined,
    hosts: [...new Set(checks.flatMap((name) => /^route (\S+)$/.exec(name)?.[1] ?? []))],
  };
}
