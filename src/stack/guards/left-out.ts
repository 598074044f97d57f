// A stack file that lacks a key may simply be out of date. A protected stack therefore gives something up, such as
// its address or its backups, only if the stack file says so explicitly.
import { error, type Finding } from "../../common/findings";
import type { Config } from "../config";
import type { Deployed } from "../state/deployed";
import { isEnabled } from "../state/provider-outputs";
import { TOGGLES } from "./rows/cluster";

/** Refuses a stack file that omits `key`. `would` describes the loss, which setting the key to `offValue` accepts. */
export function* refuseIfLeftOut(config: Config, key: string, would: string, offValue = "false"): Iterable<Finding> {
  if (!config.leavesOut(key)) return;
  const fix = `Is this stack file out of date? Put the key back, or if you mean it, set it to ${offValue}.`;
  yield error("key-left-out", key, `the stack is protected, and leaving this out would ${would}. ${fix}`);
}

export function* checkLeftOut(config: Config, { cluster, pools, togglesSwitchedOff }: Deployed): Iterable<Finding> {
  if (!config.cluster.existing && pools.size > 0) {
    yield* refuseIfLeftOut(config, "cluster.nodePools", `delete the pools ${[...pools.keys()].join(", ")}`, "{}");
  }
  for (const [name, { exposes }] of TOGGLES) {
    const isFromTheStackFile =
      cluster?.isManaged && isEnabled(cluster.inputs[name]) && !togglesSwitchedOff.includes(name);
    if (!exposes || !isFromTheStackFile) continue;
    const off = Array.isArray(cluster.inputs[name]) ? "[{ enabled: false }]" : "{ enabled: false }";
    yield* refuseIfLeftOut(config, `cluster.${name}`, `switch it off, so ${exposes}`, off);
  }
}
