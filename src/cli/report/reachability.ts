// Pulumi passes a preview without a word when it cannot reach the cluster, so this tries the provider's own kubeconfig.
import { deployedIn } from "../edits/state";
import { accessThrough } from "../runtime/kubeconfig-access";
import { readObject } from "../runtime/kubernetes-api";
import { exportStack } from "../runtime/stack-export";
import { messageOf } from "../runtime/values";

/** Undefined when the cluster answers, or there is none yet. The reason never quotes an error that could hold a secret. */
export async function whyUnreachable(stack: string): Promise<string | undefined> {
  const deployed = await exportStack(stack, "--show-secrets")
    .then(deployedIn)
    .catch(() => undefined);
  if (!deployed) return "The stack's state could not be read.";
  if (!deployed.kubeconfig) return undefined;
  try {
    await readObject(await accessThrough(deployed.kubeconfig), "/api");
    return undefined;
  } catch (failure) {
    return messageOf(failure);
  }
}
