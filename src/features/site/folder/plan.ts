// Compares a folder with the site that is live, and refuses a build that is plainly broken or out of date.
import * as pulumi from "@pulumi/pulumi";
import { uniq } from "lodash";
import { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import type { Code } from "../../../common/codes";
import { error, showSome, warning, type Finding } from "../../../common/findings";
import { commandLine, count } from "../../../common/wording";
import type { Deployed } from "../../../stack/state/deployed";
import type { TargetCluster } from "../../../stack/state/target-cluster";
import type { SiteConfig } from "../keys";
import { compareAccessRules } from "../nginx/access-rules";
import { readSite, type DeployedSite } from "../read";
import { changedRules, compare, describeCounts, listingOf, readServed } from "../releases/compare";
import { formerIdOf } from "../releases/convert";
import { isRolledBack, readLive, type Live } from "../releases/live";
import { howToAllow, isAllowed } from "../releases/notes";
import type { FolderPlan } from "../releases/publish";
import { findRulesFile } from "../rules-files/read";
import { hasRules, listRules, NO_RULES, packed, rulesIn, sourceOf, type Rules } from "../rules-files/source";
import { withheldAmong } from "../rules-files/withhold";
import { isOlderThan } from "./git";
import { answersHome, type FolderRelease } from "./release";

const KEY = "web.content";
/** The check for a build that lost half its files ignores a loss below this count, which is normal in a small site. */
const FEWEST_REMOVED = 5;

type SiteFacts = Pick<NonNullable<DeployedSite["folder"]>, "files" | "hasHomePage">;

const unlessAllowed = (code: Code, text: string, codesToAllow = [code]): Finding[] =>
  isAllowed(code) ? [] : [error(code, KEY, `${text} ${howToAllow(codesToAllow)}`)];

/** Tells whether the new web.nginx may serve a file that the deployed one hides. */
export const mayOpenFiles = (web: SiteConfig, deployed?: DeployedSite): boolean =>
  deployed?.nginx === undefined || compareAccessRules(deployed.nginx, web.nginx).mayOpen;

function planOf(web: SiteConfig, release: FolderRelease, recorded: Rules, published: DeployedSite): FolderPlan {
  const mayOpen = mayOpenFiles(web, published);
  const [source, stored] = [sourceOf(release.rules), published.rules];
  // Unchanged rules reuse the stored text, since gzip's output may differ between Node.js builds and show as a diff.
  const packedRules = stored && sourceOf(recorded) === source ? stored : packed(source);
  // After a run with --target, the pod template may have a newer `settingsHash` than the ConfigMap doks-nginx-desired.
  const isInStep = published.settings === published.folder?.settings;
  return {
    release,
    packedRules: hasRules(release.rules) ? packedRules : undefined,
    mayLinger: !mayOpen,
    mayKeepRollback: !mayOpen || isAllowed("rolled-back"),
    needsWholeRun: mayOpen || !isInStep || published.rulesInSettings !== undefined,
    predecessor: published.release,
    checksHome: !isAllowed("no-home-page"),
    deployedSettings: mayOpen ? undefined : published.settings,
    rulesInSettings: published.rulesInSettings ? rulesIn(published.rulesInSettings) : undefined,
  };
}

export async function planFolder(
  web: SiteConfig,
  release: FolderRelease,
  { resources, web: deployed }: Deployed,
  target?: TargetCluster,
): Promise<{ args: FolderPlan; findings: Finding[] }> {
  const published = readSite(resources);
  const recorded = rulesIn(published.rules ?? published.rulesInSettings);
  const args = planOf(web, release, recorded, published);
  const isSame = release.id === published.release;
  // Earlier program versions left the rules out of the release id, so a folder with the same id may have lost them.
  const lostRules = (served: Rules = NO_RULES): Finding[] =>
    checkLostRules(web, release, [isSame ? NO_RULES : recorded, rulesIn(published.rulesInSettings), served]);
  if (!isSame) sayWhatIsWithheld(release);
  if (!published.release || !target || deployed?.clusterId !== target.id || (isSame && args.mayLinger)) {
    return { args, findings: lostRules() };
  }

  // A pull request's token may have no cluster access. The checks then use the folder's summary in Pulumi's state.
  const statefulSet = new StatefulSetClient(target.kubernetes, web.namespace, web.name);
  const live = await readLive(statefulSet).catch(() => undefined);
  // Pulumi's state may name a release that a killed run never published, so ask the ConfigMap doks-nginx-live instead.
  const isPublished =
    live && (live.published === release.id || (!live.dialect && live.published === formerIdOf(release)));
  const findings = isPublished && !args.mayLinger && isRolledBack(live) ? checkRolledBack(live) : [];
  if (isSame || isPublished) return { args, findings: [...findings, ...lostRules()] };

  const served = await readServed(statefulSet, live).catch(() => undefined);
  const changes = served && compare(served.files, listingOf(release));
  if (changes) {
    const rules = changedRules(listRules(served.rules ?? recorded), listRules(release.rules)).length;
    const aboutRules = rules ? ` It changes ${count(rules, "rule")}.` : "";
    void pulumi.log.info(`The release ${release.id} ${describeCounts(changes)}.${aboutRules}`);
  }
  // An upgrade can give the same files a new release id. That must not change which removed assets are still served.
  const isRenamed = changes && Object.values(changes).flat().length === 0 && served.state.current === published.release;
  const before = served
    ? { files: served.files.size, hasHomePage: answersHome(served.files, served.rules ?? recorded, web) }
    : published.folder;
  findings.push(
    ...(before ? checkBuild(before, release) : []),
    ...lostRules(served?.rules),
    ...(live ? checkCommit(release, live) : []),
  );
  return { args: isRenamed ? { ...args, predecessor: served.state.previous } : args, findings };
}

function sayWhatIsWithheld({ withheld }: FolderRelease): void {
  if (withheld.length === 0) return;
  const names = showSome(withheld.map(({ path }) => path));
  const what = `${count(withheld.length, "file")} of the folder`;
  void pulumi.log.info(`The release withholds ${what}, which no visitor can get: ${names}.`);
}

function* checkBuild(before: SiteFacts, { files, withheld, hasHomePage }: FolderRelease): Iterable<Finding> {
  if (before.hasHomePage && !hasHomePage) {
    const page = "the folder's index.html, or the page that / leads to,";
    yield* unlessAllowed("no-home-page", `the site has a home page, but ${page} is missing or empty. Build it again.`);
  }
  // The files are compared by their number, since a build may well rename every asset.
  const built = files.length + withheld.length;
  if (built < before.files / 2 && before.files - built >= FEWEST_REMOVED) {
    const text = `the site has ${count(before.files, "file")}, and the folder only ${built.toLocaleString("en")}. Did the build finish?`;
    yield* unlessAllowed("most-files-removed", text);
  }
}

/** Refuses a build that lost a rules file or exposes a hidden file. `earlier` has the last and the live rules. */
function checkLostRules(web: SiteConfig, { folder, files }: FolderRelease, earlier: readonly Rules[]): Finding[] {
  const lost = (["redirects", "headers"] as const).filter(
    (kind) => earlier.some((rules) => rules[kind].length > 0) && !findRulesFile(folder.root, `_${kind}`),
  );
  const refusals = lost.map((kind): [Code, string] => [
    "rules-file-removed",
    `the site has rules in _${kind}, and the folder has no such file. Did the build copy it? An empty one removes them.`,
  ]);
  const paths = files.map(({ path }) => path);
  const exposed = uniq(earlier.flatMap(({ redirects }) => withheldAmong(paths, redirects, web)));
  if (exposed.length > 0) {
    const text = `the site's rules withhold ${showSome(exposed)}, which this build would publish. Put the rule back, or remove the files.`;
    refusals.push(["withheld-file-published", text]);
  }
  const codes = refusals.map(([code]) => code);
  return refusals.flatMap(([code, text]) => unlessAllowed(code, text, codes));
}

function checkCommit({ id, folder }: FolderRelease, { to, releases }: Live): Finding[] {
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

/** Refuses looser access rules while the site is rolled back, since the older release may have private files. */
function checkRolledBack(live: Live): Finding[] {
  const risk = `the site is rolled back to ${live.to}, and the new settings may serve files of it that are hidden now.`;
  const undo = commandLine("rollback", pulumi.getStack(), "--to", live.published);
  return unlessAllowed("rolled-back", `${risk} Publish a new folder with them, or first run \`${undo}\`.`);
}
