// The site before and after a plan, in the few facts that decide what its visitors see.
import { get } from "lodash";
import { z } from "zod";
import { RULES_LIST } from "../common/names";
import { rulesInList } from "../deployed/earlier-versions";
import { withoutOwnLines } from "../nginx/custom-conf";
import { aliasesIn } from "../nginx/edge-conf";
import { listRules, rulesIn } from "../nginx/netlify/source";
import { labelOf, type Preview } from "./events";

export interface SiteFacts {
  /** Undefined where there is no StatefulSet. */
  readonly replicas?: number;
  readonly keepsVolumes: boolean;
  /** The id of its folder, if the content is one. */
  readonly release?: string;
  readonly hasLoadBalancer: boolean;
  readonly hostname?: string;
  readonly aliases: readonly string[];
  readonly hasBackups: boolean;
  readonly hasAlerts: boolean;
  /** web.nginx. Undefined if it is a secret, or is not deployed. */
  readonly nginx?: string;
  /** There is a line for each rule of web.proxy, _redirects and _headers. */
  readonly rules: readonly string[];
}

export interface BeforeAndAfter {
  readonly before: SiteFacts;
  readonly after: SiteFacts;
}

const RELEASE_OF_EARLIER_VERSIONS = ["template", "metadata", "annotations", "doks-nginx/release"];

const text = (value: unknown): string | undefined => z.string().safeParse(value).data;

export const siteIn = (preview: Preview): BeforeAndAfter => ({
  before: factsOf(preview, "old"),
  after: factsOf(preview, "new"),
});

function factsOf({ steps, url, failed, content }: Preview, side: "old" | "new"): SiteFacts {
  function inputsOf(label: string): unknown {
    const own = steps.filter((step) => step.op !== "refresh" && labelOf(step) === label);
    return own.find((step) => step[side])?.[side]?.inputs ?? undefined;
  }
  const spec: unknown = get(inputsOf("StatefulSet web"), "spec");
  // A project of the user's own may export no url.
  const record = z.object({ name: z.string(), domain: z.string() }).safeParse(inputsOf("DnsRecord site")).data;
  const fromRecord = record && `${record.name}.${record.domain}`.replace("@.", "");
  const fromUrl = /^https:\/\/(.*)/.exec(url?.[side === "old" || failed ? "before" : "after"] ?? "")?.[1];
  const edge = text(get(inputsOf("ConfigMap edge"), ["data", "edge.conf"])) ?? "";
  const custom = text(get(inputsOf("ConfigMap settings"), ["data", "custom.conf"]));
  const list = text(get(inputsOf("ConfigMap settings"), ["data", RULES_LIST])) ?? "";
  const stored = text(get(inputsOf("ConfigMap desired"), "data.rules"));
  return {
    replicas: z.number().safeParse(get(spec, "replicas")).data,
    keepsVolumes: get(spec, "persistentVolumeClaimRetentionPolicy.whenScaled") !== "Delete",
    release: text(get(inputsOf("ConfigMap desired"), "data.release") ?? get(spec, RELEASE_OF_EARLIER_VERSIONS)),
    hasLoadBalancer: inputsOf("Service public") !== undefined,
    hostname: fromRecord ?? fromUrl,
    aliases: aliasesIn(edge),
    hasBackups: inputsOf("CronJob backup") !== undefined,
    hasAlerts: inputsOf("UptimeCheck site") !== undefined,
    rules: [
      ...list.split("\n").filter((line) => line.startsWith("web.proxy")),
      ...((side === "old" && content?.servedRules) || listRules(stored ? rulesIn(stored) : rulesInList(list))),
    ],
    nginx: custom === undefined || custom === "[secret]" ? undefined : withoutOwnLines(custom),
  };
}
