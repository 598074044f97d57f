// The only reader of Pulumi config.
import * as fs from "node:fs";
import * as path from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { get } from "lodash";
import { refusal, warnOrThrow } from "../clients/pulumi/diagnostics";
import { projectFile, projectFolder } from "../clients/pulumi/project";
import { isConfigSecret } from "../clients/pulumi/sdk-internals";
import { error, show, warning, type Finding } from "../common/findings";
import { mebibytes } from "../common/quantities";
import { isMap } from "../common/values";
import { exposedCompressedCopy, HOW_TO_PROVIDE_PASSWORDS, passwordFilesIn } from "../nginx/access-rules";
import { ANY_ADDITIONS, NO_ADDITIONS } from "../nginx/check";
import { readFolder, type Folder } from "../releases/folder";
import { checkRoom } from "../releases/room";
import { checkPrefixes, checkSize, isOurs, rawSettingsIn, withoutPrefix } from "./entries";
import { isBlank } from "./fields";
import { knownKeys } from "./keys";
import { checkFiles } from "./misplaced-keys";
import { parseSettings, type Parsed } from "./parse";
import { PREFIX, type Settings } from "./schema";
import { adviceOnOwnKey } from "./unknown-keys";

const WEBHOOK = `${PREFIX}:slackWebhookUrl`;

export interface Config extends Settings {
  /** Whether the project adds to the stack through `extend`. */
  readonly isExtended: boolean;
  readonly clusterName: string;
  /** Whether the stack file says nothing about a key such as web.content, not even `false`. */
  readonly leavesOut: (key: string) => boolean;
  /** The files of `web.content`, when it is a folder. */
  readonly folder?: Folder;
  /** The DigitalOcean provider's own settings, where the stack file has them. */
  readonly account: { readonly token?: pulumi.Output<string>; readonly apiEndpoint?: string };
}

/** A project that extends the stack may give the pods files that web.nginx names, so those are checked later. */
export function readConfig({ isExtended = false } = {}): Config {
  const entries = Object.entries(pulumi.runtime.allConfig());
  const tooLarge = [...checkSize(entries)];
  if (tooLarge.some(({ level }) => level === "error")) throw refusal(...tooLarge);

  const secrets = entries.map(([key]) => key).filter((key) => isOurs(key) && key !== WEBHOOK && isConfigSecret(key));
  const raw = rawSettingsIn(entries.filter(([key]) => !secrets.includes(key)));
  const podAdditions = isExtended ? ANY_ADDITIONS : NO_ADDITIONS;
  const { settings, findings, read } = parseSettings(raw, secrets.map(withoutPrefix), podAdditions);

  const content = readContent(read);
  const digitalocean = new pulumi.Config("digitalocean");
  const account = { token: digitalocean.getSecret("token"), apiEndpoint: digitalocean.get("apiEndpoint") };
  const file = projectFile(pulumi.getRootDirectory());

  warnOrThrow([
    ...tooLarge,
    ...(file ? checkFiles(file, pulumi.getStack()) : []),
    ...checkPrefixes(entries),
    ...secrets.map(refuseSecret),
    ...findings,
    ...content.findings,
    ...(settings ? [...unusedKeys(raw.cluster, settings), ...credentials(settings, account)] : []),
  ]);
  if (!settings) throw refusal(...findings);

  const defaultName = `${pulumi.getProject()}-${pulumi.getStack()}`.toLowerCase().replace(/[^a-z0-9-]/g, "-");
  const leavesOut = (key: string): boolean => isBlank(get(raw, key));
  return {
    ...settings,
    isExtended,
    leavesOut,
    clusterName: settings.cluster.name ?? defaultName,
    folder: content.folder,
    account,
  };
}

function readContent(read: Parsed["read"]): { folder?: Folder; findings: Finding[] } {
  const name = read(["web.content"])?.web.content?.folder;
  if (!name) return { findings: [] };
  const bases = { program: process.cwd(), project: projectFolder(pulumi.getRootDirectory()) };
  const { folder, findings } = readFolder(bases, name);
  if (!folder) return { findings };

  const volume = read(["web.storage", "web.storageClass"])?.web;
  if (volume) findings.push(...checkRoom(folder, mebibytes(volume.storage), volume.storageClass));
  const paths = new Set(folder.files.map(({ path }) => path));
  const fallback = read(["web.fallback"])?.web.fallback;
  if (fallback && !paths.has(fallback.slice(1))) {
    const text = `the folder ${show(name)} has no ${fallback}. Name a page in it.`;
    findings.push(error("conflicting-keys", "web.fallback", text));
  }
  if (!fallback && !paths.has("index.html")) {
    findings.push(warning("no-index-page", "web.content", `${show(name)} has no index.html, so / may answer 404.`));
  }
  const nginx = read(["web.nginx"])?.web.nginx ?? "";
  const decomposed = nginx.match(/[^\s"']*\p{M}[^\s"']*/gu)?.find((word) => !nginx.includes(word.normalize("NFC")));
  if (decomposed && folder.files.some(({ source }) => source)) {
    const text = `${show(decomposed)} has a decomposed accent, and such a file is served under its composed name too. Repeat the rule for that.`;
    findings.push(error("nginx-refused", "web.nginx", text));
  }
  for (const file of passwordFilesIn(nginx)) {
    if (paths.has(file) || !fs.existsSync(path.join(folder.root, file))) continue;
    const text = `auth_basic_user_file names ${show(file)}, but a dot file of the folder is not published, so nobody could log in. Take it out of the folder. ${HOW_TO_PROVIDE_PASSWORDS}`;
    findings.push(error("nginx-refused", "web.nginx", text));
  }
  const copy = exposedCompressedCopy(nginx, paths);
  if (copy) {
    const text = `it restricts ${show(copy.slice(0, -3))}, but not ${show(copy)}, which holds the same. Restrict that too, or delete it.`;
    findings.push(error("nginx-refused", "web.nginx", text));
  }
  return { folder, findings };
}

function refuseSecret(key: string): Finding {
  if (!knownKeys().includes(withoutPrefix(key))) {
    return error("unknown-key", key, `unknown key. ${adviceOnOwnKey(withoutPrefix(key))}`);
  }
  const text = `holds a secret, but these settings show in previews and outputs. Only ${WEBHOOK} may be set with --secret.`;
  return error("secret-value", key, text);
}

function* unusedKeys(given: unknown, { cluster }: Settings): Iterable<Finding> {
  const unused = Object.keys(isMap(given) ? given : {}).filter((key) => key !== "existing" && key !== "credentials");
  if (cluster.existing && unused.length > 0) {
    const text = `the stack does not manage this cluster, so these keys apply only to a new one: ${unused.join(", ")}.`;
    yield warning("unused-keys", "cluster.existing", text);
  }
}

function* credentials({ cluster, slackWebhookUrl }: Settings, { token }: Config["account"]): Iterable<Finding> {
  for (const [key, value] of Object.entries({ "digitalocean:token": token, [WEBHOOK]: slackWebhookUrl })) {
    if (!value || isConfigSecret(key)) continue;
    yield warning("token-in-clear", key, `is in clear text. Set it again with \`pulumi config set --secret ${key}\`.`);
  }
  if (cluster.credentials === "doctl" && !token && !process.env.DIGITALOCEAN_ACCESS_TOKEN) {
    const text = "doctl does not read DIGITALOCEAN_TOKEN. It needs DIGITALOCEAN_ACCESS_TOKEN, or `doctl auth init`.";
    yield warning("doctl-token", "cluster.credentials", text);
  }
}
