// The rules in netlify.toml are not applied. This check warns of them, and fails if they would hide published files.
import * as fs from "node:fs";
import { error, showSome, warning, type Finding } from "../../../common/findings";
import { decoded, patternOf, withoutEndSlash } from "./pattern";
import { readTomlRedirects } from "./read";
import { whyTargetFails } from "./rules";
import { shadowsFiles } from "./source";
import type { Routing } from "./visit";
import { withheldAmong } from "./withhold";

const KEY = "web.content";
const MOVE = "Move them to _redirects and _headers.";

export async function checkNetlifyToml(file: string, paths: readonly string[], routing: Routing): Promise<Finding[]> {
  if (!/^[^#\n]*\b(redirects|headers)["'\s]*[\]=]/m.test(fs.readFileSync(file, "utf8"))) return [];
  const hiding = (await readTomlRedirects(file))
    .filter((rule) => shadowsFiles(rule) && rule.from.startsWith("/"))
    .map((rule) => ({ ...rule, from: patternOf(withoutEndSlash(decoded(rule.from)), false) }))
    .filter((rule) => rule.status !== 200 || whyTargetFails(rule, rule.from))
    .map((rule) => ({ ...rule, status: 404 }));
  const exposed = withheldAmong(paths, hiding, routing);
  if (exposed.length === 0) {
    const text = `the rules in netlify.toml are not applied, and the file is not published. ${MOVE}`;
    return [warning("rules-not-applied", KEY, text)];
  }
  const text = `the rules in netlify.toml hide ${showSome(exposed)}, but are not applied. ${MOVE}`;
  return [error("content-refused", KEY, text)];
}
