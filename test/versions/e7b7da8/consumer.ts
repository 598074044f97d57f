// Code that was written against this release's types. `tsc --project test` compiles it against today's.
import type { KubernetesCluster } from "@pulumi/digitalocean";
import type { Namespace } from "@pulumi/kubernetes/core/v1";
import type { Provider } from "@pulumi/kubernetes/provider";
import type * as pulumi from "@pulumi/pulumi";
import doksNginx from "doks-nginx";
import { outputsSchema, readStack, type Outputs, type ProgramOutputs, type StackOutputs } from "doks-nginx/outputs";

interface Released {
  clusterId: string;
  clusterName: string;
  clusterUrn: string;
  endpoint: string;
  region: string;
  kubernetesVersion: string;
  vpcUuid: string;
  kubeconfig: string;
  namespace: string;
  serviceName: string;
  serviceDns: string;
  statefulSetName: string;
  podDnsNames: string[];
  url?: string;
  loadBalancerIp?: string;
  loadBalancerId?: string;
  hostname?: string;
  release?: string;
  monthlyCostUsd?: { min: number; max: number };
}

export const reads = (outputs: Outputs): Released => outputs;
export const writes = (outputs: Released): Outputs => outputs;
export const parses = (value: unknown): Released => outputsSchema.parse(value);

const site: StackOutputs = readStack("acme/doks-nginx/prod");
export const fromAnotherStack: { [Name in keyof Released]-?: pulumi.Output<Released[Name]> } = site;

const program: () => Promise<ProgramOutputs> = doksNginx;
export const inOwnProgram: Promise<{ [Name in keyof Released]: pulumi.Input<Released[Name]> }> = program();

const handles = ({ cluster, provider, namespace }: doksNginx.Handles): [KubernetesCluster, Provider, Namespace] => [
  cluster,
  provider,
  namespace,
];
const additions = (given: doksNginx.Handles): doksNginx.Additions => ({
  sidecars: [{ name: "exporter", image: "exporter:1", ports: [{ containerPort: 9113 }] }],
  env: [{ name: "TZ", value: given.cluster.region }],
  volumes: [{ name: "staff", secret: { secretName: given.namespace.metadata.name } }],
  mounts: [{ name: "staff", mountPath: "/etc/staff", readOnly: true }],
  annotations: { cluster: given.cluster.name },
  ingress: [{ ports: [{ port: 9113 }] }],
  egress: [{ to: [{ ipBlock: { cidr: "10.0.0.0/8" } }] }],
  resources: handles(given),
});
const options: doksNginx.Options[] = [
  {},
  { extend: additions },
  { extend: (given) => Promise.resolve(additions(given)) },
  { extend: () => undefined },
  { extend: () => Promise.resolve() },
];
export const extended: Promise<ProgramOutputs>[] = options.map((one) => doksNginx(one));
