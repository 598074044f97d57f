// The release messages that `up`, `status`, `drift` and the report share, and the variable that overrides a refusal.
import { union } from "lodash";
import type { Code } from "../../../common/codes";
import { error, showSome, warning, type Finding } from "../../../common/findings";
import { commandLine, count, inUtc } from "../../../common/wording";
import { isRolledBack, type Live } from "./live";
import type { ReleaseObservation } from "./next-step";

export function* notesOn(live: Live, stack: string): Iterable<Finding> {
  const { to, published } = live;
  if (live.isRejected) {
    const what = `with the release ${published}, / stopped answering, so the site went back to ${to}.`;
    yield error("no-home-page", "web.content", `${what} Fix the build. ${howToAllow("no-home-page")}`);
  } else if (isRolledBack(live)) {
    const undo = `To undo that: ${commandLine("rollback", stack, "--to", published)}`;
    const text = `the site is rolled back from ${published} to ${to}, until a new folder is published. ${undo}`;
    yield warning("rolled-back", "web.content", text);
  }
}

export function describeLingering({ live, pods }: ReleaseObservation): string | undefined {
  const assets = Math.max(0, ...pods.map(({ volume }) => volume?.lingering ?? 0));
  if (assets === 0 || !live?.lingersUntil) return undefined;
  const until = inUtc(new Date(live.lingersUntil * 1000));
  return `For open tabs, ${count(assets, "removed asset")} will be served until the next release, or ${until}.`;
}

export const describeDamage = (paths: readonly string[]): string =>
  `someone has deleted or edited ${count(paths.length, "published file")} on its volume: ${showSome(paths)}.`;

export function unrepairedIn({ live, pods }: ReleaseObservation): Finding[] {
  return pods.flatMap(({ name, damaged }) => {
    const paths = damaged[live?.to ?? ""] ?? [];
    const fix =
      "No pod has the original, so it could not be repaired. The next folder that you publish repairs the damage.";
    return paths.length > 0 ? warning("files-damaged", name, `${describeDamage(paths)} ${fix}`) : [];
  });
}

// DOKS_NGINX_ALLOW lists error codes to ignore, such as no-home-page. It is meant for one run, so it is no config key.

const VARIABLE = "DOKS_NGINX_ALLOW";

const allowedCodes = (): string[] => process.env[VARIABLE]?.toLowerCase().match(/[a-z-]+/g) ?? [];

export const isAllowed = (code: Code): boolean => allowedCodes().includes(code);

/** Returns the advice to rerun with DOKS_NGINX_ALLOW. It keeps the codes already set, so their errors do not return. */
export const howToAllow = (codes: Code | readonly Code[], command = "pulumi up"): string =>
  `If it is meant, run \`${VARIABLE}=${union(allowedCodes(), [codes].flat()).join()} ${command}\`.`;
