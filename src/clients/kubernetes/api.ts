// The interface to a cluster's API server, for what Pulumi's provider cannot do. A failed request throws an ApiError.
import { EVENT, type Kind, type Named } from "./kinds";

export interface KubernetesApi {
  /** Gives access to the objects of one kind, in one namespace or in the whole cluster. */
  objects<Item>(kind: Kind<Item>, namespace?: string): Objects<Item>;
  /** Evicts a pod. The API server answers 429 while a PodDisruptionBudget forbids the eviction. */
  evict(namespace: string, pod: string): Promise<void>;
  /** Returns a container's log. The API server answers 400 until the container has started. */
  log(namespace: string, pod: string, container?: string): Promise<string>;
  /** Returns the command's stdout. The call fails after `seconds` (by default 120) without any input or output. */
  exec(container: Container, command: string[], input?: AsyncIterable<Buffer>, seconds?: number): Promise<string>;
}

export interface Objects<Item> {
  read(name: string): Promise<Item>;
  list(labels?: Record<string, string>): Promise<Item[]>;
  create(name: string, body: Body): Promise<void>;
  /** Applies a JSON merge patch, in which null removes a field. */
  patch(name: string, body: Body): Promise<void>;
  /** Does a server-side apply as `fieldManager`, and forces conflicts. With `dryRun`, it only validates `body`. */
  apply(name: string, body: Body, options: { fieldManager: string; dryRun?: "All" }): Promise<void>;
  /** If `uid` is given and a newer object has taken the name, the call fails with 409 Conflict. */
  delete(name: string, uid?: string, propagationPolicy?: "Background" | "Orphan"): Promise<void>;
}

/** The fields of an object, except for `apiVersion`, `kind` and `metadata.name`, which the client adds. */
export interface Body {
  readonly metadata?: object;
  readonly [field: string]: unknown;
}

export interface Container {
  readonly namespace: string;
  readonly pod: string;
  readonly name: string;
}

/** Returns " (message)" of the object's last Warning event, which says why a pod or a claim is stuck, or else "". */
export async function lastWarningEvent(kubernetes: KubernetesApi, object: Named | undefined): Promise<string> {
  if (!object) return "";
  const { namespace, uid } = object.metadata;
  const events = await kubernetes.objects(EVENT, namespace).list();
  // After the event with the cause, the kubelet adds a vaguer one such as "Error: ImagePullBackOff", which is skipped.
  const last = events.findLast(
    ({ type, involvedObject, message }) =>
      involvedObject.uid === uid && type === "Warning" && !/^Error: \w+$/.test(message),
  );
  return last ? ` (${last.message.replace(/\s+/g, " ")})` : "";
}
