// Reads and writes the ConfigMap doks-nginx-live, which records the release to serve and the progress of the switch.
import { compact, uniq } from "lodash";
import { z } from "zod";
import { CONFLICT, ifFound, ignoring, NOT_FOUND } from "../../../clients/errors";
import { CONFIG_MAP } from "../../../clients/kubernetes/kinds";
import type { StatefulSetClient } from "../../../clients/kubernetes/stateful-set";
import { LIVE, NO_LINGERING } from "../names";
import { NO_BUNDLE } from "./bundle";

/** Ids and hashes are passed to commands in a pod and to Git, so they may have only word characters. */
const word = z.string().regex(/^\w+$/);

const keptRelease = z.object({
  id: word,
  createdAt: z.coerce.date(),
  commit: word.optional(),
  files: z.number(),
  bytes: z.number(),
  /** The `settingsHash` of the pods that last served this release. */
  settings: word,
  /** This is true if the site was rolled back from the release. A rollback then picks it only with `--to`. */
  isWithdrawn: z.boolean().optional(),
  /** The id that an earlier program version gave this release. `rollback --to` still accepts it. */
  formerId: word.optional(),
});

const record = z.object({
  /**
   * A random id, chosen when the ConfigMap is created. `sequence` restarts with a new ConfigMap, so compare it only
   * between records of the same epoch.
   */
  epoch: word,
  sequence: z.number(),
  /** A release adds new files, swaps changed ones, then drops removed ones. All ready pods finish each step in turn. */
  step: z.enum(["add", "swap", "drop", "done"]),
  from: word.optional(),
  to: word,
  /** The `settingsHash` that the release `to` needs. Only pods with that nginx configuration switch to the release. */
  settings: word,
  /** The release that pods with the previous nginx configuration serve until the rollout replaces them. */
  outgoing: z.object({ settings: word, id: word, rules: word.optional() }).optional(),
  /** The release whose removed assets are still served. An automatic rollback resets it to `lingeredBefore`. */
  lingering: word.optional(),
  lingeredBefore: word.optional(),
  /** The times, in Unix seconds, until which the removed assets of `lingering` and `lingeredBefore` are served. */
  lingersUntil: z.number().optional(),
  lingeredBeforeUntil: z.number().optional(),
  /** The release that `up` last published. If it differs from `to`, the site is rolled back. */
  published: word,
  /** This is true if the published release broke the home page and was rolled back automatically. */
  isRejected: z.boolean().optional(),
  /** This is true if the home page answered before this release, and so must answer after it. */
  checksHome: z.boolean().optional(),
  /** The releases that the pods keep on their volumes for a rollback, sorted newest first. */
  releases: z.array(keptRelease),
  /** This maps each release's id to the hash of its compiled rules. Earlier program versions wrote no entries. */
  rules: z.record(word, word).default({}),
  /** The hash of the nginx .conf files that the rules were compiled for. Earlier program versions wrote none. */
  dialect: word.optional(),
  /** The ids of releases that another program version published. They cannot go live until `up` has converted them. */
  stale: z.array(word).default([]),
});

export type KeptRelease = z.infer<typeof keptRelease>;
export type Live = z.infer<typeof record>;
export type StoredLive = Live & { readonly resourceVersion?: string };

export const markOf = ({ epoch, sequence }: Live): string => `${epoch}.${sequence}`;
export const isRolledBack = ({ to, published, isRejected }: Live): boolean => to !== published && !isRejected;

/** Returns the release that visitors get. During the step `add`, that is still the previous release. */
export const servedRelease = ({ step, from, to }: Live): string | undefined => (step === "add" ? from : to);

export const rulesOf = (live: Live | undefined, id = ""): string => live?.rules[id] ?? NO_BUNDLE;
export const releasesIn = ({ to, from, releases }: Live): string[] =>
  uniq(compact([to, from, ...releases.map(({ id }) => id)]));

/** Returns the ConfigMap's `target` key: one line that tells the pods what to serve. common.sh parses it. */
export function targetOf(live: Live): string {
  const { step, to, settings, from, lingering = NO_LINGERING, outgoing, releases } = live;
  const fields = [to, settings, from, lingering, outgoing?.settings, outgoing?.id, releases.map(({ id }) => id).join()];
  // `rollback` may run against pods of an earlier program version, whose scripts cannot parse the fields added here.
  if (live.dialect) {
    const settingsOf = (id: string): string =>
      id === to ? settings : (releases.find((one) => one.id === id)?.settings ?? "");
    const details = releasesIn(live).map((id) => `${id}:${rulesOf(live, id)}:${settingsOf(id)}`);
    fields.push(outgoing?.rules ?? NO_BUNDLE, String(live.lingersUntil ?? 0), live.published, details.join());
  }
  return [markOf(live), step === "done" ? "drop" : step, ...fields.map((field) => field || "-")].join(" ");
}

export async function readLive({ kubernetes, namespace }: StatefulSetClient): Promise<StoredLive | undefined> {
  const found = await ifFound(kubernetes.objects(CONFIG_MAP, namespace).read(LIVE));
  return found && { ...record.parse(JSON.parse(found.data.record)), resourceVersion: found.metadata.resourceVersion };
}

/** Writes the ConfigMap unless another run has changed it since `before`. The caller reads it again to find out. */
export async function writeLive(statefulSet: StatefulSetClient, live: Live, before?: StoredLive): Promise<void> {
  const configMaps = statefulSet.kubernetes.objects(CONFIG_MAP, statefulSet.namespace);
  const data = { record: JSON.stringify(record.parse(live)), target: targetOf(live) };
  if (!before) return ignoring([CONFLICT], configMaps.create(LIVE, { data }));
  const metadata = { resourceVersion: before.resourceVersion };
  return ignoring([CONFLICT, NOT_FOUND], configMaps.patch(LIVE, { metadata, data }));
}

export const deleteLive = ({ kubernetes, namespace }: StatefulSetClient): Promise<void> =>
  ifFound(kubernetes.objects(CONFIG_MAP, namespace).delete(LIVE));
