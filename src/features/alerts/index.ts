// web.alerts: DigitalOcean probes the site from outside the cluster, and tells someone when it is down.
import { difference, mapKeys } from "lodash";
import { z } from "zod";
import { error, type Finding, warning } from "../../common/findings";
import * as field from "../../stack/config/fields";
import { list, section, text } from "../../stack/config/fields";
import { PREFIX, type Settings, type ValuesOf } from "../../stack/config/schema";
import type { Feature } from "../../stack/feature";
import { refuseIfLeftOut } from "../../stack/guards/left-out";
import { IN_PLACE, type Rows } from "../../stack/guards/rows/row";
import { readAlerts } from "./read";

const pathOrFalse = field.scalar("Use a path, such as /health, or false.", (value) =>
  /^false$/i.test(value) ? false : /^\/[\w./~?=&%-]{0,200}$/.exec(value)?.[0],
);

const plainHost = (host: string): string => host.trim().toLowerCase().replace(/\.$/, "");

const alertsBlock = section({
  emails: list(field.lowerCase(/^[^\s@,;]{1,64}@[a-z0-9.-]{1,250}\.[a-z]{2,63}$/, "Use one email address."), 20)
    .transform((all) => [...new Set(all)])
    .default([]),
  slackChannel: text(/^[#@]?[^\s#@]{1,80}$/, 'Use the channel\'s name in quotes, as in "#ops".').optional(),
  // `paths` gives a web.proxy host a path to probe, or false for no probe, because a 401 or 404 at / counts as down.
  paths: field
    .dictionary(
      /^(?=.{1,300}$)\s*([a-z0-9-]+\.)*[a-z0-9-]+\.?\s*$/i,
      "Use a host of web.proxy, such as api.example.com.",
      pathOrFalse,
    )
    .transform((paths, context) => {
      const hosts = Object.keys(paths).map(plainHost);
      const twice = hosts.find((host, index) => hosts.indexOf(host) < index);
      if (twice) context.addIssue({ code: "custom", message: `It has two spellings of ${twice}. Keep one.` });
      return mapKeys(paths, (_path, host) => plainHost(host));
    })
    .default({}),
});

/** The webhook's URL is a secret, so its validation error never shows the value. */
const webhookUrl = z.unknown().transform((raw, context) => {
  if (typeof raw === "string" && /^https:\/\/\S{1,2000}$/.test(raw.trim())) return raw.trim();
  context.addIssue({ code: "custom", input: "[secret]", message: "Use the webhook's whole https:// address." });
  return z.NEVER;
});

const schema = {
  web: { alerts: field.blockOrSwitch(alertsBlock) },
  secrets: { slackWebhookUrl: webhookUrl.optional() },
  standIns: { slackWebhookUrl: "https://hooks.slack.com/stand-in" },
};

const rows: Rows<ValuesOf<typeof schema>> = {
  "web.alerts.emails": IN_PLACE,
  "web.alerts.slackChannel": IN_PLACE,
  "web.alerts.paths": IN_PLACE,
  slackWebhookUrl: IN_PLACE,
};

/** The settings that the alerts read: their own keys, plus web.loadBalancer and web.nginx from other features. */
export type AlertsSettings = Settings & ValuesOf<typeof schema> & { web: { loadBalancer?: object; nginx: string } };

/** Returns the host names in web.proxy. The site feature, which owns that key, supplies this function. */
type RoutesOf = (settings: Settings) => { readonly hosts: readonly string[] };

/** The price of an uptime check in US dollars a month. src/stack/cost.ts gives the source of the prices. */
const UPTIME_CHECK_PRICE = 1;

/** Each module is loaded on first use, so a run that does not need it starts faster. */
const load = {
  report: () => require("./report") as typeof import("./report"),
  resources: () => require("./resources") as typeof import("./resources"),
};

export const alerts = (
  site: { restrictsWholeSite(nginx: string): boolean },
  routesOf: RoutesOf,
): Feature<AlertsSettings> => ({
  schema,
  rows,
  rules: [
    { check: checkRecipients, reads: ["web.alerts", "slackWebhookUrl"] },
    {
      check: ({ web }) => checkTarget(web, site.restrictsWholeSite(web.nginx)),
      reads: ["web.alerts", "web.loadBalancer", "web.nginx"],
    },
    { check: (settings) => checkPaths(settings, routesOf), reads: ["web.alerts", "web.proxy"] },
  ],
  protect: (config, deployed) =>
    config.web.loadBalancer && readAlerts(deployed).isOn ? refuseIfLeftOut(config, "web.alerts", "end the alerts") : [],
  plan({ config, deployed }) {
    const { web, clusterName, slackWebhookUrl } = config;
    if (!web.alerts) return {};
    const name = `${clusterName}/${web.namespace}`;
    const args = {
      ...web.alerts,
      slackWebhookUrl,
      name,
      routes: watchedRoutes(config, routesOf),
      deployed: deployed.resources,
    };
    return { create: ({ address }) => ({ resources: address ? load.resources().createAlerts(args, address) : [] }) };
  },
  cost: (settings) => (settings.web.alerts ? (1 + watchedRoutes(settings, routesOf).length) * UPTIME_CHECK_PRICE : 0),
  describe: (preview) => load.report().describeAlerts(preview),
});

function watchedRoutes(settings: AlertsSettings, routesOf: RoutesOf): { host: string; path: string }[] {
  return routesOf(settings).hosts.flatMap((host) => {
    const path = settings.web.alerts?.paths[host] ?? "";
    return path === false ? [] : { host, path };
  });
}

function* checkPaths(settings: AlertsSettings, routesOf: RoutesOf): Iterable<Finding> {
  for (const host of difference(Object.keys(settings.web.alerts?.paths ?? {}), routesOf(settings).hosts)) {
    yield warning(
      "unused-keys",
      "web.alerts.paths",
      `web.proxy does not route ${host}. Correct the name or remove it.`,
    );
  }
}

function* checkRecipients({ web: { alerts }, slackWebhookUrl }: AlertsSettings): Iterable<Finding> {
  if (alerts?.slackChannel && !slackWebhookUrl) {
    const text = `a Slack channel needs a webhook URL. Run \`pulumi config set --secret ${PREFIX}:slackWebhookUrl\`.`;
    yield error("conflicting-keys", "web.alerts.slackChannel", text);
  } else if (alerts && !alerts.slackChannel && (alerts.emails.length === 0 || slackWebhookUrl)) {
    // The messages ask for quotes, because YAML reads an unquoted #ops as a comment, which leaves slackChannel empty.
    const text = slackWebhookUrl
      ? 'missing, so nothing goes to slackWebhookUrl. Name the channel in quotes, as in "#ops", or remove that key.'
      : 'missing, and so is web.alerts.emails. Set one of them, with a channel in quotes, as in "#ops".';
    yield error("conflicting-keys", "web.alerts.slackChannel", text);
  } else if (!alerts && slackWebhookUrl) {
    yield warning("unused-keys", "slackWebhookUrl", "no alert uses this webhook. Set web.alerts.slackChannel.");
  }
}

function* checkTarget(web: AlertsSettings["web"], isRestricted: boolean): Iterable<Finding> {
  if (!web.alerts) return;
  if (!web.loadBalancer) {
    yield error("conflicting-keys", "web.alerts", "the site has no public address to watch. Set web.loadBalancer.");
  } else if (isRestricted) {
    const text = "web.nginx restricts the whole site, so DigitalOcean's probes may be refused, and report it as down.";
    yield warning("nginx-doubtful", "web.alerts", text);
  }
}
