// DigitalOcean probes the site from outside the cluster, and tells someone when it is down.
import * as digitalocean from "@pulumi/digitalocean";
import * as pulumi from "@pulumi/pulumi";
import type { Config } from "../config";
import type { Edge } from ".";

const REGIONS = ["us_east", "us_west", "eu_west", "se_asia"];
/** DigitalOcean renews a certificate 30 days before its end, so by then a renewal has failed. */
const EXPIRY_DAYS = 14;

export function createAlerts({ web, clusterName, slackWebhookUrl }: Config, edge: Edge): pulumi.CustomResource[] {
  if (!web.alerts) return [];
  const { url, hostname } = edge.outputs;
  const name = `${clusterName}/${web.namespace}`;
  const check = new digitalocean.UptimeCheck(
    "site",
    { name, target: url, type: hostname ? "https" : "http", regions: REGIONS, enabled: true },
    { dependsOn: edge.resources },
  );

  const { emails, slackChannel: channel } = web.alerts;
  const slacks = channel && slackWebhookUrl ? [{ channel, url: slackWebhookUrl }] : [];
  // The provider does not mark the webhook as a secret.
  const notifications = slacks.length > 0 ? pulumi.secret([{ emails, slacks }]) : [{ emails, slacks }];
  const shared = { checkId: check.id, period: "2m", comparison: "less_than", notifications };
  // The provider would try to update an alert under its new check.
  const options = {
    replaceOnChanges: ["checkId"],
    additionalSecretOutputs: slacks.length > 0 ? ["notifications"] : [],
  };

  const down = new digitalocean.UptimeAlert(
    "down",
    // From all regions, since one alone says more about that region's network.
    { ...shared, name: `${name} is down`, type: "down_global", threshold: 1 },
    // These two mean nothing for this type, and the API may give back others.
    { ...options, ignoreChanges: ["threshold", "comparison"] },
  );
  if (!hostname) return [check, down];
  const expiry = { ...shared, name: `${name}: the certificate expires`, type: "ssl_expiry", threshold: EXPIRY_DAYS };
  return [check, down, new digitalocean.UptimeAlert("certificate", expiry, options)];
}
