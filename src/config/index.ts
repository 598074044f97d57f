// The only reader of Pulumi config.
import * as fs from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { parseDocument } from "yaml";
import { z } from "zod";
import { error, refusal, report, warning, type Finding } from "../findings";
import { isMap } from "./fields";
import { parseSettings } from "./parse";
import type { Settings } from "./schema";
import { readSite, type SiteFiles } from "./site";

/** Fixed, so that a copy of the project under another name keeps its settings. */
const PREFIX = "doks-nginx";
const MOST_CHARACTERS = 120_000;

export interface Config extends Settings {
  readonly clusterName: string;
  /** The files of `web.content`, when it is a folder. */
  readonly site?: SiteFiles;
  /** The DigitalOcean provider's own settings, where the stack file has them. */
  readonly account: { readonly token?: pulumi.Output<string>; readonly apiEndpoint?: string };
}

export function readConfig(): Config {
  const entries = Object.entries(pulumi.runtime.allConfig());
  const ours = entries.filter(([key]) => key.startsWith(`${PREFIX}:`));
  const unreadable = [...unreadableValues(ours)];
  if (unreadable.length > 0) throw refusal(unreadable);

  const raw = Object.fromEntries(ours.map(([key, value]) => [key.slice(PREFIX.length + 1), decode(value)]));
  const { settings, findings } = parseSettings(raw);
  const folder = settings.web.content?.folder;
  const site = folder ? readSite(process.cwd(), folder) : undefined;
  const digitalocean = new pulumi.Config("digitalocean");
  const account = { token: digitalocean.getSecret("token"), apiEndpoint: digitalocean.get("apiEndpoint") };
  report([
    ...keysOutsideConfig(),
    ...misplacedKeys(entries),
    ...findings,
    ...(site?.findings ?? []),
    ...unusedKeys(raw.cluster, settings),
    ...credentials(settings, account),
  ]);

  const defaultName = `${pulumi.getProject()}-${pulumi.getStack()}`.toLowerCase().replace(/[^a-z0-9-]/g, "-");
  return { ...settings, clusterName: settings.cluster.name ?? defaultName, site: site?.files, account };
}

/** Pulumi hands over maps as JSON, and single values as they were typed. */
function decode(value: string): unknown {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

const secretKeys = (): string[] => z.array(z.string()).parse(JSON.parse(process.env.PULUMI_CONFIG_SECRET_KEYS || "[]"));

function* unreadableValues(entries: [string, string][]): Iterable<Finding> {
  for (const [key, value] of entries) {
    if (value.length > MOST_CHARACTERS) {
      yield error(key, `is over the limit of ${MOST_CHARACTERS.toLocaleString("en")} characters. Shorten it.`);
    }
    if (secretKeys().includes(key)) {
      yield error(key, "holds a secret, but these settings show in previews and outputs. Set it without --secret.");
    }
  }
}

/** Pulumi passes over a key that has slipped out from under `config:`, and its settings would fall back to defaults. */
function* keysOutsideConfig(): Iterable<Finding> {
  const file = `Pulumi.${pulumi.getStack()}.yaml`;
  const stack: unknown = fs.existsSync(file) ? parseDocument(fs.readFileSync(file, "utf8")).toJS() : {};
  for (const key of Object.keys(isMap(stack) ? stack : {})) {
    if (/^doks-nginx\b|^(protect|cluster|web)$/i.test(key)) {
      yield error(key, `nothing reads this at the top of ${file}. Indent it under \`config:\`.`);
    }
  }
}

function* misplacedKeys(entries: [string, string][]): Iterable<Finding> {
  for (const [key, value] of entries) {
    const [, prefix, name] = /^([^:]*):(protect|cluster|web)(\..*)?$/i.exec(key) ?? [];
    const isProviderSetting = key === "kubernetes:cluster" && !isMap(decode(value));
    if (name && prefix !== PREFIX && !isProviderSetting) {
      yield error(
        key,
        `nothing reads this key. Write ${PREFIX}:${name.toLowerCase()}, whatever the project is called.`,
      );
    }
  }
}

function* unusedKeys(given: unknown, { cluster }: Settings): Iterable<Finding> {
  const unused = Object.keys(isMap(given) ? given : {}).filter((key) => key !== "existing" && key !== "credentials");
  if (cluster.existing && unused.length > 0) {
    yield warning(
      "cluster.existing",
      `the stack does not manage this cluster, so these keys apply only to a new one: ${unused.join(", ")}.`,
    );
  }
}

function* credentials({ cluster }: Settings, { token }: Config["account"]): Iterable<Finding> {
  if (token && !secretKeys().includes("digitalocean:token")) {
    yield warning(
      "digitalocean:token",
      "is in clear text. Set it again with `pulumi config set --secret digitalocean:token`.",
    );
  }
  if (cluster.credentials === "doctl" && !token && !process.env.DIGITALOCEAN_ACCESS_TOKEN) {
    yield warning(
      "cluster.credentials",
      "doctl does not read DIGITALOCEAN_TOKEN. It needs DIGITALOCEAN_ACCESS_TOKEN, or `doctl auth init`.",
    );
  }
}
