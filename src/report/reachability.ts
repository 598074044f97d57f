// Pulumi passes a preview without a word when it cannot reach the cluster, so this tries the provider's own kubeconfig.
import { FORBIDDEN, ignoring, NOT_FOUND } from "../clients/errors";
import { NAMESPACE } from "../clients/kubernetes/kinds";
import { messageOf } from "../common/values";
import type { Stack } from "../deployed/stack";

/** Undefined when the cluster answers, or there is none yet. The reason never quotes an error that could hold a secret. */
export async function whyUnreachable(stack: Stack | undefined): Promise<string | undefined> {
  if (!stack) return "The stack's state could not be read.";
  if (!stack.kubernetes) return undefined;
  const answer = ignoring([FORBIDDEN, NOT_FOUND], stack.kubernetes.objects(NAMESPACE).read("default"));
  return answer.then(() => undefined, messageOf);
}
