// /v2/uptime, and the probes behind it. They really visit the site, and what they would send is kept for `cloud alerts`.
import { randomUUID } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { TLSSocket } from "node:tls";
import { pull } from "lodash";
import ms from "ms";
import { z } from "zod";
import { found, refuseIf, type ApiRequest, type Routes } from "./routes";
import { world } from "./world";

const checkFields = z.strictObject({
  name: z.string().min(1),
  type: z.enum(["http", "https"]),
  target: z.url(),
  regions: z.array(z.enum(["us_east", "us_west", "eu_west", "se_asia"])).min(1),
  enabled: z.boolean(),
});
export const alertFields = z.strictObject({
  name: z.string().min(1),
  type: z.enum(["down", "down_global", "latency", "ssl_expiry"]),
  threshold: z.number().int(),
  comparison: z.enum(["greater_than", "less_than", ""]),
  period: z.enum(["2m", "3m", "5m", "10m", "15m", "30m", "1h"]),
  // The real provider sends null for an empty list, which readBody takes as not given.
  notifications: z.strictObject({
    email: z.array(z.string()).default([]),
    slack: z.array(z.strictObject({ channel: z.string().min(1), url: z.url() })).default([]),
  }),
});

export type Alert = z.infer<typeof alertFields> & { id: string };
export type Check = z.infer<typeof checkFields> & { id: string };

export const checks: Check[] = [];
/** `since` is when its condition began to hold. */
const alerts: { checkId: string; alert: Alert; since?: number; isFiring?: boolean }[] = [];
/** Each alert that has fired or cleared, with whom it went to. */
export const sent: { type: string; state: "firing" | "resolved"; target: string; to: string[] }[] = [];
let daysPassed = 0;

export function ageAlerts(milliseconds: number): void {
  daysPassed += milliseconds / 86_400_000;
  for (const one of alerts) if (one.since) one.since -= milliseconds;
}

function probe(target: string): Promise<{ isUp: boolean; expires?: number }> {
  return new Promise((resolve) => {
    (target.startsWith("https") ? https : http)
      .get(target, { agent: false, signal: AbortSignal.timeout(3000) }, (response) => {
        const { socket, statusCode = 0 } = response.resume();
        const expires = socket instanceof TLSSocket ? Date.parse(socket.getPeerCertificate().valid_to) : undefined;
        resolve({ isUp: statusCode < 400, expires });
      })
      .on("error", () => resolve({ isUp: false }));
  });
}

export async function probeForever(): Promise<never> {
  for (; ; await sleep(1000)) {
    for (const { id, target } of checks.filter(({ enabled }) => enabled)) {
      const { isUp, expires = Infinity } = await probe(target);
      for (const one of alerts.filter(({ checkId }) => checkId === id)) {
        const { type, threshold, period, notifications } = one.alert;
        const holds =
          type === "ssl_expiry"
            ? (expires - Date.now()) / 86_400_000 - daysPassed < threshold
            : type !== "latency" && !isUp;
        one.since = holds ? (one.since ?? Date.now()) : undefined;
        const isFiring = one.since !== undefined && Date.now() - one.since >= ms(period);
        const to = [...notifications.email, ...notifications.slack.map(({ channel }) => channel)];
        if (isFiring !== Boolean(one.isFiring)) {
          sent.push({ type, state: isFiring ? "firing" : "resolved", target, to });
        }
        one.isFiring = isFiring;
      }
    }
  }
}

const checkOf = ({ params }: ApiRequest) => found(checks.find(({ id }) => id === params[0]));
const entryOf = (request: ApiRequest) =>
  found(alerts.find(({ checkId, alert }) => checkId === checkOf(request).id && alert.id === request.params[1]));

function checkIn({ body }: ApiRequest) {
  const fields = checkFields.parse(body);
  refuseIf(!fields.target.startsWith(`${fields.type}://`), "the target must have the scheme of the check's type");
  return fields;
}

/** What the API makes of a threshold on being down is not known, so it does not give back what it was sent. */
function alertIn(request: ApiRequest) {
  const fields = alertFields.parse(request.body);
  const unverified = fields.notifications.email.find((address) => !world.verifiedEmails.includes(address));
  refuseIf(unverified, `the email address ${unverified} is not verified on this account`);
  refuseIf(fields.type === "ssl_expiry" && checkOf(request).type !== "https", "ssl_expiry needs an https check");
  return fields.type.startsWith("down") ? { ...fields, threshold: 0, comparison: "" as const } : fields;
}

export const uptimeRoutes: Routes = {
  "POST /v2/uptime/checks": (request) => {
    checks.push({ ...checkIn(request), id: randomUUID() });
    return [201, { check: checks.at(-1) }];
  },
  "GET /v2/uptime/checks/*": (request) => [200, { check: checkOf(request) }],
  "PUT /v2/uptime/checks/*": (request) => [200, { check: Object.assign(checkOf(request), checkIn(request)) }],
  "DELETE /v2/uptime/checks/*": (request) => {
    pull(checks, checkOf(request));
    return [204];
  },
  "POST /v2/uptime/checks/*/alerts": (request) => {
    alerts.push({ checkId: checkOf(request).id, alert: { ...alertIn(request), id: randomUUID() } });
    return [201, { alert: alerts.at(-1)?.alert }];
  },
  "GET /v2/uptime/checks/*/alerts/*": (request) => [200, { alert: entryOf(request).alert }],
  "PUT /v2/uptime/checks/*/alerts/*": (request) => [
    200,
    { alert: Object.assign(entryOf(request).alert, alertIn(request)) },
  ],
  "DELETE /v2/uptime/checks/*/alerts/*": (request) => {
    pull(alerts, entryOf(request));
    return [204];
  },
};
