// The old and the new value of each field that a step changes, under a name that a reviewer can read.
import { get, isEqual, union } from "lodash";
import { z } from "zod";
import { isMap } from "../common/values";
import { ANNOTATION_PREFIX } from "../edge/annotations";
import { kindOf, labelOf, type Step } from "./events";

export interface Value {
  readonly field: string;
  readonly from?: unknown;
  readonly to?: unknown;
  /** If so, the report says only that it is added, changed or removed. */
  readonly isHidden?: boolean;
}

/** How Pulumi marks a secret, and a value that it will know only in the `up`. */
const SECRET = /4dabf18193072939515e22adb298388d|\[secret\]/;
const UNKNOWN = /04da6b54-80e4-46f7-96ec-b56ff0331ba9/;
/** A project's own resources may hold a secret that nobody has marked as one. */
const MAY_BE_SECRET = {
  name: /(token|pass(wd|word|phrase)?|secret|key|credential|kubeconfig|userdata|args|command|header|notification)s?(\.|$)|env\w*\.(?!FALLBACK)|^(string|binary)?data\b/i,
  value: /:\/\/[^/ ]*@/,
};

/** Hashes, generated names and what only repeats another field. The report says in words what these stand for. */
const PLUMBING: Readonly<Record<string, RegExp | undefined>> = {
  "StatefulSet web":
    /doks-nginx\/|^initContainers\.(?!copy$|copy\.image)|^containers\.nginx\.(command|env\.PEERS)|^volumes\.(settings|edge|doks-nginx)|volumeMounts\.doks-nginx|^metadata\.labels/,
  "ConfigMap settings": /^data|^metadata\.name$/,
  "ConfigMap edge": /^data/,
  "ConfigMap desired": /^data/,
  "Service public": /^certificate-(name|id)$/,
  "UptimeAlert down": /^checkId$/,
  "UptimeAlert certificate": /^checkId$/,
  "Certificate site": /^name$/,
};

export function valuesOf(step: Step, fields: readonly string[]): Value[] {
  const { old: before, new: after, type, op } = step;
  if (!before || !after || op === "same") return [];
  // DigitalOcean's provider compares with what the cloud had, and not with the last inputs.
  const values = type.startsWith("kubernetes:")
    ? [...differences([], before.inputs, after.inputs)]
    : fields.flatMap((field) => [
        ...differences([field], get(before.outputs, field) ?? get(before.inputs, field), get(after.inputs, field)),
      ]);

  // A replacement gets its generated name only in the `up`.
  const isGenerated = ({ field, to }: Value): boolean =>
    field.includes("pulumi.com/") || (field === "metadata.name" && to === undefined);
  const isSecretKind = ["Secret", "Provider"].includes(kindOf(step));
  return values
    .filter((value) => !isGenerated(value))
    .map((value) => withPlainPath({ ...value, field: shortName(value.field) }))
    .filter(({ field, to }) => !PLUMBING[labelOf(step)]?.test(field) && !UNKNOWN.test(JSON.stringify(to) ?? ""))
    .map((value) => {
      const text = JSON.stringify([value.from, value.to]);
      const isSecret =
        isSecretKind || SECRET.test(text) || MAY_BE_SECRET.name.test(value.field) || MAY_BE_SECRET.value.test(text);
      return { ...value, isHidden: value.isHidden || isSecret };
    });
}

const namedItems = z.array(z.looseObject({ name: z.string() }));

/** A list of containers, volumes or the like is compared by name, so that a new item is one change. */
function* differences(path: string[], from: unknown, to: unknown): Iterable<Value> {
  if (isEqual(from, to)) return;
  const field = path.join(".");
  const [listBefore, listAfter] = [from, to].map((value) => namedItems.safeParse(value ?? []).data);
  if (listBefore && listAfter) {
    for (const name of union(...[listBefore, listAfter].map((list) => list.map((item) => item.name)))) {
      const [before, after] = [listBefore, listAfter].map((list) => list.find((item) => item.name === name));
      if (before && after) yield* differences([...path, name], before, after);
      else yield { field: `${field}.${name}`, from: before, to: after, isHidden: true };
    }
  } else if (
    [from ?? {}, to ?? {}].every((value) => isMap(value) && !Object.keys(value).some((key) => SECRET.test(key)))
  ) {
    for (const key of union(Object.keys(from ?? {}), Object.keys(to ?? {}))) {
      yield* differences([...path, key], get(from, [key]), get(to, [key]));
    }
  } else {
    // A list of blocks is too long to read in a table.
    yield { field, from, to, isHidden: [from, to].some((value) => Array.isArray(value) && value.some(isMap)) };
  }
}

/** The key is the last word of a command line, which the report would not show. */
function withPlainPath(value: Value): Value {
  if (value.field !== "initContainers.copy.command") return value;
  const [from, to] = [value.from, value.to].map((command) => z.array(z.string()).safeParse(command).data?.at(-1));
  return { field: "content.path", from, to };
}

function shortName(field: string): string {
  return field
    .replace(`metadata.annotations.${ANNOTATION_PREFIX}`, "")
    .replace(/^spec\.(jobTemplate\.spec\.)?(template\.(spec|metadata)\.)?/, "")
    .replace(/^data\.(?=files$)/, "")
    .replace("containers.backup.env.KEEP.value", "keep");
}
