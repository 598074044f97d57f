// Pulumi passes a preview without a word when it cannot reach the cluster, so this tries the provider's own kubeconfig.
import { accessThrough } from "../../runtime/kubeconfig-access";
import { readObject } from "../../runtime/kubernetes-api";
import { messageOf } from "../../runtime/values";
import type { Stack } from "../stack";

/** Undefined when the cluster answers, or there is none yet. The reason never quotes an error that could hold a secret. */
export async function whyUnreachable(stack: Stack | undefined): Promise<string | undefined> {
  const deployed = stack?.deployed;
  if (!deployed) return "The stack's state could not be read.";
  if (!deployed.kubeconfig) return undefined;
  try {
    await readObject(await accessThrough(deployed.kubeconfig), "/api");
    return undefined;
  } catch (failure) {
    return messageOf(failure);
  }
}
