// Checks a pod template against the Kubernetes API's schema, and converts each value to its field's type, such as "80"
// to 80. The schema comes from the models in @kubernetes/client-node, which are loaded as needed.
import { posix } from "node:path";
import { sortBy } from "lodash";
import { loadKubernetesModel } from "../../common/es-modules.cjs";
import { error, type Finding, show } from "../../common/findings";
import { canonicalQuantity, millicores } from "../../common/quantities";
import { isMap, isSet } from "../../common/values";
import type { PodTemplate } from "../../core/args";
import { isPending } from "../../core/merge";
import { type Field, flag, oneOf, scalar } from "../config/fields";
import { likelyMeant } from "../config/keys";

/** The API client's models mark no required fields and no enums, so REQUIRED and CHOICES list the common ones. */
const REQUIRED: Readonly<Record<string, string[] | undefined>> = {
  V1ConfigMapVolumeSource: ["name"],
  V1SecretVolumeSource: ["secretName"],
  V1PersistentVolumeClaimVolumeSource: ["claimName"],
  V1Container: ["name"],
  V1ContainerPort: ["containerPort"],
  V1EnvVar: ["name"],
  V1HTTPGetAction: ["port"],
  V1SecretKeySelector: ["name", "key"],
  V1ConfigMapKeySelector: ["name", "key"],
  V1TopologySpreadConstraint: ["maxSkew", "topologyKey", "whenUnsatisfiable"],
  V1Volume: ["name"],
  V1VolumeMount: ["name", "mountPath"],
};
const CHOICES: Readonly<Record<string, string[] | undefined>> = {
  dnsPolicy: ["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"],
  effect: ["NoSchedule", "PreferNoSchedule", "NoExecute"],
  imagePullPolicy: ["Always", "IfNotPresent", "Never"],
  operator: ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal"],
  protocol: ["TCP", "UDP", "SCTP"],
  restartPolicy: ["Always", "OnFailure", "Never"],
  scheme: ["HTTP", "HTTPS"],
  whenUnsatisfiable: ["DoNotSchedule", "ScheduleAnyway"],
};

/** Matches env values, args, commands and annotations, whose outer spaces are kept. Other strings are trimmed. */
const FREE_TEXT = /\.(value|(args|command)\[\d+\]|annotations\..*)$/s;
const QUANTITY = /\.((requests|limits)\.[^.]+(\..*\/.*)?|sizeLimit)$/;
const MOST_VALUES = 5000;

export interface ReadTemplate {
  /** This is undefined if the template has a mistake. */
  readonly template?: PodTemplate;
  readonly findings: Finding[];
}

