import type { KubernetesApi } from "./api";
import { EVENT, type Named } from "./kinds";

/** In brackets, or empty if there is none. That is where Kubernetes says why a pod or a claim is stuck. */
export async function lastWarningEvent(kubernetes: KubernetesApi, object: Named | undefined): Promise<string> {
  if (!object) return "";
  const { namespace, uid } = object.metadata;
  const events = await kubernetes.objects(EVENT, namespace).list();
  // The kubelet follows a cause with a line that only names its kind, such as "Error: ImagePullBackOff".
  const last = events.findLast(
    ({ type, involvedObject, message }) =>
      involvedObject.uid === uid && type === "Warning" && !/^Error: \w+$/.test(message),
  );
  return last ? ` (${last.message.replace(/\s+/g, " ")})` : "";
}
