// Refuses what a project adds to the pods, where that would break them or take the place of something of ours.
import * as path from "node:path";
import { differenceBy } from "lodash";
import { z } from "zod";
import { warnOrThrow } from "../clients/pulumi/diagnostics";
import { error, show, type Finding } from "../common/findings";
import type { Settings } from "../config/schema";
import { ANY_ADDITIONS, checkNginx } from "../nginx/check";
import type { Additions } from "../web/additions";
import { OWN } from "../web/reserved";
import { checkRollout, type RolloutPlan } from "./rollout";

const named = z.array(z.looseObject({ name: z.string() })).optional();
const list = z.array(z.unknown()).optional();
/** As far as the checks below rely on it. The compiler notices no unknown field in a function's result. */
const SHAPE = {
  sidecars: named,
  env: named,
  volumes: named,
  mounts: z.array(z.looseObject({ name: z.string(), mountPath: z.string() })).optional(),
  annotations: z.record(z.string(), z.unknown()).optional(),
  ingress: list,
  egress: list,
  resources: list,
} satisfies Record<keyof Additions, z.ZodType>;

const refused = (field: string, text: string): Finding => error("addition-refused", `extend.${field}`, text);

export async function checkAdditions(
  config: Settings,
  plan: RolloutPlan,
  additions: Additions | void,
): Promise<Additions> {
  const checked = additions ?? {};
  warnOrThrow(wrongShapes(checked));
  // Reading the config gave web.nginx the benefit of the doubt. Now it is known what the pods will have.
  const podAdditions = {
    mounts: (checked.mounts ?? []).map(({ mountPath }) => mountPath),
    hasEgress: Boolean(checked.egress?.length),
    hasSidecars: Boolean(checked.sidecars?.length),
  };
  const inNginx = differenceBy(
    [...checkNginx(config.web, podAdditions)],
    [...checkNginx(config.web, ANY_ADDITIONS)],
    "text",
  );
  warnOrThrow([...takenNames(checked), ...wrongMounts(checked), ...takenPorts(checked), ...inNginx]);
  warnOrThrow(await checkRollout(config.web, plan, checked));
  return checked;
}

function* wrongShapes(additions: Additions): Iterable<Finding> {
  for (const issue of z.strictObject(SHAPE).safeParse(additions).error?.issues ?? []) {
    if (issue.code === "unrecognized_keys") {
      yield* issue.keys.map((field) =>
        refused(field, `unknown field. The fields are ${Object.keys(SHAPE).join(", ")}.`),
      );
    } else {
      yield refused(issue.path.join("."), `${issue.message}.`);
    }
  }
}

function* takenNames({ sidecars = [], env = [], volumes = [], annotations = {} }: Additions): Iterable<Finding> {
  const lists = [
    { field: "sidecars", items: sidecars, own: OWN.containers },
    { field: "env", items: env, own: OWN.variables },
    { field: "volumes", items: volumes, own: OWN.volumes },
  ];
  for (const { field, items, own } of lists) {
    const taken = new Set(own);
    for (const { name } of items) {
      if (taken.has(name)) yield refused(field, `the pod has a ${show(name)} already. Choose another name.`);
      taken.add(name);
    }
  }
  for (const name of Object.keys(annotations).filter((name) => name.startsWith("doks-nginx/"))) {
    yield refused("annotations", `${show(name)} starts as the program's own do. Choose another name.`);
  }
}

function* wrongMounts({ mounts = [], volumes = [] }: Additions): Iterable<Finding> {
  const isInside = (inner: string, outer: string): boolean =>
    path.posix.join(inner, "/").startsWith(path.posix.join(outer, "/"));
  for (const { name, mountPath } of mounts) {
    const hidden = OWN.folders.find((folder) => isInside(mountPath, folder) || isInside(folder, mountPath));
    if (hidden) {
      yield refused("mounts", `${show(mountPath)} overlaps ${hidden}, which the pod needs. Choose another folder.`);
    }
    if (![...OWN.volumes, ...volumes.map((volume) => volume.name)].includes(name)) {
      yield refused("mounts", `there is no volume ${show(name)}. Add it to volumes.`);
    }
  }
}

function* takenPorts({ sidecars = [] }: Additions): Iterable<Finding> {
  for (const { name, ports } of sidecars) {
    for (const port of Array.isArray(ports) ? ports : []) {
      if ("containerPort" in port && OWN.ports.some((own) => own === port.containerPort || own === port.name)) {
        yield refused(
          "sidecars",
          `${show(name)} has a port of nginx's, which are ${OWN.ports.join(", ")}. Choose another.`,
        );
      }
    }
  }
}
