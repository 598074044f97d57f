// Which of the site's files a release adds, changes and removes. The state has only a hash, so a pod is asked.
import path from "node:path";
import { settingsFor, type Stack } from "../deployed/stack";
import { messageOf } from "../runtime/values";
import { dateOf, readSite, SEPARATOR, type Site } from "../site/folder";
import { SITE_ROOT } from "../site/names";
import { RELEASE } from "../site/workload";
import type { ContentChange } from "./events";
import type { SiteFacts } from "./site";

/** A published file's date is a hash of its bytes, so this reads no file. */
const LIST = `cd ${SITE_ROOT}/.doks-nginx/current 2>/dev/null || exit 0; find . -type f -exec stat -c '%Y %s %n${SEPARATOR}' {} +`;

export async function compareContent(stack: Stack, before: SiteFacts): Promise<ContentChange> {
  try {
    const site = localSite(stack);
    const published = before.replicas === undefined ? new Map<string, string>() : await publishedFiles(stack, before);
    const buffer = Buffer.allocUnsafe(1024 * 1024);
    const [added, changed]: string[][] = [[], []];
    for (const file of site.files) {
      const mark = published.get(file.path);
      if (mark === undefined) added.push(file.path);
      else if (mark !== `${dateOf(site, file, buffer).getTime() / 1000} ${file.size}`) changed.push(file.path);
      published.delete(file.path);
    }
    return { files: { added, changed, removed: [...published.keys()].sort() } };
  } catch (failure) {
    return { whyUnknown: messageOf(failure) };
  }
}

function localSite(stack: Stack): Site {
  const project = path.dirname(stack.project.file);
  const main = path.resolve(project, stack.project.main);
  const folder = settingsFor(stack, "web.content").web.content?.folder ?? "";
  const { site, findings } = readSite({ project, program: path.extname(main) ? path.dirname(main) : main }, folder);
  if (!site) throw new Error(findings[0].text);
  return site;
}

/** The date and the size of each, by its path. */
async function publishedFiles({ workload }: Stack, { release }: SiteFacts): Promise<Map<string, string>> {
  const pods = (await workload?.pods()) ?? [];
  const container = pods.find(({ isServing, annotations }) => isServing && annotations[RELEASE] === release)?.container;
  if (!workload || !container) throw new Error("No pod serves the last release.");
  const entries = (await workload.kubernetes.exec(container, ["sh", "-c", LIST])).split(SEPARATOR);
  return new Map(
    entries.flatMap((entry) => {
      const [, mark, file] = /^\n?(\d+ \d+) \.\/([^]*)$/.exec(entry) ?? [];
      return file ? [[file, mark] as const] : [];
    }),
  );
}
