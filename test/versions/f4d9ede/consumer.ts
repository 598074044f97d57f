// Code that was written against this release's types. `tsc --project test` compiles it against today's.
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
  monthlyCostUsd?: { min: number; max: number };
}

export const reads = (outputs: Outputs): Released => outputs;
export const writes = (outputs: Released): Outputs => outputs;
export const parses = (value: unknown): Released => outputsSchema.parse(value);

const site: StackOutputs = readStack("acme/doks-nginx/prod");
export const fromAnotherStack: { [Name in keyof Released]-?: pulumi.Output<Released[Name]> } = site;

const program: () => Promise<ProgramOutputs> = doksNginx;
export const inOwnProgram: Promise<{ [Name in keyof Released]: pulumi.Input<Released[Name]> }> = program();
