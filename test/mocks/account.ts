import type * as pulumi from "@pulumi/pulumi";
import { SIZES } from "../sandbox/cloud/catalog";

/** What JSON.parse gives. Tests assert on its shape. */
export type Json = ReturnType<typeof JSON.parse>;

export const CLUSTER_ID = "11111111-1111-4111-8111-111111111111";
export const CLUSTER_TOKEN = "seven-day-token";

/** A DigitalOcean account and a cluster that accept everything, and answer from these fields. */
export class Account implements pulumi.runtime.Mocks {
  offer = ["1.35.5-do.1", "1.36.1-do.0", "1.34.8-do.2"];
  domains = ["example.com", "shop.example.com"];
  /** What the running cluster reports, over its inputs. */
  live: Json = {};
  /** Look-ups that fail, with their message. */
  failing: Record<string, string> = {};
  readonly lookups: string[] = [];

  constructor(private readonly lastOutputs: Json = {}) {}

  newResource({ type, name, inputs }: pulumi.runtime.MockResourceArgs) {
    if (type.endsWith("StackReference")) {
      return { id: name, state: { outputs: this.lastOutputs, secretOutputNames: ["kubeconfig"] } };
    }
    if (type.endsWith("KubernetesCluster")) return { id: CLUSTER_ID, state: this.cluster(inputs) };
    const metadata = inputs.metadata && { name: `${name}-abcd1234`, ...inputs.metadata };
    return { id: name, state: { ...inputs, metadata, status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } } };
  }

  call({ token, inputs }: pulumi.runtime.MockCallArgs) {
    const name = token.split(":").at(-1)!;
    this.lookups.push(name);
    if (this.failing[name]) throw Object.assign(new Error(), { details: this.failing[name] });
    const answers: Json = {
      getKubernetesVersions: { validVersions: this.offer },
      getKubernetesCluster: this.cluster(inputs),
      getSizes: { sizes: SIZES.map((size) => ({ ...size, priceMonthly: size.price_monthly })) },
      getDomains: { domains: this.domains.map((name) => ({ name })) },
      getCertificate: { domains: ["*.example.org"] },
    };
    return answers[name];
  }

  private cluster(inputs: Json) {
    return {
      ...{
        id: CLUSTER_ID,
        clusterUrn: `do:kubernetes:${CLUSTER_ID}`,
        endpoint: "https://cluster.invalid",
        status: "running",
      },
      ...{
        vpcUuid: "00000000-0000-4000-8000-000000000000",
        clusterSubnet: "10.244.0.0/16",
        serviceSubnet: "10.245.0.0/16",
      },
      kubeConfigs: [{ host: "https://cluster.invalid", clusterCaCertificate: "Q0E=", token: CLUSTER_TOKEN }],
      ...inputs,
      ...this.live,
    };
  }
}
