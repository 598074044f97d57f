// Turns web.podTemplate, web.volumes and the result of `extend` into one checked patch for the pods.
import { differenceBy } from "lodash";
import { z } from "zod";
import { warnOrThrow } from "../../clients/pulumi/diagnostics";
import { error, type Finding } from "../../common/findings";
import { isSet } from "../../common/values";
import type { PodPatch, PodTemplate } from "../../core/args";
import { merge, unlessEmpty } from "../../core/merge";
import { CLAIM, SITE_ROOT } from "../../core/names";
import type { Config } from "../config";
import { checkCapacity } from "../config/rules/placement";
import type { Extension, FeaturePlan, PlanContext, Reserved } from "../feature";
import { checkRoomForPods } from "../guards/capacity";
import { checkRollout } from "../guards/rollout";
import type { Additions, Handles, Options } from "./types";

/** A user's pod template. `keyOf` turns a field's path into the key that an error names, such as "extend.env". */
interface TemplateSource {
  readonly template: PodTemplate;
  readonly keyOf: (path: string) => string;
}

const named = z.array(z.looseObject({ name: z.string() })).optional();
const list = z.array(z.unknown()).optional();
/** Validates the result of `extend` at run time: TypeScript allows unknown fields there, and JavaScript anything. */
const SHAPE = {
  podTemplate: z
    .looseObject({ spec: z.looseObject({ containers: named, initContainers: named, volumes: named }).optional() })
    .optional(),
  sidecars: named,
  env: named,
  volumes: named,
  mounts: z.array(z.looseObject({ name: z.string(), mountPath: z.string() })).optional(),
  annotations: z.record(z.string(), z.unknown()).optional(),
  ingress: list,
  egress: list,
  certificateName: z.unknown().optional(),
  resources: list,
} satisfies Record<keyof Additions, z.ZodType>;

/** These modules are loaded only by a run that adds something to the pods. */
const load = {
  check: () => require("./check") as typeof import("./check"),
  schema: () => require("./schema") as typeof import("./schema"),
};

/**
 * Returns the pod patch for web.podTemplate and web.volumes, and throws on a mistake before any resource is declared.
 * If the project has an `extend` function, the checks of the fully merged template are left to `callExtend`.
 */
export function additionsInStackFile(config: Config, features: readonly FeaturePlan[]): PodPatch {
  const { podTemplate, volumes } = config.web;
  if (!podTemplate && !isSet(volumes)) return {};
  const reserved = reservedIn({}, features);
  const findings = Object.entries(volumes).flatMap(([name, { mountPath }]) => {
    const text = load.check().whyNotMountable(mountPath, reserved);
    if (reserved.volumes.includes(name)) {
      return error(
        "addition-refused",
        `web.volumes.${name}`,
        "the pod has a volume of this name already. Choose another.",
      );
    }
    return text ? error("addition-refused", `web.volumes.${name}.mountPath`, text) : [];
  });
  const sources = sourcesIn(config);
  const patch = patchOf(config, sources);
  warnOrThrow([
    ...findings,
    ...checkSources(config, features, sources),
    ...(config.isExtended ? [] : checkTogether(config, features, sources, { additions: patch })),
  ]);
  return patch;
}

/** Calls the project's `extend` function, if there is one. Returns everything that is added to the pods. */
export async function callExtend(
  extend: Options["extend"],
  handles: Handles,
  plan: PlanContext & { features: readonly FeaturePlan[]; additions: PodPatch },
): Promise<Extension> {
  if (!extend) return { additions: plan.additions };
  const { config, features, surviving } = plan;
  const additions = (await extend(handles)) ?? {};
  warnOrThrow(wrongShapes(additions));
  const own = [fromFields(additions)];
  if (additions.podTemplate) {
    const { template = {}, findings } = await load
      .schema()
      .readPodTemplate("extend.podTemplate", additions.podTemplate);
    warnOrThrow(findings);
    own.push({ template, keyOf: (path) => `extend.podTemplate.${path}` });
  }

  const sources = [...sourcesIn(config), ...own.filter(({ template }) => isSet(template))];
  const { ingress = [], egress, resources } = additions;
  const patch = {
    ...patchOf(config, sources),
    ingress: [...(plan.additions.ingress ?? []), ...ingress],
    egress,
    dependsOn: resources,
  };
  const extension = { additions: patch, certificateName: additions.certificateName };
  warnOrThrow([...checkSources(config, features, own), ...checkTogether(config, features, sources, extension)]);

  // planUpdate has checked that the pods fit on the nodes. Check again with the containers that `extend` adds.
  const withContainers = { ...config, web: { ...config.web, podTemplate: patch.template } };
  const fit = (settings: Config): Finding[] =>
    settings.cluster.existing ? [] : [...checkCapacity(settings), ...checkRoomForPods(settings, surviving)];
  warnOrThrow(differenceBy(fit(withContainers), fit(config), "text"));
  warnOrThrow(await checkRollout(plan, features, patch));
  return extension;
}

