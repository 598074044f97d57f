// Checks the pod templates from web.podTemplate and from a project's `extend` function. It refuses a field that the
// namespace's Pod Security level would reject, or that overrides something the nginx pods need.
import * as path from "node:path";
import { get, pickBy, uniqBy } from "lodash";
import { z } from "zod";
import { show } from "../../common/findings";
import { amountOf } from "../../common/quantities";
import { isMap } from "../../common/values";
import type { PodTemplate } from "../../core/args";
import { isPending } from "../../core/merge";
import { POD_USER, PORT_SYSCTL } from "../../core/names";
import { labelKey, labelValue } from "../config/fields";
import type { Reserved } from "../feature";
import { textAt } from "../state/resources";

interface TemplateField {
  /** The field's path in the template, such as "spec.containers[1].image". */
  readonly path: string;
  /** The path as the rules match it: "[0]" becomes "[]", initContainers "containers", and nginx's container "nginx". */
  readonly pattern: string;
  readonly value: unknown;
}

type Refusal = readonly [pattern: RegExp, isRefused: (value: unknown) => boolean];

const always = (): boolean => true;
const unless =
  (...allowed: unknown[]) =>
  (value: unknown): boolean =>
    !allowed.includes(value);

const VOLUME_TYPES = "name|configMap|csi|downwardAPI|emptyDir|ephemeral|image|persistentVolumeClaim|projected|secret";
const SAFE_SYSCTLS =
  /^(kernel\.shm_rmid_forced|net\.ipv4\.(ip_local_(port_range|reserved_ports)|ip_unprivileged_port_start|ping_group_range|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|[rw]mem)))$/;

/** The field values that the `restricted` level of the Pod Security Standards forbids, as of Kubernetes 1.34. */
const NOT_RESTRICTED: readonly Refusal[] = [
  [/^spec\.host(Network|PID|IPC)$/, unless(false)],
  [/securityContext\.(privileged|allowPrivilegeEscalation|windowsOptions\.hostProcess)$/, unless(false)],
  [/securityContext\.runAsNonRoot$/, unless(true)],
  [/securityContext\.runAsUser$/, (user) => user === 0],
  [/securityContext\.procMount$/, unless("Default")],
  [/securityContext\.(seccomp|appArmor)Profile\.type$/, unless("RuntimeDefault", "Localhost")],
  [
    /^metadata\.annotations\.container\.apparmor\./,
    (profile) => !/^(runtime\/default$|localhost\/)/.test(String(profile)),
  ],
  [/securityContext\.seLinuxOptions\.(user|role)$/, unless("")],
  [
    /securityContext\.seLinuxOptions\.type$/,
    unless("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"),
  ],
  [/securityContext\.capabilities\.add\[\]$/, unless("NET_BIND_SERVICE")],
  [/securityContext\.sysctls\[\]\.name$/, (name) => !SAFE_SYSCTLS.test(String(name))],
  [/\.ports\[\]\.hostPort$/, unless(0)],
  [/\.(httpGet|tcpSocket)\.host$/, unless("")],
  [new RegExp(`^spec\\.volumes\\[\\]\\.(?!(${VOLUME_TYPES})$)\\w+$`), always],
];

/** The pod template fields that a user may not override, because the nginx pods rely on them, each with its error. */
const NEEDED: readonly (readonly [...Refusal, text: string])[] = [
  [
    /^metadata\.(?!labels$|annotations$)\w+$/,
    always,
    "the StatefulSet sets this for each pod. Only labels and annotations can be added.",
  ],
  [
    /^metadata\.labels\.app\.kubernetes\.io\/(name|instance)$/,
    always,
    "the Service finds the pods by this label. Remove it.",
  ],
  [
    /^metadata\.labels\.(controller-revision-hash|(statefulset|apps)\.kubernetes\.io\/.*)$/,
    always,
    "the StatefulSet sets this label. Remove it.",
  ],
  [
    /^metadata\.annotations\.doks-nginx\//,
    always,
    "the program's own annotations start with doks-nginx/. Choose another name.",
  ],
  [
    /^nginx\.(command|args|lifecycle\.(preStop|stopSignal))$/,
    always,
    "the program starts and stops nginx. Remove the field, and put nginx's settings in web.nginx.",
  ],
  [
    /^nginx\.(startup|readiness|liveness)Probe$/,
    always,
    "rollouts and releases rely on the program's own probes. Remove the field.",
  ],
  [/^nginx\.image$/, always, "the init containers use the same image. Set web.image instead."],
  [
    /^nginx\.resources\.\w+\.(cpu|memory|ephemeral-storage)$/,
    always,
    "nginx's settings follow from its resources. Set web.resources instead.",
  ],
  [
    /^(spec|nginx)\.securityContext\.(runAsUser|runAsGroup|fsGroup)$/,
    unless(POD_USER),
    `the files on the volumes belong to the user ${POD_USER}. Remove the field. An added container may set its own runAsUser.`,
  ],
  [
    /^spec\.securityContext\.sysctls\[\]\.name$/,
    (name) => name === PORT_SYSCTL,
    "nginx needs this setting to listen on port 80. Remove it.",
  ],
  [
    /^spec\.(hostname|subdomain|activeDeadlineSeconds|ephemeralContainers)$/,
    always,
    "a StatefulSet's pod template cannot set this. Remove the field.",
  ],
  [/^(spec|nginx)\.restartPolicy$/, unless("Always"), "a StatefulSet always restarts its pods. Remove the field."],
  [
    /^spec\.dnsPolicy$/,
    unless("ClusterFirst"),
    "the pods find each other through the cluster's DNS. Remove the field.",
  ],
  [
    /^spec\.terminationGracePeriodSeconds$/,
    (time) => Number(time) < 10,
    "nginx needs 10 seconds or more to stop without losing requests.",
  ],
];

