// Pulumi compares only the fields that the program sets, so a field that someone added with kubectl makes no diff.
import type { meta } from "@pulumi/kubernetes/types/output";
import { warning, type Finding } from "../../common/findings";
import { isMap } from "../../common/values";

/** The paths in a managedFields entry, whose keys are "f:name" for a field and "k:{...}" for an item of a list. */
function paths(fields: unknown, at: string): string[] {
  const children = Object.entries(isMap(fields) ? fields : {}).filter(([key]) => key !== ".");
  if (children.length === 0) return [at];
  return children.flatMap(([key, inner]) =>
    paths(inner, key.startsWith("f:") ? `${at}.${key.slice(2)}` : `${at}${key.slice(2)}`),
  );
}

export function* kubectlEdits(kind: string, { managedFields = [], name }: meta.v1.ObjectMeta): Iterable<Finding> {
  const edited = managedFields
    .filter(({ manager, subresource }) => manager?.startsWith("kubectl") && !subresource)
    .flatMap(({ fieldsV1 }) => paths(fieldsV1, ""))
    // `kubectl rollout restart` leaves a harmless annotation.
    .filter((path) => path.startsWith(".spec.") && !path.startsWith(".spec.template.metadata.annotations"));
  if (edited.length === 0) return;
  const text = `differs from the config, in fields that were set with kubectl and that no \`up\` undoes: ${edited.join(", ")}.`;
  yield warning("drift", `${kind} ${name}`, `${text} Remove them with \`kubectl edit\`.`);
}
