// What the pull request report says about the site's files, its rules and its nginx settings.
import { diffArrays } from "diff";
import { isEqual } from "lodash";
import { z } from "zod";
import type { Quoter } from "../../common/markdown";
import { count } from "../../common/wording";
import {
  type ChangedValue,
  type Description,
  type PreviewFacts,
  type ResourceChange,
  rollsPods,
  withoutFields,
} from "../../stack/descriptions";
import { STATEFUL_SET_ID } from "../../stack/state/resources";
import { compareAccessRules, rulesOnWholeSite } from "./nginx/access-rules";
import { routeOf } from "./nginx/proxy";
import { type DeployedSite, DESIRED_ID, PASSWORDS_ID, readSite, SETTINGS_ID } from "./read";
import { changedRules } from "./releases/compare";
import { listRules, rulesIn } from "./rules-files/source";
import type { ContentChange } from "./status";

/** `inspectSite` adds `content` to the preview if the plan publishes another folder. */
type SitePreview = PreviewFacts & { readonly content?: ContentChange };

/** The report's table hides these generated StatefulSet fields, because its summary describes the same changes. */
const GENERATED_FIELDS =
  /^initContainers\.(publish(\.|$)|copy\.(?!image))|^containers\.nginx\.(command|env\.PEERS(\.|$))|^volumes\.(settings|edge|doks-nginx-\w+)(\.|$)|volumeMounts\.doks-nginx-/;

export function describeSite(preview: SitePreview): Description {
  const [before, after] = [readSite(preview.before), readSite(preview.after)];

  function amend(change: ResourceChange): Partial<ResourceChange> | undefined {
    if (change.id === STATEFUL_SET_ID) return { values: statefulSetValues(change) };
    if (change.id === SETTINGS_ID || change.id === PASSWORDS_ID) {
      const risk = change.action === "replace" ? preview.restartRisk : "safe";
      return { ...withoutFields(change, /^(stringD|d)ata|^metadata\.name$/), risk };
    }
    if (change.id !== DESIRED_ID) return undefined;
    const values = change.values.map((one) => (one.field === "data.files" ? { ...one, field: "files" } : one));
    const isImplied = after.folderRelease === before.folderRelease && preview.changes.length > 1;
    return { ...withoutFields({ values }, /^data/), isImplied };
  }

  const rules = changedRules(ruleLinesOf(before, preview.content?.servedRules), ruleLinesOf(after));
  return {
    access: describeAccess(before, after, preview.quote),
    sentences: describeContent(before, after, preview),
    listings: [
      { heading: "These lines of `web.nginx` change:", lines: changedLines(before.nginx, after.nginx) },
      { heading: "These rules change:", lines: rules },
    ],
    shutsVisitorsOut: newRulesOnWholeSite(before, after).length > 0,
    titles: {
      [SETTINGS_ID]: "nginx's settings",
      [PASSWORDS_ID]: "The site's passwords",
      [DESIRED_ID]: "The site's files and rules",
      "kubernetes:core/v1:Service::peers": "The name by which the pods find each other",
    },
    amend,
  };
}

function statefulSetValues({ values }: ResourceChange): readonly ChangedValue[] {
  const readable = values.map((value) => {
    if (value.field.includes("env.FALLBACK")) return { ...value, isPublic: true };
    if (value.field !== "initContainers.copy.command") return value;
    // The report never prints a container's command, so show only its last argument, which is web.content.path.
    const [from, to] = [value.from, value.to].map((command) => z.array(z.string()).safeParse(command).data?.at(-1));
    return { field: "content.path", from, to };
  });
  return withoutFields({ values: readable }, GENERATED_FIELDS).values;
}

/** Returns one line for each rule of web.proxy, _redirects and _headers. */
const ruleLinesOf = ({ proxy, rules, rulesInSettings }: DeployedSite, served?: readonly string[]): string[] => [
  ...proxy.map((one) => `web.proxy ${routeOf(one)}\t${one.to}`),
  ...(served ?? listRules(rulesIn(rules ?? rulesInSettings))),
];

