// Redirects that never end. The load balancer speaks plain HTTP to nginx, and every alias leads back to the hostname.
import attempt from "lodash/attempt";
import type { Directive } from "./parse";
import type { Problem } from "./problem";

const ALWAYS_HTTP =
  /^\(? ?\$(scheme (!= https|= http)|https (!= on|= )|server_port (= 80|!= 443)|ssl_protocol = ) ?\)$/;
const ABOUT_HOST = /^\( ?\$(?:http_)?host (?<not>!?)(?<operator>=|~\*?) (?<operand>.+?) ?\)$/;
const EVERY_PATH = /^\^?\/?(\(?\.\*\)?)?\$?$/;
const TO_SAME_PATH =
  /^(?:https?|\$scheme):\/\/(?<host>\$\{?\w+\}?|[^/$]+)\/?\$(request_uri|uri|1)(\$is_args\$args|\?(\$args)?)?$/;

/** `ownHosts` has the hostname first, and then its aliases. */
export function* checkRedirects(siblings: readonly Directive[], ownHosts: readonly string[]): Iterable<Problem> {
  const ownNames = ["$host", "$http_host", "$server_name", "${host}", ...ownHosts];
  for (const directive of siblings) {
    const isIf = directive.name === "if";
    const captures = isIf ? capturesIfTaken(directive.values.join(" "), ownHosts.at(0)) : [];
    if (!captures) continue;
    const hosts = (isIf ? (directive.block ?? []) : [directive]).flatMap((one) => hostOfRedirect(one) ?? []);
    if (hosts.some((host) => ownNames.includes(host === "$1" ? captures[1] : host))) {
      const instead =
        "web.loadBalancer.hostname redirects to HTTPS already, so remove it, or test `$http_x_forwarded_proto = http`.";
      yield {
        directive,
        text: `this would redirect for ever: nginx only ever sees plain HTTP, and the aliases lead back. ${instead}`,
      };
    }
  }
}

/** Undefined unless the condition is sure to hold for every request to the hostname. */
function capturesIfTaken(condition: string, hostname: string | undefined): string[] | undefined {
  if (ALWAYS_HTTP.test(condition)) return [];
  const { not, operator, operand } = ABOUT_HOST.exec(condition)?.groups ?? {};
  if (!hostname || !operator) return undefined;
  if (operator === "=") return (operand === hostname) === !not ? [] : undefined;

  // nginx has some syntax that JavaScript lacks. Such a pattern is not judged.
  const match = attempt(() => new RegExp(operand, operator === "~*" ? "iu" : "u").exec(hostname));
  if (match instanceof Error) return undefined;
  if (not) return match ? undefined : [];
  return match ?? undefined;
}

/** Where a directive sends every request, if it keeps the path. */
function hostOfRedirect({ name, values }: Directive): string | undefined {
  let target = "";
  if (name === "return") target = values.at(-1) ?? "";
  if (name === "rewrite" && EVERY_PATH.test(values[0])) target = values.at(1) ?? "";
  return TO_SAME_PATH.exec(target)?.groups?.host;
}
