// What the deployed pod template publishes, read from the arguments of publish.sh and from its settings.
import { get, has } from "lodash";
import { z } from "zod";
import type { StateResource } from "../clients/pulumi/state";
import { RULES_LIST } from "../common/names";
import type { Published } from ".";
import { rulesInList } from "./earlier-versions";

export const variables = z.array(z.object({ name: z.string(), value: z.string().optional() })).catch([]);
const containers = z
  .array(z.object({ name: z.string(), command: z.array(z.string()).optional(), env: variables }))
  .catch([]);
const volumes = z.array(z.object({ name: z.string(), configMap: z.unknown().optional() })).catch([]);
const desiredFolder = z.object({
  release: z.string(),
  files: z.coerce.number(),
  hasHomePage: z.stringbool(),
  settings: z.string(),
  rules: z.string().optional(),
});

export function publishedBy(
  { inputs }: StateResource,
  all: readonly StateResource[],
  desired?: StateResource,
): Published {
  const pod: unknown = get(inputs, "spec.template.spec");
  const publish = containers.parse(get(pod, "initContainers")).find(({ name }) => name === "publish");
  const [, , source = "starter", release, lingering] = publish?.command ?? [];

  // By its name, since a run that failed may have made a newer one.
  const mounted = volumes.parse(get(pod, "volumes")).find(({ name }) => name === "settings");
  const name: unknown = get(mounted, "configMap.name");
  const settings = all.find(({ outputs }) => name && get(outputs, "metadata.name") === name);
  const folder = source === "folder" ? desiredFolder.safeParse(desired?.inputs.data).data : undefined;
  const rules = z
    .string()
    .catch("")
    .parse(get(settings?.inputs, ["data", RULES_LIST]));
  return {
    // Earlier versions gave no id, but for a folder. publish.sh calls what the first one left "first".
    release: source === "starter" ? undefined : (folder?.release ?? release ?? "first"),
    lingering,
    folder,
    storage: z.string().safeParse(get(desired?.inputs, "data.storage")).data,
    fallback: publish?.env.find(({ name }) => name === "FALLBACK")?.value,
    annotations: z.record(z.string(), z.unknown()).catch({}).parse(get(inputs, "spec.template.metadata.annotations")),
    image: z.string().safeParse(get(pod, "containers[0].image")).data,
    cpuRequest: z.string().safeParse(get(pod, "containers[0].resources.requests.cpu")).data,
    rules,
    settings: folder && release,
    rulesInSettings: has(settings?.inputs, ["data", "rules-http.conf"]) ? rulesInList(rules) : undefined,
    nginx: z.string().safeParse(get(settings?.inputs, ["data", "custom.conf"])).data,
  };
}
