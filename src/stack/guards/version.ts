// Chooses the Kubernetes version. The provider replaces the cluster if it is sent a version below the running one.
import compare from "semver/functions/compare";
import { error, warning, type Finding } from "../../common/findings";

export interface VersionChoice {
  /** A full version such as 1.36.1-do.0, even if Pulumi ignores changes to it, as a replaced cluster would use it. */
  readonly slug: string;
  readonly upgrade: boolean;
  readonly findings: readonly Finding[];
}

const KEY = "cluster.version";
const minorOf = (version: string): number => Number(version.split(".")[1]);
const isSlug = (version: string): boolean => version.includes("-");

/** Returns a positive number if `wanted` is newer than the slug, a negative number if older, and 0 for a match. */
export function compareWanted(wanted: string, slug: string): number {
  if (wanted === "latest") return 0;
  return isSlug(wanted) ? compare(wanted, slug) : minorOf(wanted) - minorOf(slug);
}

export function chooseVersion(wanted: string, offered: readonly string[], running: string | undefined): VersionChoice {
  const offer = offered.toSorted(compare);
  const match = offer.findLast((slug) => compareWanted(wanted, slug) === 0);
  if (running && compareWanted(wanted, running) <= 0) {
    const slug = [match, ...offer].find((slug) => slug && compare(slug, running) >= 0) ?? running;
    return { slug, upgrade: false, findings: [...whyItStays(wanted, offer, running)] };
  }
  if (!match) {
    const text = `${wanted} is not on offer. Use latest, or one of these or its minor: ${offer.toReversed().join(", ")}.`;
    return { slug: running ?? wanted, upgrade: false, findings: [error("version-not-offered", KEY, text)] };
  }
  if (!running) return { slug: match, upgrade: false, findings: [] };

  // DigitalOcean upgrades to the newest patch first, and then one minor at a time.
  const next = offer.find((slug) => compare(slug, running) > 0) ?? match;
  const slug = offer.findLast((slug) => minorOf(slug) === minorOf(next) && compare(slug, match) <= 0) ?? match;
  if (slug === match) return { slug, upgrade: true, findings: [] };
  const text = `the upgrade from ${running} to ${wanted} must pass through ${slug}, which this run applies. Run \`pulumi up\` again afterwards.`;
  return { slug, upgrade: true, findings: [warning("upgrade-step", KEY, text)] };
}

function* whyItStays(wanted: string, offer: readonly string[], running: string): Iterable<Finding> {
  if (compareWanted(wanted, running) < 0) {
    const text = `the cluster stays at ${running}, since Kubernetes cannot go back. ${wanted} applies only to a new cluster.`;
    yield warning("new-cluster-only", KEY, text);
  }
  if (!offer.some((slug) => minorOf(slug) === minorOf(running))) {
    const text = `DigitalOcean has retired 1.${minorOf(running)}, and will force an upgrade of ${running}. Raise this to one of ${offer.join(", ")}.`;
    yield warning("version-retired", KEY, text);
  } else if (!offer.some((slug) => compareWanted(wanted, slug) === 0)) {
    const text = `${wanted} is no longer on offer, so a new cluster could not start from this stack file.`;
    yield warning("version-not-offered", KEY, text);
  }
}