const keysOf = (value: unknown): string[] => Object.keys(pickBy(isMap(value) ? value : {}));

function requestsExceedLimits(resources: unknown): boolean {
  const amountAt = (...path: string[]): number => amountOf(textAt(resources, path) ?? "");
  return keysOf(get(resources, "requests")).some((name) => amountAt("requests", name) > amountAt("limits", name));
}

/** Common pod template mistakes. The API server rejects them too, but only after a first `up` builds the cluster. */
const INVALID: typeof NEEDED = [
  [
    /securityContext\.capabilities\.drop$/,
    (dropped) => Array.isArray(dropped) && !dropped.includes("ALL"),
    "the Pod Security level `restricted` requires this list to include ALL.",
  ],
  [
    /^metadata\.labels$/,
    (labels) => keysOf(labels).some((key) => !labelKey.safeParse(key).success),
    "a label's name is not valid. Use a name such as tier or example.com/tier.",
  ],
  [
    /^metadata\.labels\./,
    (value) => !labelValue.safeParse(value).success,
    "a label's value may have up to 63 letters, digits, dots, dashes and underscores.",
  ],
  [
    /\.env\[\]$/,
    (variable) => ["value", "valueFrom"].every((name) => keysOf(variable).includes(name)),
    "it has both value and valueFrom. Keep one.",
  ],
  [/^spec\.volumes\[\]$/, (volume) => keysOf(volume).length > 2, "it has more than one type. Keep one."],
  [
    /^spec\.containers\[\]\.resources$/,
    requestsExceedLimits,
    "a request is above its limit. Lower it, or raise the limit.",
  ],
  [
    /^spec\.containers\[\]\.\w+Probe$/,
    (probe) => !keysOf(probe).some((name) => /^(exec|httpGet|tcpSocket|grpc)$/.test(name)),
    "it has no check. Add exec, httpGet, tcpSocket or grpc.",
  ],
  [
    /^spec\.containers\[\]\.volumeMounts$/,
    (mounts) =>
      Array.isArray(mounts) && uniqBy(mounts, (mount) => textAt(mount, "mountPath") ?? {}).length < mounts.length,
    "two volumes are mounted at one path. Choose another.",
  ],
];

