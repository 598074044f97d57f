// Reads and validates the stack's Pulumi config. No other part of the Pulumi program reads config.
import * as pulumi from "@pulumi/pulumi";
import { difference, get } from "lodash";
import { clients } from "../../clients";
import type { DigitalOceanApi } from "../../clients/digitalocean/client";
import { projectFile } from "../../clients/pulumi/cli";
import { refusal, warnOrThrow } from "../../clients/pulumi/diagnostics";
import { isConfigSecret } from "../../clients/pulumi/sdk-internals";
import { error, type Finding, warning } from "../../common/findings";
import { isMap } from "../../common/values";
import type { CredentialArgs } from "../../core/provider";
import { awaitOutput } from "../../core/sdk-internals";
import { checkPrefixes, checkSize, isOurs, rawSettingsIn, withoutPrefix, withPrefix } from "./entries";
import { isBlank } from "./fields";
import { adviceOnOwnKey, knownKeys } from "./keys";
import { checkFiles, stackFileOf } from "./misplaced-keys";
import { type FeatureKeys, parseSettings, schemaOf } from "./parse";
import type { Settings } from "./schema";

export type Config<Own extends Settings = Settings> = Own & {
  /** A stack is extended if the project passes an `extend` function. */
  readonly isExtended: boolean;
  readonly clusterName: string;
  /** Tells whether the stack file says nothing about a key such as web.content, not even `false`. */
  readonly leavesOut: (key: string) => boolean;
  /** The value of cluster.credentials, with the DigitalOcean provider's token and endpoint if the config sets them. */
  readonly credentials: CredentialArgs & { readonly token?: pulumi.Output<string> };
};

/** This module is loaded only if the stack file has web.podTemplate. */
const load = { podTemplate: () => require("../additions/stack-file") as typeof import("../additions/stack-file") };

/** Returns the validated config. Prints the warnings, and throws all the errors at once. */
export async function readConfig(features: readonly FeatureKeys[], { isExtended = false } = {}): Promise<Config> {
  const entries = Object.entries(pulumi.runtime.allConfig());
  const tooLarge = [...checkSize(entries)];
  if (tooLarge.some(({ level }) => level === "error")) throw refusal(...tooLarge);

  const secretKeys = features.flatMap(({ schema }) => Object.keys(schema.secrets ?? {}));
  const givenAsSecrets = entries.map(([key]) => key).filter((key) => isOurs(key) && isConfigSecret(key));
  const withheld = difference(givenAsSecrets.map(withoutPrefix), secretKeys);
  const raw = rawSettingsIn(entries.filter(([key]) => !withheld.map(withPrefix).includes(key)));
  const file = projectFile(pulumi.getRootDirectory());
  const template =
    isMap(raw.web) && !isBlank(raw.web.podTemplate)
      ? await load.podTemplate().readStackFileTemplate(raw.web, file && stackFileOf(file, pulumi.getStack()))
      : undefined;
  const parsed = parseSettings(features, template ? { ...raw, web: template.web } : raw, { withheld, isExtended });
  const { settings } = parsed;
  const findings = template ? [...template.findings, ...parsed.findings.map(template.relabel)] : parsed.findings;

  const files = features.flatMap((feature) => feature.readFiles?.(parsed) ?? []);
  const digitalocean = new pulumi.Config("digitalocean");
  const token = digitalocean.getSecret("token");
  const setSecrets = secretKeys.filter((key) => get(settings, key)).map(withPrefix);
  if (token) setSecrets.unshift("digitalocean:token");

  warnOrThrow([
    ...tooLarge,
    ...(file ? checkFiles(file, pulumi.getStack()) : []),
    // With `extend`, a key such as `shop:htpasswd` may be the project's own secret, so its prefix is not an error.
    ...checkPrefixes(entries, ["protect", "cluster", "web", ...(isExtended ? [] : secretKeys)]),
    ...withheld.map((name) => refuseSecret(name, knownKeys(schemaOf(features)), secretKeys)),
    ...findings,
    ...files.flatMap((read) => read.findings),
    ...(settings ? [...unusedKeys(raw.cluster, settings), ...checkCredentials(settings, setSecrets)] : []),
  ]);
  if (!settings) throw refusal(...findings);

  const defaultName = `${pulumi.getProject()}-${pulumi.getStack()}`.toLowerCase().replace(/[^a-z0-9-]/g, "-");
  return {
    ...files.reduce((all, { loaded }) => ({ ...all, ...loaded }), settings),
    isExtended,
    leavesOut: (key) => isBlank(get(raw, key)),
    clusterName: settings.cluster.name ?? defaultName,
    credentials: { credentials: settings.cluster.credentials, token, apiEndpoint: digitalocean.get("apiEndpoint") },
  };
}

function refuseSecret(name: string, known: readonly string[], secretKeys: readonly string[]): Finding {
  if (!known.includes(name)) return error("unknown-key", withPrefix(name), `unknown key. ${adviceOnOwnKey(name)}`);
  const forPods = name === "web" ? " To give a pod a secret, refer to a Kubernetes Secret with secretKeyRef." : "";
  const allowed = secretKeys.map(withPrefix).join(" and ");
  const text = `this key holds a secret, but these settings show in previews and outputs. Only ${allowed} may be set with --secret.${forPods}`;
  return error("secret-value", withPrefix(name), text);
}

function* unusedKeys(given: unknown, { cluster }: Settings): Iterable<Finding> {
  const unused = Object.keys(isMap(given) ? given : {}).filter((key) => key !== "existing" && key !== "credentials");
  if (cluster.existing && unused.length > 0) {
    const text = `the stack does not manage this cluster, so these keys apply only to a new one: ${unused.join(", ")}.`;
    yield warning("unused-keys", "cluster.existing", text);
  }
}

function* checkCredentials({ cluster }: Settings, setSecrets: readonly string[]): Iterable<Finding> {
  for (const key of setSecrets.filter((key) => !isConfigSecret(key))) {
    const text = `the value is in clear text. Set it again with \`pulumi config set --secret ${key}\`.`;
    yield warning("token-in-clear", key, text);
  }
  const doctlHasToken = setSecrets.includes("digitalocean:token") || process.env.DIGITALOCEAN_ACCESS_TOKEN;
  if (cluster.credentials === "doctl" && !doctlHasToken) {
    const text = "doctl does not read DIGITALOCEAN_TOKEN. It needs DIGITALOCEAN_ACCESS_TOKEN, or `doctl auth init`.";
    yield warning("doctl-token", "cluster.credentials", text);
  }
}

/** Returns a DigitalOcean API client that uses the same token and endpoint as the Pulumi provider. */
export async function cloudOf({ credentials: { token, apiEndpoint } }: Config): Promise<DigitalOceanApi> {
  return clients().digitalOcean({ token: token && (await awaitOutput(token)), apiEndpoint });
}
