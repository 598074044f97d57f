// Finds the old and new value of each field that a preview step changes, and hides the values that may be secret.
import { get, isEqual, union } from "lodash";
import { z } from "zod";
import { isMap } from "../../common/values";
import type { ChangedValue } from "../../stack/descriptions";
import { STATEFUL_SET_ID, typeAndName } from "../../stack/state/resources";
import type { EngineStep } from "./events";

/** SECRET matches Pulumi's marker for a secret, and UNKNOWN its marker for a value not known until `pulumi up`. */
const SECRET = /4dabf18193072939515e22adb298388d|\[secret\]/;
const UNKNOWN = /04da6b54-80e4-46f7-96ec-b56ff0331ba9/;
/** Field names and values that look secret are hidden too, because a project's resources may hold unmarked secrets. */
const MAY_BE_SECRET = {
  name: /(token|pass(wd|word|phrase)?|secret|key|credential|kubeconfig|userdata|args|command|header|notification)s?(\.|$)|env\w*\.|^(string|binary)?data\b/i,
  value: /:\/\/[^/ ]*@/,
};

export function valuesOf(step: EngineStep, fields: readonly string[]): ChangedValue[] {
  const { old: before, new: after, type, op } = step;
  if (!before || !after || op === "same") return [];
  // DigitalOcean's provider compares the new inputs with the resource's outputs, and not with its previous inputs.
  const oldValue = (field: string): unknown => get(before.outputs, field) ?? get(before.inputs, field);
  const values = type.startsWith("kubernetes:")
    ? [...differences([], before.inputs, after.inputs)]
    : fields.flatMap((field) => [...differences([field], oldValue(field), get(after.inputs, field))]);

  // Pulumi's own annotations and auto-generated names are not reported. A replacement has no name until `pulumi up`.
  const isGenerated = ({ field, to }: ChangedValue): boolean =>
    field.includes("pulumi.com/") || (field === "metadata.name" && to === undefined);
  const podSpecPrefix = /^spec\.(jobTemplate\.spec\.)?(template\.(spec|metadata)\.)?/;
  return values
    .filter((value) => !isGenerated(value) && !UNKNOWN.test(JSON.stringify(value.to) ?? ""))
    .filter(({ field }) => typeAndName(step) !== STATEFUL_SET_ID || !/doks-nginx\/|^metadata\.labels/.test(field))
    .map((value) => ({ ...value, field: value.field.replace(podSpecPrefix, "") }));
}

export function hiddenIfSecret(value: ChangedValue, kind: string): ChangedValue {
  const text = JSON.stringify([value.from, value.to]);
  const hasSecretName = !value.isPublic && MAY_BE_SECRET.name.test(value.field);
  const isSecret =
    ["Secret", "Provider"].includes(kind) || SECRET.test(text) || hasSecretName || MAY_BE_SECRET.value.test(text);
  return isSecret ? { ...value, isHidden: true } : value;
}

const namedItems = z.array(z.looseObject({ name: z.string() }));
const isPlainMap = (value: unknown): boolean => isMap(value) && !Object.keys(value).some((key) => SECRET.test(key));

/** Yields each changed field. Lists of containers or volumes are matched by name, so an inserted item is one change. */
function* differences(path: string[], from: unknown, to: unknown): Iterable<ChangedValue> {
  if (isEqual(from, to)) return;
  const field = path.join(".");
  const [listBefore, listAfter] = [from, to].map((value) => namedItems.safeParse(value ?? []).data);
  if (listBefore && listAfter) {
    for (const name of union(...[listBefore, listAfter].map((list) => list.map((item) => item.name)))) {
      const [before, after] = [listBefore, listAfter].map((list) => list.find((item) => item.name === name));
      if (before && after) yield* differences([...path, name], before, after);
      else yield { field: `${field}.${name}`, from: before, to: after, isHidden: true };
    }
  } else if (isPlainMap(from ?? {}) && isPlainMap(to ?? {})) {
    for (const key of union(Object.keys(from ?? {}), Object.keys(to ?? {}))) {
      yield* differences([...path, key], get(from, [key]), get(to, [key]));
    }
  } else {
    // A list of objects is too long to read in a table, so its value is hidden.
    yield { field, from, to, isHidden: [from, to].some((value) => Array.isArray(value) && value.some(isMap)) };
  }
}
