import { difference, keys } from "lodash";
import { error, type Finding, warning } from "../../../common/findings";
import { LARGEST_DOCUMENTED_VOLUME, mebibytes } from "../../../common/quantities";
import { claimName } from "../../../core/names";
import type { VolumeConfig, WebConfig } from "../../config/schema";
import { type Edit, IN_PLACE, rebuilds, ROLLS, type Row, type Rows } from "./row";

function startOver({ key, isProtected }: Pick<Edit, "key" | "isProtected">): string {
  if (key.startsWith("web.volumes.")) return "For new, empty volumes, give this volume another name.";
  const first = isProtected ? "first deploy `protect: false` on its own, and then " : "";
  return `For new, empty volumes, ${first}change web.name along with this key.`;
}

export function* checkVolumeShrink(edit: Omit<Edit, "row">): Iterable<Finding> {
  const { key, config } = edit;
  const [from, to] = [String(edit.from), String(edit.to)];
  if (mebibytes(to) >= mebibytes(from)) {
    const text = `with no replicas, the claims stay at ${from}. They grow when their pods return.`;
    if (config.web.replicas === 0) yield warning("claims-grow-later", key, text);
    return;
  }
  const text = `volumes cannot shrink from ${from} to ${to}. Keep ${from} or more. ${startOver(edit)}`;
  // A size above the documented maximum may never have been applied, so lowering it is only a warning.
  const mayBeRejected = mebibytes(from) > mebibytes(LARGEST_DOCUMENTED_VOLUME);
  yield (mayBeRejected ? warning : error)("volumes-cannot-shrink", key, text);
}

function* refuseClassChange(edit: Edit): Iterable<Finding> {
  const [from, to] = [String(edit.from), String(edit.to)];
  yield error(
    "volumes-cannot-move",
    edit.key,
    `volumes cannot move from ${from} to ${to}. Keep ${from}. ${startOver(edit)}`,
  );
}

function* warnOfRemovedVolumes({ key, from, config: { web } }: Edit): Iterable<Finding> {
  for (const name of difference(keys(from), keys(web.volumes))) {
    const text = `the pods lose this volume, but its claims, such as ${claimName(web, 0, name)}, are kept and stay billed. \`status\` says how to delete them.`;
    yield warning("volumes-stay-billed", `${key}.${name}`, text);
  }
}

function* checkScaleDown({ key, from, config: { web }, isProtected }: Edit): Iterable<Finding> {
  if (web.replicas >= Number(from)) return;
  if (web.keepVolumes) {
    const text = "the removed pods keep their volumes, which stay billed although monthlyCostUsd omits them.";
    yield warning("volumes-stay-billed", key, text);
    return;
  }
  const going = `going from ${Number(from)} to ${web.replicas} with web.keepVolumes off`;
  if (isProtected) {
    const instead = "Set web.keepVolumes to true, or first deploy `protect: false` on its own.";
    yield error("claims-deleted", key, `${going} would delete claims. ${instead}`);
  } else {
    yield warning("claims-deleted", key, `${going} deletes the claims of the removed pods.`);
  }
}

const STORAGE: Row = { ...IN_PLACE, check: checkVolumeShrink, note: "Never smaller." };
const STORAGE_CLASS: Row = { ...IN_PLACE, change: { does: "refuse" }, check: refuseClassChange };

export const VOLUME_ROWS: Rows<VolumeConfig> = {
  mountPath: ROLLS,
  storage: STORAGE,
  storageClass: STORAGE_CLASS,
  backup: IN_PLACE,
};

export const WEB_ROWS: Rows<Omit<WebConfig, "podTemplate">> & { readonly podTemplate: Row } = {
  name: rebuilds("the StatefulSet"),
  serviceName: rebuilds("the StatefulSet"),
  namespace: rebuilds("the namespace"),
  replicas: { ...IN_PLACE, check: checkScaleDown, note: "Without `keepVolumes`, `protect` refuses fewer." },
  image: ROLLS,
  storage: STORAGE,
  storageClass: { ...STORAGE_CLASS, note: "Possible with a rebuild." },
  keepVolumes: IN_PLACE,
  timeout: IN_PLACE,
  "resources.requests.cpu": ROLLS,
  "resources.requests.memory": ROLLS,
  "resources.requests.ephemeral-storage": ROLLS,
  "resources.limits.cpu": ROLLS,
  "resources.limits.memory": ROLLS,
  "resources.limits.ephemeral-storage": ROLLS,
  labels: ROLLS,
  nodeSelector: ROLLS,
  "tolerations[].key": ROLLS,
  "tolerations[].operator": ROLLS,
  "tolerations[].value": ROLLS,
  "tolerations[].effect": ROLLS,
  "tolerations[].tolerationSeconds": ROLLS,
  imagePullSecrets: ROLLS,
  volumes: { ...ROLLS, check: warnOfRemovedVolumes },
  podTemplate: ROLLS,
};
