import { z } from "zod";
import type { Alert, Check } from "../cloud/uptime";
import { call, nullIfEmpty, unlessGone } from "./api";
import type { Props, ResourceKind } from "./plan";
import { uptimeAlertInputs, uptimeCheckInputs } from "./schemas";

const CHECKS = "/v2/uptime/checks";
const checkBody = ({ name, type, target, regions, enabled }: Props) => ({
  name,
  type,
  target,
  regions: nullIfEmpty(regions),
  enabled,
});

export const uptimeCheck: ResourceKind = {
  schema: uptimeCheckInputs,
  fields: { name: {}, target: {}, type: {}, regions: {}, enabled: {} },
  defaults: { type: "https", enabled: true },
  create: async (inputs) => (await call<{ check: Check }>("POST", CHECKS, checkBody(inputs))).check.id,
  read: async (id) => (await call<{ check: Check }>("GET", `${CHECKS}/${id}`).catch(unlessGone))?.check,
  update: (id, planned) => call("PUT", `${CHECKS}/${id}`, checkBody(planned)),
  delete: (id) => call("DELETE", `${CHECKS}/${id}`),
};

const alertsOf = ({ checkId }: Props) => `${CHECKS}/${String(checkId)}/alerts`;
const notifications = z.array(
  z.object({ emails: z.array(z.string()).default([]), slacks: z.array(z.unknown()).default([]) }),
);

/** The real provider sends 0 and "" for what is left out. */
export function alertBody({ name, type, threshold, comparison, period, ...rest }: Props) {
  const [{ emails: email, slacks: slack }] = notifications.parse(rest.notifications);
  return {
    name,
    type,
    threshold: threshold ?? 0,
    comparison: comparison ?? "",
    period: period ?? "",
    notifications: { email: nullIfEmpty(email), slack: nullIfEmpty(slack) },
  };
}

export const uptimeAlert: ResourceKind = {
  schema: uptimeAlertInputs,
  fields: {
    name: {},
    // As with the real provider, a new check is planned as an update, which then fails.
    checkId: {},
    type: {},
    notifications: {},
    threshold: {},
    comparison: {},
    period: {},
  },
  create: async (inputs) => (await call<{ alert: Alert }>("POST", alertsOf(inputs), alertBody(inputs))).alert.id,
  async read(id, state) {
    const { alert } = (await call<{ alert: Alert }>("GET", `${alertsOf(state)}/${id}`).catch(unlessGone)) ?? {};
    if (!alert) return undefined;
    const { email: emails, slack: slacks } = alert.notifications;
    return { ...alert, checkId: state.checkId, notifications: [{ emails, slacks }] };
  },
  update: (id, planned) => call("PUT", `${alertsOf(planned)}/${id}`, alertBody(planned)),
  delete: (id, state) => call("DELETE", `${alertsOf(state)}/${id}`),
};
