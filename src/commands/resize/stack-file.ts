// Writes the new size to the stack file, and preserves the rest of the file, including its comments.
import fs from "node:fs";
import path from "node:path";
import { cloneDeep, get, isEqual, set } from "lodash";
import { isAlias, isMap, isScalar, parse, parseDocument } from "yaml";
import { stackFileOf } from "../../stack/config/misplaced-keys";
import { PREFIX } from "../../stack/config/schema";
import { settingsFor, shortNameOf, type Stack } from "../../stack/open";

const CLUSTER = `${PREFIX}:cluster`;

/** Returns the YAML with the new size, or undefined if another value would change too, as through a YAML anchor. */
export function textWithSize(text: string, size: string, hasClusterBlock: boolean): string | undefined {
  const document = parseDocument(text);
  // If the Pulumi project is itself named doks-nginx, its config keys need no prefix.
  const key = [CLUSTER, "cluster"].find((name) => isMap(document.getIn(["config", name], true)));
  // If `cluster` is set elsewhere, as in Pulumi.yaml, adding it to the stack file would override that whole block.
  if (!key && hasClusterBlock) return undefined;
  const at = ["config", key ?? CLUSTER, "nodePool", "size"];

  let edited: string;
  const old = document.getIn(at, true);
  if ((isScalar(old) || isAlias(old)) && old.range && old.range[0] < old.range[1]) {
    edited = text.slice(0, old.range[0]) + size + text.slice(old.range[1]);
  } else {
    const missing = at.findIndex((_, depth) => !isMap(document.getIn(at.slice(0, depth + 1), true)));
    const value = at.slice(missing + 1).reduceRight<unknown>((inner, name) => ({ [name]: inner }), size);
    if (!isMap(document.contents)) document.contents = parseDocument("config:").contents;
    document.setIn(at.slice(0, missing + 1), document.createNode(value));
    edited = document.toString({ lineWidth: 0 }).replaceAll("\n", text.includes("\r\n") ? "\r\n" : "\n");
  }
  const valuesIn = (yaml: string): object => JSON.parse(JSON.stringify(parse(yaml, { merge: true }) ?? {})) as object;
  return isEqual(valuesIn(edited), set(cloneDeep(valuesIn(text)), at, size)) ? edited : undefined;
}

/** Returns the stack file's path and its new text, or undefined if the stack file already has this size. */
export function stackFileWith(stack: Stack, size: string): { file: string; text: string } | undefined {
  if (settingsFor(stack, "cluster.nodePool.size").cluster.nodePool.size === size) return undefined;
  const file = stackFileOf(stack.project.file, shortNameOf(stack.name));
  const old = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
  const text = file.endsWith(".json") ? undefined : textWithSize(old, size, get(stack.raw, "cluster") !== undefined);
  if (text) return { file, text };
  const fix = `Set it to ${size} yourself, and run this again before any \`pulumi up\`.`;
  throw new Error(`cluster.nodePool.size cannot be changed on its own in ${path.basename(file)}. ${fix}`);
}

export function writeSize(stack: Stack, size: string): void {
  const { file, text } = stackFileWith(stack, size) ?? {};
  if (!file || !text) return;
  // Writing a temporary file and renaming it means that a killed run cannot leave a truncated stack file.
  const real = fs.existsSync(file) ? fs.realpathSync(file) : file;
  fs.writeFileSync(`${real}.new`, text);
  fs.renameSync(`${real}.new`, real);
  stack.terminal.log(`Wrote the new size to ${path.basename(file)}.`);
}
