// Mocks DigitalOcean and the cluster for `render`, and collects the resources that the program declares.
import { domainToASCII } from "node:url";
import * as pulumi from "@pulumi/pulumi";
import { lowerCase, mapValues, sortBy, upperFirst } from "lodash";
import { z } from "zod";
import { isMap } from "../../common/values";
import { count } from "../../common/wording";
import { textAt, TYPES } from "../../stack/state/resources";
import { SECRET } from "./config";

export interface Declared {
  readonly type: string;
  readonly name: string;
  readonly inputs: Record<string, unknown>;
}

const ID = "00000000-0000-4000-8000-000000000000";
/** A placeholder Kubernetes version for a stack file that says `latest`. The printed summary shows `latest` instead. */
const LATEST = "1.999.0-do.0";
const UNKNOWN = "known-after-deployment";

const kubernetesObject = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({}).prefault({}),
});
type KubernetesObject = z.output<typeof kubernetesObject>;

export class PretendAccount implements pulumi.runtime.Mocks {
  readonly declared: Declared[] = [];

  /** The mock account has the requested Kubernetes version, and a domain and certificate for each host in `web`. */
  constructor(
    private readonly web: unknown,
    private readonly version = "latest",
  ) {}

  newResource({ type, name, inputs, id }: pulumi.runtime.MockResourceArgs): pulumi.runtime.MockResourceResult {
    const given = z.record(z.string(), z.unknown()).parse(inputs);
    // Pulumi passes an id for an existing resource that the program only reads, so that resource is not rendered.
    if (!id) this.declared.push({ type, name, inputs: given });
    const state = type.startsWith("kubernetes:")
      ? {
          ...given,
          metadata: { name: autoName(name), ...kubernetesObject.safeParse(given).data?.metadata },
          status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }, { ip: "2001:db8::1" }] } },
        }
      : {
          name: UNKNOWN,
          region: UNKNOWN,
          endpoint: UNKNOWN,
          ...given,
          kubeConfigs: [{ host: UNKNOWN, clusterCaCertificate: "" }],
        };
    return { id: id || ID, state };
  }

  call({ token, inputs }: pulumi.runtime.MockCallArgs): pulumi.runtime.MockCallResult {
    const hosts =
      JSON.stringify(this.web ?? "")
        .toLowerCase()
        .match(/([\p{L}\d-]+\.)+[\p{L}\d-]+/gu) ?? [];
    const slug = this.version.includes("-") ? this.version : `${this.version}.0-do.0`;
    const answers: Record<string, object | undefined> = {
      getKubernetesVersions: { validVersions: [this.version === "latest" ? LATEST : slug] },
      getKubernetesCluster: { id: ID, name: textAt(inputs, "name") },
      getDomains: { domains: hosts.map((name) => ({ name: domainToASCII(name.split(".").slice(-2).join(".")) })) },
      getCertificate: { domains: hosts.map((name) => domainToASCII(name)) },
    };
    return { ...answers[token.slice(token.lastIndexOf(":") + 1)] };
  }

  /** Returns the declared Kubernetes objects, except Patch resources, whose targets do not exist until the pods do. */
  kubernetesObjects(): KubernetesObject[] {
    return this.declared.flatMap(({ type, name, inputs }) => {
      const object =
        type.startsWith("kubernetes:") &&
        !type.endsWith("Patch") &&
        kubernetesObject.safeParse(withoutSecrets(inputs)).data;
      if (!object) return [];
      const named = { ...object, metadata: { name: autoName(name), ...object.metadata } };
      return object.kind === "Secret" ? withKeysOnly(named) : named;
    });
  }
}

/** Imitates Pulumi's auto-naming without its random suffix, so that two outputs of `render` can be compared. */
const autoName = (name: string): string => name.toLowerCase().replace(/[^a-z0-9.-]+/g, "-");

