// Lists the config keys, written as in `cluster.nodePools.<name>.taints[].key`, and suggests a key for a typo.
import { distance } from "fastest-levenshtein";
import { camelCase, minBy } from "lodash";
import { z } from "zod";
import { error, type Finding } from "../../common/findings";
import { withPrefix } from "./entries";

/** The leaf keys of a section of the settings, such as "region" and "maintenancePolicy.day". */
export type KeyOf<Section> = {
  [Name in keyof Section & string]: `${Name}${PathInto<NonNullable<Section[Name]>>}`;
}[keyof Section & string];

/** The rest of a key's path, which is empty for a scalar, a list of strings or a map with user-defined keys. */
type PathInto<Value> = Value extends string | number | boolean | string[]
  ? ""
  : Value extends (infer Block)[]
    ? `[].${KeyOf<Block>}`
    : string extends keyof Value
      ? ""
      : `.${KeyOf<Value>}`;

/** Returns every key in a schema, including the keys of nested blocks. */
export function knownKeys(schema: z.core.$ZodType, at = ""): string[] {
  if (schema instanceof z.ZodPipe) return [...knownKeys(schema.in, at), ...knownKeys(schema.out, at)];
  if (schema instanceof z.ZodArray) return knownKeys(schema.element, `${at}[]`);
  if (schema instanceof z.ZodRecord) return knownKeys(schema.valueType, `${at}.<name>`);
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return knownKeys(schema.unwrap(), at);
  }
  if (!(schema instanceof z.ZodObject)) return [];
  return Object.entries<z.core.$ZodType>(schema.shape).flatMap(([name, inner]) => {
    const key = at ? `${at}.${name}` : name;
    return [key, ...knownKeys(inner, key)];
  });
}

export interface Mistake {
  readonly finding: Finding;
  /** The known key that the user probably meant. */
  readonly meant?: string;
}

/** A name counts as a typo of a sibling key if at most this share of its letters is wrong. */
const TYPO = 0.3;

const parentOf = (key: string): string => key.slice(0, Math.max(key.lastIndexOf("."), 0));
const nameOf = (key: string): string => key.slice(key.lastIndexOf(".") + 1);
const lettersOf = (name: string): string => name.toLowerCase().replace(/[-_\s]/g, "");

function wrongShare(typed: string, known: string): number {
  const [a, b] = [lettersOf(typed), lettersOf(known)];
  // Swapping two letters counts as two edits, which would exceed the threshold in a short name.
  const isShuffled = a.length === b.length && distance(a, b) === 2 && [...a].sort().join() === [...b].sort().join();
  const isCutShort = a.length >= 4 && b.startsWith(a) && a !== b;
  const share = distance(a, b) / Math.max(a.length, b.length);
  return isShuffled || isCutShort ? Math.min(share, TYPO) : share;
}

/** Returns the key whose last part is most like `name`, if `name` could be a typo of it. */
export function likelyMeant(name: string, keys: readonly string[]): string | undefined {
  const shareOf = (key: string): number => wrongShare(name, nameOf(key));
  const closest = minBy(keys, shareOf);
  return closest && shareOf(closest) <= TYPO ? closest : undefined;
}

/** Returns the key that the user probably meant: a similar key at this level, or the same name at another level. */
function meantKey(level: string, name: string, keys: readonly string[]): string | undefined {
  const typo = likelyMeant(
    name,
    keys.filter((key) => parentOf(key) === level),
  );
  if (typo && lettersOf(nameOf(typo)) === lettersOf(name)) return typo;
  const sameName = keys.filter((key) => lettersOf(nameOf(key)) === lettersOf(name));
  return sameName.find((key) => key.startsWith(level)) ?? typo ?? sameName[0];
}

/** `pulumi config set` prefixes a bare key with the project's name, so a user's key can land under `doks-nginx:`. */
export const adviceOnOwnKey = (name: string): string =>
  `If it is your own, remove it, set it as \`app:${name}\`, and read it with \`new pulumi.Config("app")\`.`;

const inPodSpec = (field: string): string => `podTemplate:\n    spec:\n      ${field}`;
const inNginx = (field: string): string => inPodSpec(`containers:\n        - name: nginx\n          ${field}`);

/** Pod settings that users may guess from Helm charts, such as extraEnv, each with the YAML to write instead. */
const GUESSES: readonly (readonly [guess: RegExp, form: string])[] = [
  [/^(extra)?env(ironment|vars|s)?$/, inNginx("env: [{ name: TZ, value: UTC }]")],
  [/^(extra)?envfrom$/, inNginx("envFrom: [{ secretRef: { name: settings } }]")],
  [/^(extra|container)?ports?$/, inNginx("ports: [{ name: admin, containerPort: 8080 }]")],
  [/^(extra)?(volume)?mounts$/, inNginx("volumeMounts: [{ name: files, mountPath: /srv/files }]")],
  [/^(pod)?annotations$/, "podTemplate:\n    metadata:\n      annotations: { team: shop }"],
  [/^podlabels$/, "labels: { team: shop }"],
  [/^(extra)?(sidecars?|containers)$/, inPodSpec("containers: [{ name: helper, image: IMAGE }]")],
  [/^(extra)?initcontainers$/, inPodSpec("initContainers: [{ name: prepare, image: IMAGE }]")],
  [
    /^topologyspread/,
    inPodSpec("topologySpreadConstraints: [{ maxSkew: 1, topologyKey: kubernetes.io/hostname, ... }]"),
  ],
  [/^(pod)?securitycontext$/, inPodSpec("securityContext: ...")],
  [
    /^(affinity|priorityclassname|serviceaccountname|hostaliases|dnsconfig|terminationgraceperiodseconds)$/,
    inPodSpec("NAME: ..."),
  ],
  [/^(template|podspec|spec)$/, inPodSpec("...")],
  [
    /^((volume)?claim(template)?s|extravolumes|persistence)$/,
    "volumes:\n    cache: { mountPath: /var/cache/site, storage: 5Gi }",
  ],
];

/** Returns the error for an unknown config key, with a suggestion. It omits the value, which may be a secret. */
export function describeUnknownKey(parent: string, typed: string, keys: readonly string[]): Mistake {
  const inDictionary = /^(cluster\.nodePools|web\.volumes)\.([^.]+)/;
  const entry = inDictionary.exec(parent)?.[2];
  const level = parent.replace(inDictionary, "$1.<name>").replace(/\[\d+\]/g, "[]");
  const validHere = keys.filter((key) => parentOf(key) === level).map(nameOf);

  const name = typed.slice(0, 100);
  const meant = meantKey(level, name, keys);
  let hint = `The keys here are ${validHere.join(", ")}.`;
  if (meant) hint = `Did you mean ${meant.replace("<name>", entry ?? "<name>")}?`;
  if (meant && parent && !meant.includes(".")) hint += ` It is a key of its own: ${withPrefix(meant)}.`;
  const form = parent === "web" ? GUESSES.find(([guess]) => guess.test(lettersOf(name)))?.[1] : undefined;
  if (form) {
    hint = `Write it in this form, which docs/pods.md explains:\ndoks-nginx:web:\n  ${form.replace("NAME", camelCase(name))}`;
  } else if (name.includes(".")) hint = "Nest the keys, or give `pulumi config set` the flag --path.";
  else if (!parent && !meant) hint += ` ${adviceOnOwnKey(name)}`;
  const key = parent ? `${parent}.${name}` : name;
  return { finding: error("unknown-key", key, `unknown key. ${hint}`), meant: form ? undefined : meant };
}
