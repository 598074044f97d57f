// Finds redirect loops. The load balancer speaks plain HTTP to nginx, and every alias redirects to the hostname.
import { attempt } from "lodash";
import { allIn, isRootLocation, matchOf, type Directive } from "../syntax";
import type { NginxProblem } from "./grammar";

const ALWAYS_HTTP =
  /^\(? ?\$(scheme (!= https|= http)|https (!= on|= )|server_port (= 80|!= 443)|ssl_protocol = ) ?\)$/;
const ABOUT_HOST = /^\( ?\$(?:http_)?host (?<not>!?)(?<operator>=|~\*?) (?<operand>.+?) ?\)$/;
const EVERY_PATH = /^\^?\/?(\(?\.\*\)?)?\$?$/;
const TO_SAME_PATH =
  /^(?:https?|\$scheme):\/\/(?<host>\$\{?\w+\}?|[^/$]+)\/?\$(request_uri|uri|1)(\$is_args\$args|\?(\$args)?)?$/;
const TO_ONE_PAGE = /^(?:(?:https?|\$scheme):\/\/(?<host>[^/]+)|(?=\/(?!\/)))(?<path>\/[^$?#]*)?(?:[?#].*)?$/;
const HOST_VARIABLES = ["$host", "$http_host", "$server_name", "${host}"];
const STEERING = ["if", "break", "return", "rewrite"];

/** `ownHosts` has the hostname first, and then its aliases. */
export function* checkRedirects(siblings: readonly Directive[], ownHosts: readonly string[]): Iterable<NginxProblem> {
  for (const directive of siblings) {
    const isIf = directive.name === "if";
    const captures = isIf ? capturesIfTaken(directive.values.join(" "), ownHosts.at(0)) : [];
    if (!captures) continue;
    const lines = isIf ? (directive.block ?? []) : [directive];
    const hosts = lines.flatMap((line) => TO_SAME_PATH.exec(targetOfRedirect(line) ?? "")?.groups?.host ?? []);
    const targets = hosts.map((host) => (host === "$1" ? captures[1] : host));
    const alias = ownHosts.slice(1).find((name) => targets.includes(name));
    if (alias) {
      const instead = `Remove it. To serve the site as ${alias}, make that the hostname, and ${ownHosts[0]} an alias.`;
      yield {
        directive,
        text: `this would redirect for ever, since an alias redirects back to the hostname. ${instead}`,
      };
    } else if (targets.some((host) => [...HOST_VARIABLES, ...ownHosts].includes(host))) {
      const instead =
        "web.loadBalancer.hostname redirects to HTTPS already, so remove it, or test `$http_x_forwarded_proto = http`.";
      yield { directive, text: `this would redirect for ever: nginx only ever sees plain HTTP. ${instead}` };
    }
  }
}

/** Finds a redirect of every path to one page, such as a maintenance page, that also matches the page itself. */
export function* checkRedirectToOnePage(server: Directive[], ownHosts: readonly string[]): Iterable<NginxProblem> {
  const steers = ({ name }: Directive): boolean => STEERING.includes(name);
  // Only the first `if`, `break`, `return` or `rewrite` is checked, since a request may never reach the later ones.
  const directive = server.find(steers) ?? server.find(isRootLocation)?.block?.find(steers);
  const target = directive && TO_ONE_PAGE.exec(targetOfRedirect(directive) ?? "")?.groups;
  if (!target || (target.host && ![...HOST_VARIABLES, ...ownHosts].includes(target.host))) return;

  const { path = "/" } = target;
  const others = allIn(server).filter((one) => one.name === "location" && !isRootLocation(one));
  const mayServeIt = others.map(matchOf).some((match) => match.modifier.startsWith("~") || path.startsWith(match.path));
  if (mayServeIt && !server.includes(directive)) return;
  const instead = "Put the line in `location / { }`, and give that page an empty `location = PATH { }` of its own.";
  const text = `this would redirect for ever, since it also catches the page that it leads to. ${instead}`;
  yield { directive, text };
}

/** Returns the URL to which a directive redirects every request, or undefined if it is no such redirect. */
function targetOfRedirect({ name, values }: Directive): string | undefined {
  const [first, second, flag] = values;
  if (name === "return") return /^30[12378]$/.test(first) ? second : first;
  if (name !== "rewrite" || !EVERY_PATH.test(first)) return undefined;
  return ["redirect", "permanent"].includes(flag) || !second?.startsWith("/") ? second : undefined;
}

/** Returns the captures of an `if` condition that holds for every request to the hostname, and otherwise undefined. */
function capturesIfTaken(condition: string, hostname: string | undefined): string[] | undefined {
  if (ALWAYS_HTTP.test(condition)) return [];
  const { not, operator, operand } = ABOUT_HOST.exec(condition)?.groups ?? {};
  if (!hostname || !operator) return undefined;
  if (operator === "=") return (operand === hostname) === !not ? [] : undefined;

  // PCRE has syntax that JavaScript lacks. A pattern that JavaScript cannot compile is not checked.
  const match = attempt(() => new RegExp(operand, operator === "~*" ? "iu" : "u").exec(hostname));
  if (match instanceof Error) return undefined;
  if (not) return match ? undefined : [];
  return match ?? undefined;
}