/** Mounting a volume on /bin, /lib, /proc or the like would hide files that the container's programs need. */
const SYSTEM_FOLDERS = /^(\/usr)?\/(s?bin|lib)\/$|^\/(proc|sys)\/$/;
const NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const PORT_NAME = /^(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/;

/** A mistake in a template: the path of the field, and what is wrong with it. */
export type TemplateMistake = readonly [path: string, text: string];

/** Yields the forbidden or invalid fields of one pod template. `mountPaths` are the paths that web.volumes uses. */
export function* checkTemplate(
  template: PodTemplate,
  reserved: Reserved,
  mountPaths: readonly string[],
): Iterable<TemplateMistake> {
  const fields = [...fieldsIn(template, "", "")];
  for (const { path, pattern, value } of fields) {
    const applies = ([field, isRefused]: readonly [...Refusal, string?]): boolean =>
      field.test(pattern) && isRefused(value);
    if (NOT_RESTRICTED.some(applies)) {
      yield [path, "the namespace enforces the Pod Security level `restricted`, which forbids this. Remove the field."];
    } else yield* [...NEEDED, ...INVALID].filter(applies).map(([, , text]): TemplateMistake => [path, text]);
  }

  const matching = (pattern: RegExp): TemplateField[] => fields.filter((field) => pattern.test(field.pattern));
  const containers = matching(/^(spec\.containers\[\]|nginx)\.name$/);
  const isFirstNginx = (field: TemplateField): boolean =>
    field === containers.find(({ pattern }) => pattern === "nginx.name");
  yield* takenNames(
    containers.filter((field) => !isFirstNginx(field)),
    reserved.containers,
    "container",
  );
  yield* takenNames(matching(/^nginx\.env\[\]\.name$/), reserved.variables, "variable");
  yield* takenNames(matching(/^spec\.volumes\[\]\.name$/), reserved.volumes, "volume");
  yield* takenNames(matching(/\.ports\[\]\.name$/), reserved.ports, "port");
  yield* takenNames(matching(/^nginx\.volumeMounts\[\]\.mountPath$/), mountPaths, "mount at");

  for (const { path, value } of matching(/^spec\.(containers|volumes)\[\]\.name$/)) {
    if (!NAME.test(String(value))) {
      yield [path, `${show(value)} is not valid. Use up to 63 lower-case letters, digits and dashes.`];
    }
  }
  for (const { path, value } of matching(/\.ports\[\]\.name$/)) {
    if (!PORT_NAME.test(String(value))) {
      yield [path, `${show(value)} is not valid. Use up to 15 lower-case letters, digits and dashes.`];
    }
  }
  const portsSeen = new Set<string>();
  for (const { path, value } of matching(/\.ports\[\]$/)) {
    const { containerPort: port, protocol = "TCP" } =
      z.object({ containerPort: z.number(), protocol: z.string().optional() }).safeParse(value).data ?? {};
    if (port === undefined) continue;
    const at = `${path}.containerPort`;
    if (port < 1 || port > 65_535) yield [at, `${port} is not a port. Use a number from 1 to 65535.`];
    else if (reserved.ports.includes(port)) {
      yield [
        at,
        `${port} is one of nginx's own ports, which are ${reserved.ports.filter(Number).join(", ")}. Choose another.`,
      ];
    } else if (portsSeen.has(`${port}${protocol}`)) yield [at, `the pod has the port ${port} already. Choose another.`];
    portsSeen.add(`${port}${protocol}`);
  }
  for (const { path, value } of matching(/^nginx\.volumeMounts\[\]\.mountPath$/)) {
    const text = whyNotMountable(String(value), reserved);
    if (text) yield [path, text];
  }
}

/** Checks that each volumeMount in `template` has a volume, and each container an image, in the merged pod `all`. */
export function* checkReferences(
  template: PodTemplate,
  all: PodTemplate,
  reserved: Reserved,
): Iterable<TemplateMistake> {
  const volumes = [...reserved.volumes, ...(all.spec?.volumes ?? []).map(({ name }) => name)];
  const containers = [...(all.spec?.containers ?? []), ...(all.spec?.initContainers ?? [])];
  for (const { path, pattern, value } of fieldsIn(template, "", "")) {
    if (pattern.endsWith(".volumeMounts[].name") && !volumes.includes(String(value))) {
      yield [path, `there is no volume ${show(value)}. Add it to the pod's volumes.`];
    }
    if (pattern === "spec.containers[].name" && !containers.find(({ name }) => name === value)?.image) {
      yield [
        path,
        `${show(value)} is a new container, and has no image. Give it one, or write nginx to change that container.`,
      ];
    }
  }
}

export function whyNotMountable(mountPath: string, { folders }: Reserved): string | undefined {
  const asFolder = (text: string): string => path.posix.join(text, "/");
  const folder = asFolder(mountPath);
  if (!mountPath.startsWith("/")) return `${show(mountPath)} is not an absolute path. Start it with a slash.`;
  const hidden = SYSTEM_FOLDERS.test(folder)
    ? mountPath
    : folders.find((own) => folder.startsWith(asFolder(own)) || asFolder(own).startsWith(folder));
  return hidden && `${show(mountPath)} overlaps ${hidden}, which the pod needs. Choose another folder.`;
}

function* takenNames(
  fields: readonly TemplateField[],
  own: readonly unknown[],
  what: string,
): Iterable<TemplateMistake> {
  const taken = new Set(own);
  for (const { path, value } of fields) {
    if (taken.has(value)) yield [path, `the pod has a ${what} ${show(value)} already. Choose another.`];
    taken.add(value);
  }
}

/** Yields every field at every depth. A Pulumi output is passed over, because its value is not known yet. */
function* fieldsIn(value: unknown, path: string, pattern: string): Iterable<TemplateField> {
  if (value === undefined || isPending(value)) return;
  yield { path, pattern, value };
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const isNginx = path === "spec.containers" && isMap(item) && item.name === "nginx";
      yield* fieldsIn(
        item,
        `${path}[${index}]`,
        isNginx ? "nginx" : `${pattern.replace("initContainers", "containers")}[]`,
      );
    }
  } else if (isMap(value)) {
    const within = (parent: string, name: string): string => (parent ? `${parent}.${name}` : name);
    for (const [name, inner] of Object.entries(value)) {
      yield* fieldsIn(inner, within(path, name), within(pattern, name));
    }
  }
}
