// Packs a release's _redirects and _headers, compiled and as source, into one file, the bundle. rules.sh unpacks it.
import { once } from "lodash";
import { sha256 } from "../../../common/values";
import { shippedConf } from "../nginx/files";
import { compileRules } from "../rules-files/compile";
import { hasRules, hidesFiles, rulesIn, sourceOf, type Rules } from "../rules-files/source";
import { filePatterns } from "../rules-files/withhold";

export interface Bundle {
  readonly hash: string;
  readonly text: string;
}

/** For a release with no rules, the ConfigMap doks-nginx-live and the scripts use this word as the bundle's hash. */
export const NO_BUNDLE = "none";

/** Tells whether a bundle is among those on a volume. A release with no rules needs no bundle. */
export const hasBundle = (onVolume: readonly string[] | undefined, hash: string): boolean =>
  hash === NO_BUNDLE || Boolean(onVolume?.includes(hash));

/** Returns the dialect: a hash of this program's nginx .conf files. Compiled rules work only with the same files. */
export const ownDialect = once((): string => sha256(JSON.stringify(shippedConf()), 12));

export function bundleOf(rules: Rules): Bundle {
  if (!hasRules(rules)) return { hash: NO_BUNDLE, text: "" };
  const parts = {
    "source.json": `${sourceOf(rules)}\n`,
    hidden: filePatterns(rules.redirects.filter(hidesFiles)),
    forced: filePatterns(rules.redirects.filter(({ force }) => force)),
    ...compileRules(rules),
  };
  const text = Object.entries(parts)
    .map(([name, part]) => `#file ${name}\n${part}`)
    .join("");
  return { hash: sha256(text, 32), text };
}

export const rulesInBundle = (text: string): Rules => rulesIn(text.split("\n", 2)[1]);
