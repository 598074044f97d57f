// Compares a folder with the site that is live, and refuses a build that is plainly broken or out of date.
import * as pulumi from "@pulumi/pulumi";
import { StatefulSetClient } from "../../clients/kubernetes/stateful-set";
import type { Code } from "../../common/codes";
import { error, warning, type Finding } from "../../common/findings";
import { commandLine, count } from "../../common/wording";
import type { WebConfig } from "../../config/schema";
import type { Deployed, Published } from "../../deployed";
import type { TargetCluster } from "../../deployed/target-cluster";
import type { FolderSettings } from "../../nginx/folder-conf";
import type { FolderPlan } from "../../releases";
import { howToAllow, isAllowed } from "../../releases/allow";
import { compare, describeCounts, listingOf, listServed } from "../../releases/compare";
import { isOlderThan } from "../../releases/git";
import { isRolledBack, readLive, type Live } from "../../releases/live";
import type { Release } from "../../releases/release";
import type { Listing } from "../../releases/volume";
import { mayOpenFiles } from "./content";

const KEY = "web.content";
/** A site of a few files may lose half of them to one ordinary edit. */
const FEWEST_REMOVED = 5;

const factsOf = (files: Listing): Published["folder"] => ({
  files: files.size,
  hasHomePage: !(files.get("index.html") ?? " 0").endsWith(" 0"),
});

const unlessAllowed = (code: Code, text: string): Finding[] =>
  isAllowed(code) ? [] : [error(code, KEY, `${text} ${howToAllow(code)}`)];

export async function planFolder(
  web: WebConfig,
  release: Release,
  settings: FolderSettings | undefined,
  { published, web: deployed }: Deployed,
  target?: TargetCluster,
): Promise<{ args: FolderPlan; findings: Finding[] }> {
  const mayLinger = !mayOpenFiles(web, settings, published);
  const args = { release, mayLinger, predecessor: published?.release, checksHome: !isAllowed("no-home-page") };
  const isSame = release.id === published?.release;
  if (!published?.release || !target || deployed?.clusterId !== target.id || (isSame && mayLinger)) {
    return { args, findings: [] };
  }

  // A pull request's token may not enter the cluster. The state then has the facts of the last folder.
  const statefulSet = new StatefulSetClient(target.kubernetes, web.namespace, web.name);
  const [live, served] = await Promise.all([
    readLive(statefulSet).catch(() => undefined),
    isSame ? undefined : listServed(statefulSet).catch(() => undefined),
  ]);
  if (isSame) return { args, findings: live ? [...checkRolledBack(live)] : [] };

  const files = listingOf(release);
  const changes = served && compare(served.files, files);
  if (changes) void pulumi.log.info(`The release ${release.id} ${describeCounts(changes)}.`);
  // An earlier version gave the same files another id. That is no new release, so the same assets linger on.
  const isRenamed = changes && Object.values(changes).flat().length === 0 && served.state.current === published.release;
  const hasOtherHome = Boolean(
    (web.fallback && web.fallback !== "/index.html") ||
    web.proxy.some(({ path }) => path === "/") ||
    settings?.rules.redirects.some(
      ({ from, to, status }) => from.path === "/" && status !== 404 && to !== "/index.html",
    ),
  );
  const findings = [
    ...checkBuild(hasOtherHome, served ? factsOf(served.files) : published.folder, factsOf(files)),
    ...(live ? checkCommit(release, live) : []),
  ];
  return { args: isRenamed ? { ...args, predecessor: served.state.previous } : args, findings };
}

function* checkBuild(
  hasOtherHome: boolean,
  before: Published["folder"],
  after: Published["folder"],
): Iterable<Finding> {
  if (!before || !after) return;
  if (before.hasHomePage && !after.hasHomePage && !hasOtherHome) {
    yield* unlessAllowed(
      "no-home-page",
      "the site has a home page, but the folder's index.html is missing or empty. Build it again.",
    );
  }
  // By their number, since a build may well rename every asset.
  if (after.files < before.files / 2 && before.files - after.files >= FEWEST_REMOVED) {
    const text = `the site has ${count(before.files, "file")}, and the folder only ${after.files.toLocaleString("en")}. Did the build finish?`;
    yield* unlessAllowed("most-files-removed", text);
  }
}

function checkCommit({ id, folder }: Release, { to, releases }: Live): Finding[] {
  const commit = releases.find((one) => one.id === to)?.commit;
  if (!commit || id === to) return [];
  const isOlder = isOlderThan(folder.root, commit);
  const isLive = `the live release is from the commit ${commit.slice(0, 12)}`;
  if (isOlder === undefined) {
    return [warning("older-checkout", KEY, `${isLive}, and Git cannot tell whether this checkout is older.`)];
  }
  const fix = `Run \`git pull\`, or go back with \`${commandLine("rollback", pulumi.getStack())}\`.`;
  return isOlder ? unlessAllowed("older-checkout", `${isLive}, which is newer than this checkout. ${fix}`) : [];
}

/** The release that is live came with the deployed rules, and may have files that the folder has not. */
function* checkRolledBack(live: Live): Iterable<Finding> {
  if (!isRolledBack(live)) return;
  const risk = `the site is rolled back to ${live.to}, and the new settings may serve files of it that are hidden now.`;
  const undo = commandLine("rollback", pulumi.getStack(), "--to", live.published);
  yield* unlessAllowed("rolled-back", `${risk} Publish a new folder with them, or first run \`${undo}\`.`);
}
