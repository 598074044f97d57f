// What the commands know about a stack: its config and its state, from the Pulumi CLI, and the ways to its cloud.
import fs from "node:fs";
import { parse } from "yaml";
import { z } from "zod";
import { ownerOf } from "../backups/ledger";
import { rawSettingsIn } from "../config/entries";
import { parseSettings } from "../config/parse";
import type { Settings } from "../config/schema";
import type { Deployed } from "../edits/deployed";
import { deployedIn } from "../edits/state";
import { DigitalOceanApi } from "../runtime/digitalocean-api";
import { format } from "../runtime/findings";
import { KubernetesApi } from "../runtime/kubernetes-api";
import { projectFile } from "../runtime/project";
import { askPulumi } from "../runtime/pulumi-cli";
import { exportStack } from "../runtime/stack-export";
import { Workload } from "../site/workload";

export interface Stack {
  /** As the user gave it. */
  readonly name: string;
  /** As Pulumi wants it, with the organization if one is set. */
  readonly fullName: string;
  /** The stack's name in the ledger. */
  readonly owner: string;
  readonly project: Project;
  /** The values of our three keys, as the stack file has them. */
  readonly raw: Record<string, unknown>;
  readonly deployed: Deployed;
  readonly cloud: DigitalOceanApi;
  /** Undefined unless the site is deployed. */
  readonly workload?: Workload;
}

const project = z.object({ name: z.string(), main: z.string().default(".") });
type Project = z.infer<typeof project> & { readonly file: string };
const config = z.record(z.string(), z.object({ value: z.string().default("") }));

export function fullNameOf(name: string): string {
  const organization = process.env.PULUMI_ORGANIZATION;
  return organization && !name.includes("/") ? `${organization}/${name}` : name;
}

/** Without the organization and the project, as in the name of its stack file. */
export const shortNameOf = (name: string): string => name.slice(name.lastIndexOf("/") + 1);

export async function openStack(name: string): Promise<Stack> {
  const file = projectFile();
  if (!file) throw new Error("There is no Pulumi.yaml here, or in a folder above. Run this in your project.");
  const details = project.parse(parse(fs.readFileSync(file, "utf8")));
  const fullName = fullNameOf(name);
  const [state, printed] = await Promise.all([
    exportStack(fullName, "--show-secrets"),
    askPulumi(["config"], fullName, "--json", "--show-secrets"),
  ]);
  const entries = Object.entries(config.parse(printed)).map(([key, { value }]) => [key, value] as const);
  const { "digitalocean:token": token, "digitalocean:apiEndpoint": apiEndpoint } = Object.fromEntries(entries);

  const deployed = deployedIn(state);
  const { kubeconfig, site } = deployed;
  const { namespace, name: statefulSet } = site?.settings ?? {};
  const isDeployed = kubeconfig && namespace && statefulSet;
  return {
    name,
    fullName,
    owner: ownerOf(details.name, shortNameOf(name)),
    project: { ...details, file },
    raw: rawSettingsIn(entries),
    deployed,
    cloud: new DigitalOceanApi({ token, apiEndpoint }),
    workload: isDeployed ? new Workload(new KubernetesApi(kubeconfig), namespace, statefulSet) : undefined,
  };
}

/** Right for these keys. A mistake in any other must not stand in the way of a restore. */
export function settingsFor({ raw }: Stack, ...keys: string[]): Settings {
  const { read, findings } = parseSettings(raw);
  const settings = read(keys);
  if (settings) return settings;
  throw new Error(
    findings
      .filter(({ level }) => level === "error")
      .map(format)
      .join("\n"),
  );
}

export function workloadOf({ name, workload }: Stack): Workload {
  if (!workload) throw new Error(`The site of ${name} is not deployed. Run \`pulumi up\` first.`);
  return workload;
}
