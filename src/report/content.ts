// Which of the site's files a release adds, changes and removes. The state has only its id, so a pod is asked.
import path from "node:path";
import { messageOf } from "../common/values";
import { settingsFor, type Stack } from "../deployed/stack";
import { listRules } from "../nginx/netlify/source";
import { compare, listingOf, readServed } from "../releases/compare";
import { readFolder } from "../releases/folder";
import { readFolderRelease } from "../releases/folder-release";
import { readLive } from "../releases/live";
import type { ContentChange } from "./events";

export async function compareContent(stack: Stack): Promise<ContentChange> {
  try {
    const project = path.dirname(stack.project.file);
    const main = path.resolve(project, stack.project.main);
    const { web } = settingsFor(stack, "web.content", "web.fallback", "web.loadBalancer", "web.proxy");
    const bases = { project, program: path.extname(main) ? path.dirname(main) : main };
    const { folder, findings } = readFolder(bases, web.content?.folder ?? "");
    if (!folder) return { whyUnknown: findings[0].text };
    const release = await readFolderRelease(folder, web);

    const { statefulSet } = stack;
    const served = statefulSet && (await readServed(statefulSet, await readLive(statefulSet)));
    if (statefulSet && !served) return { whyUnknown: "No pod is ready." };
    return {
      files: compare(served?.files ?? new Map(), listingOf(release)),
      withheld: release.withheld.map((file) => file.path),
      servedRules: served?.rules && listRules(served.rules),
    };
  } catch (failure) {
    return { whyUnknown: messageOf(failure) };
  }
}
