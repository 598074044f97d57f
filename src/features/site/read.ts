// Reads this feature's resources, from the state or from a preview.
import { get, has } from "lodash";
import { z } from "zod";
import type { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import { nginxInCustomConf, proxyInRulesList, rulesInRulesList } from "../../stack/state/earlier-versions";
import { type Resources, STATEFUL_SET_ID, textAt, typeAndName, variableOf } from "../../stack/state/resources";
import { SETTINGS_SOURCE } from "./names";
import type { ProxyConfig } from "./nginx/proxy";

export const SETTINGS_ID = "kubernetes:core/v1:ConfigMap::settings";
export const PASSWORDS_ID = "kubernetes:core/v1:Secret::doks-nginx-auth";
export const DESIRED_ID = "kubernetes:core/v1:ConfigMap::desired";

export interface DeployedSite {
  /** The id of the folder's release, or of the image and the path in it. It is undefined for the starter page. */
  readonly release?: string;
  /** The id of the release, which is set only if the content is a folder. */
  readonly folderRelease?: string;
  /** The id of the earlier release whose removed assets may still be served. It is set only for image content. */
  readonly lingering?: string;
  /** The folder's summary in the ConfigMap doks-nginx-desired. Program versions before e7b7da8 stored none. */
  readonly folder?: z.infer<typeof folderFacts>;
  /** The folder's _redirects and _headers as JSON, which may be gzipped. `rulesIn` parses this text. */
  readonly rules?: string;
  /** The _redirects and _headers, as JSON, that program version e7b7da8 stored in the settings ConfigMap. */
  readonly rulesInSettings?: string;
  /** The `settingsHash` in the pod template's command. It is undefined unless `folder` is set. */
  readonly settings?: string;
  /** The last run's web.storage. That run may have expanded the PVCs to this size even if its rollout failed. */
  readonly storage?: string;
  readonly fallback?: string;
  /** The value of web.nginx that the pods have. It is undefined if the state has lost their ConfigMap. */
  readonly nginx?: string;
  readonly proxy: readonly ProxyConfig[];
  readonly behindProxy?: boolean;
}

/** Describes what a pod publishes, according to the arguments of its start.sh. */
export interface ContentSource {
  readonly isFolder: boolean;
  readonly isImage: boolean;
  /** The pod's `settingsHash`, if it serves a folder. Earlier program versions put the folder's release id here. */
  readonly settings?: string;
}

export function contentSourceOf([, , kind, settings]: readonly string[] = []): ContentSource {
  return { isFolder: kind === "folder", isImage: kind === "image", settings: kind === "folder" ? settings : undefined };
}

/** Tells whether the live StatefulSet's pods serve a folder or an image. Returns undefined if it does not exist. */
export async function readContentSource(statefulSet: StatefulSetClient): Promise<ContentSource | undefined> {
  const live = await statefulSet.read();
  return live && contentSourceOf(live.spec.template.spec.containers[0].command);
}

const namedItems = z.array(z.looseObject({ name: z.string(), command: z.array(z.string()).optional() })).catch([]);
/** These fields come from the ConfigMap doks-nginx-desired. `settings` is the `settingsHash` of the last publish. */
const folderFacts = z.object({ files: z.coerce.number(), hasHomePage: z.stringbool(), settings: z.string() });
const settingsSource = z.object({
  nginx: z.string(),
  behindProxy: z.boolean().optional(),
  proxy: z.array(z.object({ path: z.string().optional(), host: z.string().optional(), to: z.string() })),
});

export function readSite({ all, find }: Resources): DeployedSite {
  const pod: unknown = get(find(STATEFUL_SET_ID)?.inputs, "spec.template.spec");
  const publish = namedItems.parse(get(pod, "initContainers")).find(({ name }) => name === "publish");
  const [, , source = "starter", argument, lingering] = publish?.command ?? [];
  const desired = find(DESIRED_ID)?.inputs.data;
  const folder = source === "folder" ? folderFacts.safeParse(desired).data : undefined;

  // A failed run may leave two settings ConfigMaps, so find the mounted one. In a preview, a new one has no name yet.
  const volume = namedItems.parse(get(pod, "volumes")).find(({ name }) => name === "settings");
  const mounted = textAt(volume, "configMap.name");
  const settings = all.find(
    (one) => typeAndName(one) === SETTINGS_ID && [mounted, undefined].includes(textAt(one.outputs, "metadata.name")),
  );

  return {
    // The program's first version passed no release id for an image. convert.sh names that release "first".
    release: source === "starter" ? undefined : ((folder && textAt(desired, "release")) ?? argument ?? "first"),
    folderRelease: textAt(desired, "release") ?? (source === "folder" ? argument : undefined),
    lingering,
    folder,
    rules: textAt(desired, "rules"),
    settings: folder && argument,
    storage: textAt(desired, "storage"),
    fallback: variableOf(publish, "FALLBACK"),
    ...keysIn(settings?.inputs.data),
  };
}

function keysIn(files: unknown): Pick<DeployedSite, "nginx" | "proxy" | "behindProxy" | "rulesInSettings"> {
  const [source, conf, list = ""] = [SETTINGS_SOURCE, "custom.conf", "rules.txt"].map((name) => textAt(files, [name]));
  if (source?.startsWith("{")) return settingsSource.parse(JSON.parse(source));
  return {
    nginx: conf === undefined || conf === "[secret]" ? undefined : nginxInCustomConf(conf),
    proxy: proxyInRulesList(list),
    rulesInSettings: has(files, ["rules-http.conf"]) ? rulesInRulesList(list) : undefined,
  };
}
