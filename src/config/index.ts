// The only reader of Pulumi config.
import * as pulumi from "@pulumi/pulumi";
import get from "lodash/get";
import { refusal, report } from "../runtime/diagnostics";
import { error, show, warning, type Finding } from "../runtime/findings";
import { projectFile, projectFolder } from "../runtime/project";
import { mebibytes } from "../runtime/quantities";
import { secretConfigKeys } from "../runtime/sdk-internals";
import { isMap } from "../runtime/values";
import { readSite, type Site } from "../site/folder";
import { checkRoom } from "../site/room";
import { checkPrefixes, checkSize, isOurs, rawSettingsIn, withoutPrefix } from "./entries";
import { isBlank } from "./fields";
import { checkFiles } from "./files";
import { ANY_ADDITIONS, NO_ADDITIONS } from "./nginx";
import { unguardedTwin } from "./nginx/access-rules";
import { parseSettings, type Parsed } from "./parse";
import type { Settings } from "./schema";

export interface Config extends Settings {
  readonly clusterName: string;
  /** Whether the stack file says nothing about a key such as web.content, not even `false`. */
  readonly leavesOut: (key: string) => boolean;
  /** The files of `web.content`, when it is a folder. */
  readonly site?: Site;
  /** The DigitalOcean provider's own settings, where the stack file has them. */
  readonly account: { readonly token?: pulumi.Output<string>; readonly apiEndpoint?: string };
}

/** A project that extends the stack may give the pods files that web.nginx names, so those are checked later. */
export function readConfig({ isExtended = false } = {}): Config {
  const entries = Object.entries(pulumi.runtime.allConfig());
  const tooLarge = [...checkSize(entries)];
  if (tooLarge.some(({ level }) => level === "error")) throw refusal(...tooLarge);

  const secrets = secretConfigKeys().filter(isOurs);
  const raw = rawSettingsIn(entries.filter(([key]) => !secrets.includes(key)));
  const surroundings = isExtended ? ANY_ADDITIONS : NO_ADDITIONS;
  const { settings, findings, read } = parseSettings(raw, secrets.map(withoutPrefix), surroundings);

  const content = readContent(read);
  const digitalocean = new pulumi.Config("digitalocean");
  const account = { token: digitalocean.getSecret("token"), apiEndpoint: digitalocean.get("apiEndpoint") };
  const file = projectFile(pulumi.getRootDirectory());

  report([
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
  return { ...settings, leavesOut, clusterName: settings.cluster.name ?? defaultName, site: content.site, account };
}

function readContent(read: Parsed["read"]): { site?: Site; findings: Finding[] } {
  const folder = read(["web.content"])?.web.content?.folder;
  if (!folder) return { findings: [] };
  const bases = { program: process.cwd(), project: projectFolder(pulumi.getRootDirectory()) };
  const { site, findings } = readSite(bases, folder);
  if (!site) return { findings };

  const volume = read(["web.storage", "web.storageClass"])?.web;
  if (volume) findings.push(...checkRoom(site, mebibytes(volume.storage), volume.storageClass));
  const fallback = read(["web.fallback"])?.web.fallback;
  if (fallback && !site.files.some(({ path }) => `/${path}` === fallback)) {
    findings.push(
      error("conflicting-keys", "web.fallback", `the folder ${show(folder)} has no ${fallback}. Name a page in it.`),
    );
  }
  const twin = unguardedTwin(read(["web.nginx"])?.web.nginx ?? "", new Set(site.files.map(({ path }) => path)));
  if (twin) {
    const text = `it guards ${show(twin.slice(0, -3))}, but not ${show(twin)}, which holds the same. Guard that too, or delete it.`;
    findings.push(error("nginx-refused", "web.nginx", text));
  }
  return { site, findings };
}

function refuseSecret(key: string): Finding {
  const text = "holds a secret, but these settings show in previews and outputs. Set it without --secret.";
  return error("secret-value", key, text);
}

function* unusedKeys(given: unknown, { cluster }: Settings): Iterable<Finding> {
  const unused = Object.keys(isMap(given) ? given : {}).filter((key) => key !== "existing" && key !== "credentials");
  if (cluster.existing && unused.length > 0) {
    const text = `the stack does not manage this cluster, so these keys apply only to a new one: ${unused.join(", ")}.`;
    yield warning("unused-keys", "cluster.existing", text);
  }
}

function* credentials({ cluster }: Settings, { token }: Config["account"]): Iterable<Finding> {
  if (token && !secretConfigKeys().includes("digitalocean:token")) {
    const text = "is in clear text. Set it again with `pulumi config set --secret digitalocean:token`.";
    yield warning("token-in-clear", "digitalocean:token", text);
  }
  if (cluster.credentials === "doctl" && !token && !process.env.DIGITALOCEAN_ACCESS_TOKEN) {
    const text = "doctl does not read DIGITALOCEAN_TOKEN. It needs DIGITALOCEAN_ACCESS_TOKEN, or `doctl auth init`.";
    yield warning("doctl-token", "cluster.credentials", text);
  }
}