const sourcesIn = ({ web: { podTemplate } }: Config): TemplateSource[] =>
  podTemplate ? [{ template: podTemplate, keyOf: (path) => `web.podTemplate.${path}` }] : [];

/** Builds a pod template from the shorthands that `extend` may return: sidecars, env, volumes, mounts, annotations. */
function fromFields({ sidecars = [], env = [], volumes = [], mounts = [], annotations }: Additions): TemplateSource {
  const nginx = { name: "nginx", env: unlessEmpty([...env]), volumeMounts: [...mounts] };
  const template = { metadata: { annotations }, spec: { containers: [nginx, ...sidecars], volumes: [...volumes] } };
  const fields = {
    "metadata.": "annotations",
    "spec.volumes": "volumes",
    "spec.containers[0].env": "env",
    "spec.containers[0].": "mounts",
  };
  return {
    template: [sidecars, env, volumes, mounts, annotations].some(isSet) ? template : {},
    keyOf: (path) => `extend.${Object.entries(fields).find(([start]) => path.startsWith(start))?.[1] ?? "sidecars"}`,
  };
}

function patchOf({ web }: Config, sources: readonly TemplateSource[]): PodPatch {
  // The core mounts web.volumes by itself. The mounts are repeated here so that the features' checks see them too.
  const volumeMounts = Object.entries(web.volumes).map(([name, { mountPath }]) => ({ name, mountPath }));
  const mounts = volumeMounts.length > 0 ? { spec: { containers: [{ name: "nginx", volumeMounts }] } } : undefined;
  const template = sources.reduce<PodTemplate | undefined>((all, source) => merge(all, source.template), mounts);

  const containerPorts = z.array(
    z.object({ name: z.string().optional(), containerPort: z.number(), protocol: z.string().default("TCP") }),
  );
  const nginx = web.podTemplate?.spec?.containers?.find(({ name }) => name === "nginx");
  const ports = containerPorts.parse(nginx?.ports ?? []).map(({ containerPort: port, protocol, name }) => {
    // Kubernetes requires a name for each port of a Service that has more than one port.
    return { name: name ?? `${protocol.toLowerCase()}-${port}`, port, protocol };
  });
  const ingress = ports.length > 0 ? [{ ports: ports.map(({ port, protocol }) => ({ protocol, port })) }] : [];
  return { template, ingress, service: { ports } };
}

function reservedIn(volumes: Config["web"]["volumes"], features: readonly FeaturePlan[]): Reserved {
  const ofFeatures = features.flatMap(({ pod }) => pod?.reserved ?? []);
  return {
    containers: ["nginx", ...ofFeatures.flatMap((one) => one.containers)],
    variables: ofFeatures.flatMap((one) => one.variables),
    volumes: [CLAIM, ...Object.keys(volumes), ...ofFeatures.flatMap((one) => one.volumes)],
    folders: [SITE_ROOT, ...ofFeatures.flatMap((one) => one.folders)],
    ports: ["web", 80, ...ofFeatures.flatMap((one) => one.ports)],
  };
}

function* checkSources(
  { web }: Config,
  features: readonly FeaturePlan[],
  sources: readonly TemplateSource[],
): Iterable<Finding> {
  const claimFolders = Object.values(web.volumes).map(({ mountPath }) => mountPath);
  for (const { template, keyOf } of sources) {
    for (const [path, text] of load.check().checkTemplate(template, reservedIn(web.volumes, features), claimFolders)) {
      yield error("addition-refused", keyOf(path), text);
    }
  }
}

function* checkTogether(
  { web }: Config,
  features: readonly FeaturePlan[],
  sources: readonly TemplateSource[],
  extension: Extension,
): Iterable<Finding> {
  const [merged, reserved] = [extension.additions.template ?? {}, reservedIn(web.volumes, features)];
  for (const { template, keyOf } of sources) {
    for (const [path, text] of load.check().checkReferences(template, merged, reserved)) {
      yield error("addition-refused", keyOf(path), text);
    }
  }
  for (const { pod } of features) yield* pod?.checkAdditions?.(extension) ?? [];
}

function* wrongShapes(additions: Additions): Iterable<Finding> {
  const refused = (field: string, text: string): Finding => error("addition-refused", `extend.${field}`, text);
  for (const issue of z.strictObject(SHAPE).safeParse(additions).error?.issues ?? []) {
    if (issue.code === "unrecognized_keys") {
      yield* issue.keys.map((field) =>
        refused(field, `unknown field. The fields are ${Object.keys(SHAPE).join(", ")}.`),
      );
    } else {
      yield refused(issue.path.join("."), `${issue.message}.`);
    }
  }
}