/** Validates a pod template, except its Pulumi outputs. `key`, such as "web.podTemplate", names it in errors. */
export async function readPodTemplate(key: string, given: unknown): Promise<ReadTemplate> {
  const findings: Finding[] = [];
  let values = 0;

  async function read(type: string, value: unknown, path: string): Promise<unknown> {
    if (++values > MOST_VALUES || isPending(value)) return value;
    const refuse = (fix: string): undefined => void findings.push(error("invalid-value", path, fix));
    const [, itemType] = /^Array<(.*)>$/.exec(type) ?? [];
    if (itemType) {
      if (!Array.isArray(value)) return refuse(`it is not a list. Write one, as in [${exampleOf(itemType)}].`);
      // An empty item in a list of maps is a stray dash. In a list of texts, such as args, it may be an unquoted ~.
      if (value.includes(null) && !itemType.startsWith("V1")) {
        return refuse("it has an empty item. Remove it, or, if you mean the text ~ or null, put that in quotes.");
      }
      const items = value.map(async (item: unknown, index) =>
        item === null ? [] : [await read(itemType, item, `${path}[${index}]`)],
      );
      return (await Promise.all(items)).flat();
    }
    if (!/^(V1|\{)/.test(type)) {
      const scalar = scalarField(type, path).safeParse(value);
      return scalar.success ? scalar.data : refuse(`${show(value)} is not valid. ${scalar.error.issues[0].message}`);
    }
    if (!isMap(value)) return refuse(`it is not a map. Write one, as in ${exampleOf(type)}.`);

    // A model type such as "{ [key: string]: string; }" is a free-form map, like annotations, with no fixed fields.
    const fields = type.startsWith("{") ? undefined : await fieldsOf(type);
    const entries: [string, unknown][] = [];
    for (const [name, inner] of Object.entries(value)) {
      const [innerType, at] = [fields ? fields.get(name) : "string", `${path}.${name.slice(0, 100)}`];
      if (!innerType) findings.push(error("unknown-key", at, `unknown field. ${await hintFor(name, type)}`));
      else if (!fields) entries.push([name, await read(innerType, inner ?? "", at)]);
      // YAML reads a bare `emptyDir:` as null. It still selects the volume's type, so it is read as `emptyDir: {}`.
      else if (inner === null && innerType.endsWith("VolumeSource")) {
        entries.push([name, await read(innerType, {}, at)]);
      } else if (inner !== null && inner !== undefined && (inner !== "" || innerType === "string")) {
        const typed = await read(innerType, inner, at);
        // An empty `resources` block is dropped, so that the container gets the default requests and limits.
        if (name !== "resources" || isPending(typed) || Object.values(typed ?? {}).some(isSet)) {
          entries.push([name, typed]);
        }
      }
    }
    const missing =
      REQUIRED[type]?.filter((name) => !entries.some(([other, given]) => other === name && given !== "")) ?? [];
    findings.push(
      ...missing.map((name) => error("invalid-value", `${path}.${name}`, "missing. Kubernetes requires this field.")),
    );
    return Object.fromEntries(entries);
  }

  const template = await read("V1PodTemplateSpec", given, key);
  if (values > MOST_VALUES) return { findings: [error("invalid-value", key, "it has over 5,000 values. Shorten it.")] };
  // The cast to PodTemplate is safe, because `read` has checked every field against V1PodTemplateSpec.
  return findings.length > 0 ? { findings: sortBy(findings, "key") } : { template: template as PodTemplate, findings };
}

function exampleOf(type: string): string {
  if (type === "V1EnvVar") return "{name: TZ, value: UTC}";
  if (!/^(V1|\{)/.test(type)) return "a, b";
  return `{${(REQUIRED[type] ?? ["key"]).map((name) => `${name}: ...`).join(", ")}}`;
}

/** Returns the type of each field of a model, by the field's name. */
async function fieldsOf(model: string): Promise<Map<string, string>> {
  const fields = (await loadKubernetesModel(model)).getAttributeTypeMap();
  return new Map(fields.map(({ baseName, type }) => [baseName, type]));
}

/** The hint for a field written too high in the template, such as "under spec", by the model that has the field. */
const PLACES = {
  V1PodSpec: "under spec",
  V1ObjectMeta: "under metadata",
  V1Container: "in an item of spec.containers",
};

async function hintFor(name: string, model: string): Promise<string> {
  for (const [other, place] of /^V1Pod(Template)?Spec$/.test(model) ? Object.entries(PLACES) : []) {
    if ((await fieldsOf(other)).has(name)) return `It belongs ${place}.`;
  }
  const known = [...(await fieldsOf(model)).keys()];
  const meant = likelyMeant(name, known);
  return meant ? `Did you mean ${meant}?` : `The fields here are ${known.join(", ")}.`;
}

const integerIn = (text: string): number | undefined => (/^-?(0|[1-9]\d{0,14})$/.test(text) ? Number(text) : undefined);

/** A leading zero makes a file mode octal, as in 0440. Pulumi and kubectl read it that way too. */
const fileModeIn = (text: string): number | undefined =>
  /^0o?[0-7]+$/.test(text) ? parseInt(text.replace("o", ""), 8) : integerIn(text);

function scalarField(type: string, path: string): Field<unknown> {
  if (type === "boolean") return flag;
  if (type === "number") {
    return scalar("Use a whole number with no leading zero.", /mode$/i.test(path) ? fileModeIn : integerIn);
  }
  if (type === "IntOrString") return scalar("Use a number or a name.", (text) => integerIn(text) ?? text);
  if (QUANTITY.test(path) && path.endsWith(".cpu")) {
    return scalar("Use cores (0.5), or thousandths of one (500m).", (text) =>
      millicores(text) >= 0 ? canonicalQuantity(text) : undefined,
    );
  }
  if (QUANTITY.test(path)) {
    // Kubernetes would read 64m as 0.064 bytes, and 256 as 256 bytes.
    const isBytes = /(memory|storage|sizeLimit)$/.test(path);
    return scalar("Use a Kubernetes quantity with its unit, such as 64Mi.", (text) =>
      isBytes && /m$|^[1-9]\d{0,5}$/.test(text) ? undefined : canonicalQuantity(text),
    );
  }
  if (path.endsWith(".mountPath")) {
    return scalar("Use one path.", (text) => (text.startsWith("/") ? posix.resolve(text) : text));
  }
  if (FREE_TEXT.test(path)) return scalar("Use one text.", (_, raw) => String(raw));
  const choices = /\.(labels|matchLabels|nodeSelector)\./.test(path)
    ? undefined
    : CHOICES[path.slice(path.lastIndexOf(".") + 1)];
  return Array.isArray(choices) ? oneOf(...choices) : scalar("Use one text.", (text) => text);
}
