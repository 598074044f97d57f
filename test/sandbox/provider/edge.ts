import type { Certificate, DnsRecord } from "../cloud/world";
import { call, HttpError, poll, unlessGone } from "./api";
import { unlessEmpty } from "./node-pool";
import { CreatedInPart, type Props, type ResourceKind } from "./plan";
import { certificateInputs, dnsRecordInputs } from "./schemas";

/** A certificate's id is its name, since a renewal changes its uuid. */
export async function certificateState(name: string): Promise<Props | undefined> {
  const { certificates } = await call<{ certificates: Certificate[] }>(
    "GET",
    `/v2/certificates?name=${encodeURIComponent(name)}`,
  );
  return certificates.map(({ id, type, state, dns_names, not_after }) => ({
    id: name,
    name,
    uuid: id,
    type,
    state,
    domains: dns_names,
    notAfter: not_after,
  }))[0];
}

export const certificate: ResourceKind = {
  schema: certificateInputs,
  fields: { name: { replaces: true }, type: { replaces: true }, domains: { replaces: true } },
  defaults: { type: "custom" },
  async create({ name, type, domains }) {
    const made = await call<{ certificate: Certificate }>("POST", "/v2/certificates", {
      name,
      type,
      dns_names: unlessEmpty(domains),
    });
    await poll(async () => {
      const { state } = (await call<typeof made>("GET", `/v2/certificates/${made.certificate.id}`)).certificate;
      // The real provider has set the id by now, so the certificate stays in the state.
      if (state === "error") {
        throw new CreatedInPart(`unexpected state 'error', wanted target 'verified'`, made.certificate.name);
      }
      return state === "verified";
    });
    return made.certificate.name;
  },
  read: certificateState,
  async delete(name) {
    const state = await certificateState(name);
    if (!state) throw new Error("Error retrieving Certificate: certificate not found");
    // It waits for load balancers to let go.
    await poll(() =>
      call("DELETE", `/v2/certificates/${String(state.uuid)}`).then(
        () => true,
        (error: Error) => (error instanceof HttpError && error.status === 403 ? false : Promise.reject(error)),
      ),
    );
  },
};

const records = ({ domain }: Props) => `/v2/domains/${String(domain)}/records`;
/** The real client always sends the numbers that only other types of record use. */
const recordBody = ({ type, name, value, ttl }: Props) => ({
  type,
  name,
  data: value,
  ttl,
  priority: 0,
  port: 0,
  weight: 0,
  flags: 0,
});
export const recordState = ({ id, domain, type, name, data, ttl }: DnsRecord): Props => ({
  id,
  domain,
  type,
  name,
  value: data,
  ttl,
});

export const dnsRecord: ResourceKind = {
  schema: dnsRecordInputs,
  fields: { domain: { replaces: true }, type: { replaces: true }, name: {}, value: {}, ttl: { sticky: true } },
  create: async (inputs) =>
    String((await call<{ domain_record: DnsRecord }>("POST", records(inputs), recordBody(inputs))).domain_record.id),
  async read(id, state) {
    const reply = await call<{ domain_record: DnsRecord }>("GET", `${records(state)}/${id}`).catch(unlessGone);
    return reply && { ...recordState(reply.domain_record), id };
  },
  update: (id, planned) => call("PUT", `${records(planned)}/${id}`, recordBody(planned)),
  delete: (id, state) => call("DELETE", `${records(state)}/${id}`).catch(unlessGone),
};
