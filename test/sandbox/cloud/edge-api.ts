// /v2/certificates and /v2/domains
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import tls from "node:tls";
import { z } from "zod";
import { signFor } from "../authority";
import { inSandbox } from "./kubernetes";
import { ApiError, found, page, refuseIf, type ApiRequest, type Routes } from "./routes";
import { world, type Certificate, type DnsRecord } from "./world";

const newCertificate = z.object({
  name: z.string().min(1),
  type: z.literal("lets_encrypt"),
  dns_names: z.array(z.string()).min(1),
});
const recordFields = z.object({
  name: z.string().min(1),
  data: z.string().min(1),
  ttl: z.number().int().min(30).default(1800),
});
let nextRecordId = 1;

/** The key and certificate behind each certificate id. */
export const tlsContexts = new Map<string, tls.SecureContext>();

/** Signed by the sandbox's authority. As on DigitalOcean, a renewal keeps the name and changes the id. */
export async function issue(certificate: Certificate): Promise<void> {
  const pem = await signFor(certificate.dns_names);
  const id = randomUUID();
  tlsContexts.set(id, tls.createSecureContext({ key: pem, cert: pem }));
  for (const rule of rulesUsing(certificate)) rule.certificate_id = id;
  Object.assign(certificate, {
    id,
    state: "verified",
    not_after: new Date(Date.now() + 90 * 86_400_000).toISOString(),
  });
}

const rulesUsing = ({ id }: Certificate) =>
  world.loadBalancers.flatMap((balancer) => balancer.forwarding_rules).filter((rule) => rule.certificate_id === id);
const certificateOf = ({ params }: ApiRequest) => found(world.certificates.find(({ id }) => id === params[0]));
const domainOf = ({ params }: ApiRequest) => found(world.domains.find((name) => name === params[0]));
const recordOf = ({ params }: ApiRequest) =>
  found(world.records.find(({ domain, id }) => domain === params[0] && String(id) === params[1]));

/** The sandbox's /etc/hosts stands in for DigitalOcean's name servers. */
function publish(records: DnsRecord[]): void {
  world.records = records;
  const lines = records
    .filter(({ type }) => type === "A")
    .map(({ data, name, domain }) => `${data} ${name === "@" ? domain : `${name}.${domain}`}\n`);
  // A mounted file cannot be swapped, and truncating it would hide every name for a moment. So it is overwritten.
  const [file, text] = [inSandbox("masks/hosts"), ["127.0.0.1 localhost\n", ...lines].join("")];
  fs.writeFileSync(file, text.padEnd(fs.statSync(file).size, "\n"), { flag: "r+" });
}

export const edgeRoutes: Routes = {
  "GET /v2/certificates": ({ query }) =>
    page(
      "certificates",
      world.certificates.filter(({ name }) => name === (query.get("name") ?? name)),
    ),
  "POST /v2/certificates": async ({ body }) => {
    const asked = newCertificate.parse(body);
    const isHosted = (host: string) => world.domains.some((domain) => `.${host}`.endsWith(`.${domain}`));
    refuseIf(!asked.dns_names.every(isHosted), "failed to find the domain: it must be managed by DigitalOcean");
    refuseIf(
      world.certificates.some(({ name }) => name === asked.name),
      "a certificate with this name already exists",
    );
    const certificate = { ...asked, id: "", state: "pending", not_after: "" };
    if (world.certificatesToRefuse-- > 0) Object.assign(certificate, { id: randomUUID(), state: "error" });
    else await issue(certificate);
    world.certificates.push(certificate);
    return [202, { certificate: { ...certificate, state: "pending" } }];
  },
  "GET /v2/certificates/*": (request) => [200, { certificate: certificateOf(request) }],
  "DELETE /v2/certificates/*": (request) => {
    const certificate = certificateOf(request);
    if (rulesUsing(certificate).length > 0) {
      throw new ApiError(403, "This certificate is being used by one or more load balancers.");
    }
    world.certificates = world.certificates.filter((other) => other !== certificate);
    return [204];
  },
  "GET /v2/domains": () =>
    page(
      "domains",
      world.domains.map((name) => ({ name, ttl: 1800 })),
    ),
  "POST /v2/domains": ({ body }) => {
    const domain = z.object({ name: z.string() }).parse(body);
    world.domains.push(domain.name);
    return [201, { domain }];
  },
  "GET /v2/domains/*/records": (request) => {
    const name = domainOf(request);
    return page(
      "domain_records",
      world.records.filter(({ domain }) => domain === name),
    );
  },
  "POST /v2/domains/*/records": (request) => {
    const fields = recordFields.extend({ type: z.enum(["A", "AAAA", "CNAME", "TXT"]) }).parse(request.body);
    refuseIf(fields.type === "A" && !z.ipv4().safeParse(fields.data).success, "IP address did not match IPv4 format");
    const namesakes = world.records.filter(({ domain, name }) => domain === domainOf(request) && name === fields.name);
    refuseIf(
      namesakes.length > 0 && [fields, ...namesakes].some(({ type }) => type === "CNAME"),
      "CNAME records cannot share a name with other records",
    );
    const record = { ...fields, id: nextRecordId++, domain: domainOf(request) };
    publish([...world.records, record]);
    return [201, { domain_record: record }];
  },
  "GET /v2/domains/*/records/*": (request) => [200, { domain_record: recordOf(request) }],
  "PUT /v2/domains/*/records/*": (request) => {
    const record = Object.assign(recordOf(request), recordFields.parse(request.body));
    publish(world.records);
    return [200, { domain_record: record }];
  },
  "DELETE /v2/domains/*/records/*": (request) => {
    const record = recordOf(request);
    publish(world.records.filter((other) => other !== record));
    return [204];
  },
};
