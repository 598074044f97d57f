// The `render` command runs the program on Pulumi's mocks, with no account or network, and prints what it declares.
import * as fs from "node:fs";
import { createRequire } from "node:module";
import * as path from "node:path";
import { formatWithOptions } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { get, mapValues, sortBy, unset } from "lodash";
import { stringify } from "yaml";
import { z } from "zod";
import { compileTypeScriptAsPulumiDoes } from "../../clients/pulumi/sdk-internals";
import { format, hasCode, show, warning } from "../../common/findings";
import { formatTable } from "../../common/wording";
import { FEATURES } from "../../features";
import { withPrefix } from "../../stack/config/entries";
import { parseSettings } from "../../stack/config/parse";
import { foldersOf, type Project, readProject, shortNameOf } from "../../stack/open";
import { PretendAccount, summaryOf } from "./account";
import { readStackConfig } from "./config";

const [CLUSTER, WEB] = ["cluster", "web"].map(withPrefix);

/** Prints the stack's Kubernetes objects as YAML. Returns false if the program has logged an error. */
export async function render(stack: string): Promise<boolean> {
  const project = readProject();
  const { values, secretKeys, findings } = readStackConfig(project, shortNameOf(stack));
  const bases = foldersOf(project);
  const { read } = parseSettings(FEATURES, { cluster: values[CLUSTER], web: values[WEB] });

  const folder = z.string().safeParse(get(read(["web.content"]), "web.content.folder")).data;
  if (folder && !isBuilt(folder, Object.values(bases))) {
    findings.push(
      warning(
        "not-rendered",
        "web.content",
        `the folder ${show(folder)} is missing or empty, so the stack is rendered without content, and no file or rule is checked. Build the site first.`,
      ),
    );
    unset(values, [WEB, "content"]);
    if (read(["web.fallback"])) unset(values, [WEB, "fallback"]);
  }
  // cluster.importId is dropped: an import declares the same resources as a new cluster, but needs the real account.
  if (!read(["cluster.existing"])?.cluster.existing && read(["cluster.importId"])) unset(values, [CLUSTER, "importId"]);
  for (const finding of findings) console.error(`warning: ${format(finding)}`);

  const account = new PretendAccount(values[WEB], read(["cluster.version"])?.cluster.version);
  await pulumi.runtime.setMocks(account, project.name, shortNameOf(stack), true);
  pulumi.runtime.setAllConfig(
    mapValues(values, (value) => (typeof value === "string" ? value : JSON.stringify(value))),
    [...secretKeys],
  );
  await runProgram(project, bases.program);
  if (pulumi.log.hasErrors()) return false;

  const objects = sortBy(account.kubernetesObjects(), ({ kind }) => kind !== "Namespace", "kind", "metadata.name");
  process.stdout.write(
    objects
      .map((object) => `---\n${stringify(object, { lineWidth: 0, aliasDuplicateObjects: false, version: "1.1" })}`)
      .join(""),
  );
  const heading = `At DigitalOcean, ${stack} would have these resources. Nothing was deployed, and the account was not checked.`;
  console.error([heading, ...formatTable(summaryOf(account)).map((line) => `  ${line}`)].join("\n"));
  return true;
}

function isBuilt(folder: string, bases: readonly string[]): boolean {
  const isEmpty = (at: string): boolean =>
    !fs.existsSync(at) || (fs.statSync(at).isDirectory() && fs.readdirSync(at).every((name) => name.startsWith(".")));
  return folder.includes("\\") || !bases.every((base) => isEmpty(path.resolve(base, folder)));
}

async function runProgram(project: Project, folder: string): Promise<void> {
  // With no engine, Pulumi's SDK logs to the console. Its messages go to stderr, so that stdout holds only the YAML.
  console.log =
    console.info =
    console.warn =
      (...parts: unknown[]) => {
        const text = formatWithOptions({}, ...parts).replace("[runtime] ", "");
        // The warning about the missing cost estimate is dropped, because `render` has no prices and shows no cost.
        if (!hasCode(text, "no-estimate")) console.error(text);
      };
  process.chdir(folder);
  compileTypeScriptAsPulumiDoes();
  const program: unknown = createRequire(project.file)(path.resolve(path.dirname(project.file), project.main));
  // Pulumi registers resources in the background, so an error there surfaces only as an unhandled rejection.
  const failure = new Promise<never>((_, reject) => process.on("unhandledRejection", reject));
  const run = Promise.resolve(program instanceof Function ? (program as () => unknown)() : undefined);
  await Promise.race([failure, run.then(() => pulumi.runtime.disconnect())]);
}
