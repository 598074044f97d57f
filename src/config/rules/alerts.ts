// An alert needs an address to watch, and someone to tell.
import { error, warning, type Finding } from "../../common/findings";
import { rulesOnWholeSite } from "../../nginx/access-rules";
import { PREFIX, type Settings } from "../schema";
import type { Rule } from "./rule";

function* recipients({ web: { alerts }, slackWebhookUrl }: Settings): Iterable<Finding> {
  if (alerts?.slackChannel && !slackWebhookUrl) {
    const text = `it needs its webhook. Run \`pulumi config set --secret ${PREFIX}:slackWebhookUrl\`.`;
    yield error("conflicting-keys", "web.alerts.slackChannel", text);
  } else if (alerts && !alerts.slackChannel && (alerts.emails.length === 0 || slackWebhookUrl)) {
    // An unquoted #ops is a comment, and leaves the key empty.
    const text = slackWebhookUrl
      ? 'missing, so nothing goes to slackWebhookUrl. Name the channel in quotes, as in "#ops", or remove that key.'
      : 'missing, and so is web.alerts.emails. Set one of them, with a channel in quotes, as in "#ops".';
    yield error("conflicting-keys", "web.alerts.slackChannel", text);
  } else if (!alerts && slackWebhookUrl) {
    yield warning("unused-keys", "slackWebhookUrl", "nothing uses it. Set web.alerts.slackChannel.");
  }
}

function* target({ web }: Settings): Iterable<Finding> {
  if (!web.alerts) return;
  if (!web.loadBalancer) {
    yield error("conflicting-keys", "web.alerts", "the site has no public address to watch. Set web.loadBalancer.");
  } else if (rulesOnWholeSite(web.nginx).length > 0) {
    const text = "web.nginx restricts the whole site, so DigitalOcean's probes may be refused, and report it as down.";
    yield warning("nginx-doubtful", "web.alerts", text);
  }
}

export const alertRules: readonly Rule[] = [
  { check: recipients, reads: ["web.alerts", "slackWebhookUrl"] },
  { check: target, reads: ["web.alerts", "web.loadBalancer", "web.nginx"] },
];
