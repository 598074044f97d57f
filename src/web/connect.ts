import * as pulumi from "@pulumi/pulumi";
import { clients } from "../clients";
import { credentialsIn } from "../clients/kubernetes/credentials";
import { StatefulSetClient, type Connection } from "../clients/kubernetes/stateful-set";
import { awaitOutput } from "../clients/pulumi/sdk-internals";
import type { WebConfig } from "../config/schema";

export async function connect({ namespace, name }: WebConfig, kubeconfig: pulumi.Output<string>): Connection {
  if (pulumi.runtime.isDryRun()) return undefined;
  const text = await awaitOutput(kubeconfig);
  return text ? new StatefulSetClient(clients().kubernetes(credentialsIn(text)), namespace, name) : undefined;
}
