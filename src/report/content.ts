// Which of the site's files a release adds, changes and removes. The state has only a hash, so a pod is asked.
import path from "node:path";
import { RELEASE } from "../clients/kubernetes/stateful-set";
import { SITE_ROOT } from "../common/names";
import { messageOf } from "../common/values";
import { settingsFor, type Stack } from "../deployed/stack";
import { dateOf, readFolder, SEPARATOR, type Folder } from "../releases/folder";
import type { ContentChange } from "./events";
import type { SiteFacts } from "./site";

/** A published file's date is a hash of its bytes, so this reads no file. */
const LIST = `cd ${SITE_ROOT}/.doks-nginx/current 2>/dev/null || exit 0; find . -type f -exec stat -c '%Y %s %n${SEPARATOR}' {} +`;

export async function compareContent(stack: Stack, before: SiteFacts): Promise<ContentChange> {
  try {
    const folder = localFolder(stack);
    const published = before.replicas === undefined ? new Map<string, string>() : await publishedFiles(stack, before);
    const buffer = Buffer.allocUnsafe(1024 * 1024);
    const [added, changed]: string[][] = [[], []];
    for (const file of folder.files) {
      const mark = published.get(file.path);
      if (mark === undefined) added.push(file.path);
      else if (mark !== `${dateOf(folder, file, buffer).getTime() / 1000} ${file.size}`) changed.push(file.path);
      published.delete(file.path);
    }
    return { files: { added, changed, removed: [...published.keys()].sort() } };
  } catch (failure) {
    return { whyUnknown: messageOf(failure) };
  }
}

function localFolder(stack: Stack): Folder {
  const project = path.dirname(stack.project.file);
  const main = path.resolve(project, stack.project.main);
  const name = settingsFor(stack, "web.content").web.content?.folder ?? "";
  const { folder, findings } = readFolder({ project, program: path.extname(main) ? path.dirname(main) : main }, name);
  if (!folder) throw new Error(findings[0].text);
  return folder;
}

/** The date and the size of each, by its path. */
async function publishedFiles({ statefulSet }: Stack, { release }: SiteFacts): Promise<Map<string, string>> {
  const pods = (await statefulSet?.pods()) ?? [];
  const container = pods.find(({ isServing, annotations }) => isServing && annotations[RELEASE] === release)?.container;
  if (!statefulSet || !container) throw new Error("No pod serves the last release.");
  const entries = (await statefulSet.kubernetes.exec(container, ["sh", "-c", LIST])).split(SEPARATOR);
  return new Map(
    entries.flatMap((entry) => {
      const [, mark, file] = /^\n?(\d+ \d+) \.\/([^]*)$/.exec(entry) ?? [];
      return file ? [[file, mark] as const] : [];
    }),
  );
}
