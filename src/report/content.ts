// Which of the site's files a release adds, changes and removes. The state has only its id, so a pod is asked.
import path from "node:path";
import { messageOf } from "../common/values";
import { settingsFor, type Stack } from "../deployed/stack";
import { compare, listingOf, listServed } from "../releases/compare";
import { readFolder } from "../releases/folder";
import { releaseOf } from "../releases/release";
import type { ContentChange } from "./events";

export async function compareContent(stack: Stack): Promise<ContentChange> {
  try {
    const project = path.dirname(stack.project.file);
    const main = path.resolve(project, stack.project.main);
    const name = settingsFor(stack, "web.content").web.content?.folder ?? "";
    const { folder, findings } = readFolder({ project, program: path.extname(main) ? path.dirname(main) : main }, name);
    const release = await releaseOf(folder);
    if (!release) return { whyUnknown: findings[0].text };

    const served = stack.statefulSet ? (await listServed(stack.statefulSet))?.files : new Map<string, string>();
    return served ? { files: compare(served, listingOf(release)) } : { whyUnknown: "No pod is ready." };
  } catch (failure) {
    return { whyUnknown: messageOf(failure) };
  }
}
