// The DigitalOcean uptime checks, and their alerts.
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import type { StateResource } from "../../clients/pulumi/state";
import type { PublicAddress } from "../../stack/feature";
import type { Resources } from "../../stack/state/resources";
import { ALERT_TYPE, resourceNames } from "./read";

interface AlertsArgs {
  readonly name: string;
  readonly emails: string[];
  readonly slackChannel?: string;
  readonly slackWebhookUrl?: string;
  /** The web.proxy hosts that get an uptime check, each with the path to probe. */
  readonly routes: readonly { readonly host: string; readonly path: string }[];
  readonly deployed: Resources;
}

const REGIONS = ["us_east", "us_west", "eu_west", "se_asia"];
/** DigitalOcean renews its certificates 30 days before they expire, so 14 days left means that renewal has failed. */
const EXPIRY_DAYS = 14;

/**
 * The API may return an alert with an empty `comparison`, which then shows as a diff in every run. ignoreChanges alone
 * does not help: a refresh copies the empty value into the old inputs, ignoreChanges passes it on, and the provider's
 * validation rejects it. So such an alert declares no comparison, and ignores the field once its inputs have none.
 */
function comparisonOf(deployed: StateResource | undefined): { value?: string; ignored: string[] } {
  if (!deployed) return { value: "less_than", ignored: [] };
  const { comparison } = deployed.outputs;
  if (comparison === "less_than" || comparison === "greater_than") return { value: comparison, ignored: [] };
  return { ignored: "comparison" in deployed.inputs ? [] : ["comparison"] };
}

export function createAlerts(args: AlertsArgs, address: PublicAddress): pulumi.CustomResource[] {
  const ofRoutes = args.routes.flatMap(({ host, path }) => {
    const url = pulumi.output(`https://${host}${path}`);
    return watch({ ...args, name: host }, { ...address, url, hostname: host }, resourceNames(host));
  });
  return [...watch(args, address, resourceNames()), ...ofRoutes];
}

function watch(
  args: AlertsArgs,
  { url, hostname, resources }: PublicAddress,
  names: ReturnType<typeof resourceNames>,
): pulumi.CustomResource[] {
  const { name, emails, slackChannel: channel, slackWebhookUrl, deployed } = args;
  const probe = { name, target: url, type: hostname ? "https" : "http", regions: REGIONS, enabled: true };
  const check = new digitalocean.UptimeCheck(names.check, probe, { dependsOn: resources });

  const slacks = channel && slackWebhookUrl ? [{ channel, url: slackWebhookUrl }] : [];
  // The provider does not mark the webhook as a secret.
  const notifications = slacks.length > 0 ? pulumi.secret([{ emails, slacks }]) : [{ emails, slacks }];
  const shared = { checkId: check.id, period: "2m", notifications };
  // Without replaceOnChanges, the provider would try to update the old alert under a new uptime check.
  const options = {
    replaceOnChanges: ["checkId"],
    additionalSecretOutputs: slacks.length > 0 ? ["notifications"] : [],
  };

  // A "down" alert does not use `threshold` or `comparison`, so whatever values DigitalOcean returns for them are kept.
  const ofDown = comparisonOf(deployed.find(`${ALERT_TYPE}::${names.down}`));
  const down = new digitalocean.UptimeAlert(
    names.down,
    // The alert fires only if all regions see the site as down, because one region alone may have a network problem.
    { ...shared, name: `${name} is down`, type: "down_global", threshold: 1, comparison: ofDown.value },
    { ...options, ignoreChanges: ["threshold", ...ofDown.ignored] },
  );
  if (!hostname) return [check, down];

  const ofExpiry = comparisonOf(deployed.find(`${ALERT_TYPE}::${names.expiry}`));
  const expiry = new digitalocean.UptimeAlert(
    names.expiry,
    {
      ...shared,
      name: `${name}: the certificate expires`,
      type: "ssl_expiry",
      threshold: EXPIRY_DAYS,
      // The comparison matters for an expiry alert, so a "greater_than" that someone has set is corrected.
      comparison: ofExpiry.value === undefined ? undefined : "less_than",
    },
    { ...options, ignoreChanges: ofExpiry.ignored },
  );
  return [check, down, expiry];
}
