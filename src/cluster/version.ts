// Chooses the Kubernetes version. The provider answers a version below the running one by replacing the cluster.
import compare from "semver/functions/compare";
import { error, refusal, warning, type Finding } from "../findings";

export interface VersionChoice {
  /** Always a full slug. Even when it is ignored, a replacement would create a cluster with it. */
  readonly slug: string;
  /** False holds a running cluster where it is. */
  readonly upgrade: boolean;
  readonly findings: readonly Finding[];
}

const KEY = "cluster.version";
const minorOf = (version: string): number => Number(version.split(".")[1]);
const isSlug = (version: string): boolean => version.includes("-");

/** Above zero if the config asks for more than the slug, below zero for less. Any patch meets a minor; all meet `latest`. */
export function compareWanted(wanted: string, slug: string): number {
  if (wanted === "latest") return 0;
  return isSlug(wanted) ? compare(wanted, slug) : minorOf(wanted) - minorOf(slug);
}

export function chooseVersion(wanted: string, offered: readonly string[], running: string | undefined): VersionChoice {
  const offer = [...offered].sort(compare);
  const match = offer.findLast((slug) => compareWanted(wanted, slug) === 0);
  if (running && compareWanted(wanted, running) <= 0) return hold(wanted, offer, running, match);
  if (!match) {
    throw refusal([
      error(
        KEY,
        `${wanted} is not on offer. Use latest, or one of these or its minor: ${offer.toReversed().join(", ")}.`,
      ),
    ]);
  }
  if (!running) return { slug: match, upgrade: false, findings: [] };

  // DigitalOcean upgrades to the newest patch first, and then one minor at a time.
  const next = offer.find((slug) => compare(slug, running) > 0) ?? match;
  const slug = offer.findLast((slug) => minorOf(slug) === minorOf(next) && compare(slug, match) <= 0) ?? match;
  const text = `the way from ${running} to ${wanted} leads through ${slug}, which this run applies. Run \`pulumi up\` again afterwards.`;
  return { slug, upgrade: true, findings: slug === match ? [] : [warning(KEY, text)] };
}

function hold(wanted: string, offer: readonly string[], running: string, match: string | undefined): VersionChoice {
  const findings: Finding[] = [];
  if (compareWanted(wanted, running) < 0) {
    findings.push(
      warning(
        KEY,
        `the cluster stays at ${running}, since Kubernetes cannot go back. ${wanted} applies only to a new cluster.`,
      ),
    );
  }
  if (!offer.some((slug) => minorOf(slug) === minorOf(running))) {
    const text = `DigitalOcean has retired 1.${minorOf(running)}, and will force an upgrade of ${running}. Raise this to one of ${offer.join(", ")}.`;
    findings.push(warning(KEY, text));
  } else if (!match) {
    findings.push(
      warning(KEY, `${wanted} is no longer on offer, so a new cluster could not start from this stack file.`),
    );
  }
  const slug = [match, ...offer].find((slug) => slug && compare(slug, running) >= 0) ?? running;
  return { slug, upgrade: false, findings };
}