/** Replaces every value that Pulumi has marked as secret, and keeps the keys around it. */
function withoutSecrets(value: unknown, isSecret = false): unknown {
  if (pulumi.runtime.isRpcSecret(value)) return withoutSecrets(pulumi.runtime.unwrapRpcSecret(value), true);
  if (pulumi.isUnknown(value)) return UNKNOWN;
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item, isSecret));
  if (isMap(value)) return mapValues(value, (inner) => withoutSecrets(inner, isSecret));
  return isSecret ? SECRET : value;
}

/** Hides all of a Secret's values. A Docker config becomes "{}", because the API server requires JSON there. */
function withKeysOnly({ data, stringData, ...secret }: KubernetesObject): KubernetesObject {
  const keys = [data, stringData].flatMap((values) => (isMap(values) ? Object.keys(values) : []));
  return {
    ...secret,
    stringData: Object.fromEntries(keys.map((key) => [key, key.startsWith(".docker") ? "{}" : SECRET])),
  };
}

const pool = z.object({
  size: z.string(),
  autoScale: z.boolean().optional(),
  nodeCount: z.number().optional(),
  minNodes: z.number().optional(),
  maxNodes: z.number().optional(),
});
const claims = z.object({
  replicas: z.number(),
  volumeClaimTemplates: z.array(z.object({ metadata: z.object({ name: z.string() }), spec: z.unknown() })),
});

/** The order of the rows in `render`'s summary of DigitalOcean resources. Rows of any other kind come last. */
const ORDER = ["Cluster", "Node pool", "Volumes", "Load balancer"];

/** Returns a row for each DigitalOcean resource, including the volumes and load balancers that Kubernetes creates. */
export function summaryOf({ declared }: PretendAccount): string[][] {
  const rows = declared.flatMap(({ type, name, inputs }) =>
    rowsFor(type, name, z.record(z.string(), z.unknown()).parse(withoutSecrets(inputs))),
  );
  const hasCluster = declared.some(({ type }) => type === TYPES.cluster);
  return [
    ...(hasCluster ? [] : [["Cluster", "the one that cluster.existing names"]]),
    ...sortBy(rows, ([what]) => ORDER.indexOf(what) + 1 || ORDER.length + 1, "0", "1"),
  ];
}

function rowsFor(type: string, name: string, inputs: Record<string, unknown>): string[][] {
  const at = (path: string): string => textAt(inputs, path) ?? "";
  const kind = type.slice(type.lastIndexOf(":") + 1);
  if (type === TYPES.cluster) {
    const version = at("version") === LATEST ? "latest" : at("version").replace(/\.0-do\.0$/, "");
    const cluster = `${at("name")} in ${at("region")}, Kubernetes ${version}${inputs.ha ? ", highly available" : ""}`;
    return [
      ["Cluster", cluster],
      ["Node pool", describePool(at("nodePool.name"), inputs.nodePool)],
    ];
  }
  if (type === TYPES.pool) return [["Node pool", describePool(at("name"), inputs)]];
  if (kind === "StatefulSet") {
    const { replicas = 0, volumeClaimTemplates = [] } = claims.safeParse(inputs.spec).data ?? {};
    return volumeClaimTemplates.map(({ metadata, spec }) => [
      "Volumes",
      `${metadata.name}: ${replicas} of ${textAt(spec, "resources.requests.storage")}`,
    ]);
  }
  if (kind === "Service") {
    return at("spec.type") === "LoadBalancer"
      ? [["Load balancer", `for the Service ${at("metadata.name") || name}`]]
      : [];
  }
  if (!type.startsWith("digitalocean:")) return [];
  const record = `${at("type")} ${at("name")}.${at("domain")}`.replace("@.", "");
  const detail = { DnsRecord: record, Certificate: [inputs.domains].flat().join(", ") }[kind] ?? (at("name") || name);
  return [[upperFirst(lowerCase(kind)).replace("Dns", "DNS"), detail]];
}

function describePool(name: string, inputs: unknown): string {
  const { size, autoScale, nodeCount = 0, minNodes, maxNodes } = pool.safeParse(inputs).data ?? {};
  return `${name}: ${autoScale ? `${minNodes} to ${maxNodes} nodes` : count(nodeCount, "node")} of ${size}`;
}