function changedLines(before: string | undefined, after: string | undefined): string[] {
  if (before === undefined || after === undefined) return [];
  const linesOf = (text: string): string[] => (text ? text.split("\n") : []);
  return diffArrays(linesOf(before), linesOf(after)).flatMap(({ added, removed, value }) =>
    added || removed ? value.map((line) => `${added ? "+" : "-"} ${line}`) : [],
  );
}

/** Returns the access rules on the whole site if the plan changes them, and otherwise none. */
function newRulesOnWholeSite(before: DeployedSite, after: DeployedSite): string[] {
  const [old, current] = [before, after].map(({ nginx = "" }) => rulesOnWholeSite(nginx));
  return isEqual(old, current) ? [] : current;
}

function* describeAccess(before: DeployedSite, after: DeployedSite, quote: Quoter): Iterable<string> {
  const whole = newRulesOnWholeSite(before, after);
  const allowed = whole.flatMap((rule) => /^allow (.*)/.exec(rule)?.[1] ?? []);
  if (whole.includes("deny all") && allowed.length > 0) {
    yield `**Every visitor is shut out, except those from ${quote.list(allowed)}.**`;
  } else if (whole.length > 0) yield `**The whole site shuts visitors out, by ${quote.list(whole)}.**`;
  if (Boolean(before.behindProxy) !== Boolean(after.behindProxy)) {
    yield after.behindProxy
      ? "The site accepts the requests that another stack routes to it."
      : "**The site refuses the requests that another stack routes to it.**";
  }
  if (before.nginx === undefined) return;
  const added = compareAccessRules(after.nginx ?? "", before.nginx).removed;
  const refusals = added.filter(({ refuses }) => refuses).map(({ text }) => text);
  const inParts = refusals.filter((text) => text.includes("{") && !text.startsWith("location / {"));
  if (inParts.length > 0) yield `Visitors are shut out of a part of the site, by ${quote.list(inParts)}.`;
}

function* describeContent(before: DeployedSite, after: DeployedSite, preview: SitePreview): Iterable<string> {
  const { changes, content, quote } = preview;
  const settings = changes.find(({ id }) => id === SETTINGS_ID);
  const statefulSet = changes.find(({ id }) => id === STATEFUL_SET_ID);
  if (settings?.action === "replace") {
    if (before.nginx !== after.nginx) yield "nginx gets new settings from `web.nginx`.";
    if (settings.fields.some((field) => /\.sh|nginx\.conf/.test(field))) {
      yield "The pods get this version's scripts and nginx settings.";
    }
  }
  if (changes.some(({ id, action }) => id === PASSWORDS_ID && action === "replace")) {
    yield "The users or passwords in `htpasswd` change.";
  }
  const values = statefulSet ? statefulSetValues(statefulSet) : [];
  if (values.some(({ field }) => field === "content.path")) {
    yield "The site's files come from another folder of the image.";
  }
  const image = values.find(({ field }) => /^initContainers\.copy(\.|$)/.test(field));
  if (image?.to) yield "The site's files come from a new image.";
  else if (!after.folderRelease && (before.folderRelease || image)) {
    yield "**The site's files are removed**, and the starter page takes their place.";
  }

  if (!after.folderRelease || after.folderRelease === before.folderRelease) return;
  if (before.folderRelease && !(statefulSet && rollsPods(statefulSet))) {
    yield "A new release goes live, and no pod restarts for it.";
  }
  if (!content?.files) {
    yield `The site's files change. Which ones is not known${content?.whyUnknown ? `: ${quote.code(content.whyUnknown)}` : "."}`;
    return;
  }
  const lists = Object.entries(content.files).filter(([, names]) => names.length > 0);
  if (lists.length === 0) yield "None of the site's files differs.";
  for (const [what, names] of lists) {
    yield `${count(names.length, "file")} ${names.length === 1 ? "is" : "are"} ${what}: ${quote.list(names)}.`;
  }
  if (content.files.removed.length > 0) {
    yield "A removed asset with a hash in its name stays public for open tabs, for a day at most.";
  }
  const { withheld = [] } = content;
  if (withheld.length > 0) {
    yield `The release withholds ${count(withheld.length, "file")}: ${quote.list(withheld)}.`;
  }
}
