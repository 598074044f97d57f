// Converts the releases that another version of this program left on the volumes, so that this version can serve them.
import { differenceBy, sumBy } from "lodash";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import type { FolderRelease } from "../folder/release";
import { hidesFiles, NO_RULES, type Rules } from "../rules-files/source";
import { withExceptions, type Routing } from "../rules-files/visit";
import { withheldAmong } from "../rules-files/withhold";
import { ownDialect } from "./bundle";
import type { KeptRelease, Live } from "./live";
import { staleIn, type WantedRelease } from "./record";
import { releaseOf, type Release } from "./release";
import { Volume } from "./volume";

export interface Upgrade {
  readonly release: FolderRelease;
  readonly routing: Routing;
  /** The `settingsHash` of the nginx configuration that this run deploys. */
  readonly settings: string;
  /** The running pods' `settingsHash`. It is undefined if the new web.nginx may expose files that they hide. */
  readonly deployedSettings?: string;
  /** The rules that an earlier program version kept in the settings ConfigMap. They are undefined after the upgrade. */
  readonly rulesInSettings?: Rules;
}

interface Conversion {
  readonly staleId: string;
  readonly release: Release;
  readonly entry: WantedRelease;
}

export const summaryOf = ({ id, files, bundle }: Release): Pick<WantedRelease, "id" | "files" | "bytes" | "rules"> => ({
  id,
  files: files.length,
  bytes: sumBy(files, "size"),
  rules: bundle.hash,
});

/** Returns the release id that an earlier program version gave this folder: a hash of all its files, without rules. */
export const formerIdOf = ({ files, withheld }: FolderRelease): string =>
  releaseOf([...files, ...withheld], NO_RULES).id;

/** Converts each release that another program version published. One that no running pod has is skipped. */
export async function convertStaleReleases(
  statefulSet: StatefulSetClient,
  live: Live | undefined,
  upgrade: Upgrade,
): Promise<Conversion[]> {
  const stale = live?.releases.filter(({ id }) => staleIn(live, ownDialect()).includes(id)) ?? [];
  if (!live || stale.length === 0) return [];
  const pods = (await statefulSet.pods()).sort((a, b) => Number(b.isReady) - Number(a.isReady));
  const volumes = pods.flatMap(({ container }) => (container ? new Volume(statefulSet.kubernetes, container, 20) : []));
  const folder = upgrade.release;
  const formerId = formerIdOf(folder);

  const convert = async (kept: KeptRelease): Promise<Conversion[]> => {
    let release: Release | undefined = [formerId, folder.id].includes(kept.id) ? folder : undefined;
    for (const volume of volumes) release ??= await rebuild(volume, kept.id, live, upgrade).catch(() => undefined);
    // The upgrade changes `settingsHash` but not what is hidden, so a release with the deployed hash gets the new hash.
    const settings = kept.settings === upgrade.deployedSettings ? upgrade.settings : kept.settings;
    return release ? [{ staleId: kept.id, release, entry: { ...kept, ...summaryOf(release), settings } }] : [];
  };
  return (await Promise.all(stale.map(convert))).flat();
}

async function rebuild(volume: Volume, id: string, live: Live, upgrade: Upgrade): Promise<Release> {
  const files = await volume.readFiles(id);
  if (id in live.rules) return releaseOf(files, await volume.readRules(live.rules[id]));
  const rules = rulesFromSettings(upgrade);
  const paths = files.map(({ path }) => path);
  const withheld = new Set(withheldAmong(paths, rules.redirects, upgrade.routing));
  const published = files.filter(({ path }) => !withheld.has(path));
  return releaseOf(published, rules);
}

/** Returns the deployed rules plus the folder's forced 404 rules, some of which an earlier program version skipped. */
function rulesFromSettings({ release, rulesInSettings: rules, routing }: Upgrade): Rules {
  if (!rules) return release.rules;
  const redirects = rules.redirects.flatMap((rule) => withExceptions(rule, routing.loadBalancer) ?? []);
  const skipped = differenceBy(release.rules.redirects.filter(hidesFiles), redirects.filter(hidesFiles), "from.path");
  return { ...rules, redirects: [...redirects, ...skipped] };
}
