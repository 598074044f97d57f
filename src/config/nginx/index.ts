// Checks web.nginx in the preview. It is no `nginx -t`: a bad value or pattern still shows only in the rollout.
import { error, show, warning, type Finding } from "../../runtime/findings";
import type { Rule } from "../rule";
import type { Settings } from "../schema";
import { checkGrammar, checkVariables } from "./grammar";
import { checkOverriddenGuards } from "./overridden-guards";
import { NginxSyntaxError, parseNginx, type Directive } from "./parse";
import { checkPitfalls, type Surroundings } from "./pitfalls";
import { NEWEST_KNOWN_MINOR } from "./vocabulary";

export type { Surroundings };
export const NO_ADDITIONS: Surroundings = { mounts: [], canSend: false, hasSidecars: false };
export const ANY_ADDITIONS: Surroundings = { mounts: ["/"], canSend: true, hasSidecars: true };

const KEY = "web.nginx";

/** Of any other image, we know neither the modules nor the files. */
function isKnownImage(image: string): boolean {
  const minor = /^(docker\.io\/)?(library\/)?nginx:1\.(\d+)/.exec(image)?.[3];
  return Number(minor) <= NEWEST_KNOWN_MINOR;
}

export function* checkNginx({ web }: Settings, surroundings: Surroundings): Iterable<Finding> {
  function finding(text: string, { dependsOnImage = false, isLocal = false }): Finding {
    if (isLocal) return warning("nginx-doubtful", KEY, text);
    if (!dependsOnImage || isKnownImage(web.image)) return error("nginx-refused", KEY, text);
    return warning("nginx-doubtful", KEY, `${text} If web.image provides for it, all is well.`);
  }

  let block: Directive[];
  try {
    block = parseNginx(web.nginx);
  } catch (failure) {
    if (!(failure instanceof NginxSyntaxError)) throw failure;
    // A module can bring a syntax of its own, as Lua's does.
    yield finding(`line ${failure.line}: ${failure.message}`, { dependsOnImage: true });
    return;
  }
  const { hostname, aliases = [] } = web.loadBalancer ?? {};
  const problems = [
    ...checkGrammar(block, "server"),
    ...checkVariables(block),
    ...checkOverriddenGuards(block),
    ...checkPitfalls(block, hostname ? [hostname, ...aliases] : [], surroundings),
  ];
  for (const problem of problems.sort((a, b) => a.directive.start - b.directive.start)) {
    const { line, name, values } = problem.directive;
    yield finding(`line ${line}, ${show([name, ...values].join(" "))}: ${problem.text}`, problem);
  }
}

export const nginxRule = (surroundings: Surroundings): Rule => ({
  check: (settings) => checkNginx(settings, surroundings),
  reads: [KEY, "web.image", "web.loadBalancer.hostname", "web.loadBalancer.aliases"],
});
