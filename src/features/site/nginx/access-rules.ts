// Finds the directives of web.nginx that decide who may read a file.
import { attempt, differenceBy } from "lodash";
import { SITE_ROOT } from "../../../core/names";
import { PASSWORD_FILE } from "../names";
import { allIn, type Directive, isRootLocation, matchOf, tryParseNginx } from "./syntax";

interface AccessRule {
  /** The directive and its enclosing blocks, normalized so that two versions of web.nginx can be compared. */
  readonly text: string;
  /** This is true if the rule explicitly refuses requests. Other rules, such as redirects, may also hide a file. */
  readonly refuses: boolean;
  /** This is true if the rule lifts a restriction of an enclosing block, as `allow all` does. */
  readonly opens: boolean;
}

const HIDES_NOTHING = /^(location|expires|add_header|etag|charset|default_type|gzip.*|(access|error)_log)$/;
const REFUSAL = /^(40[1345]|410|444|451)$/;

/** web.nginx may include a file that the program ships, such as types.conf. Such an include is not an access rule. */
const isOurs = ({ name, values }: Directive): boolean => name === "include" && values[0].startsWith("/etc/doks-nginx/");
export const textOf = ({ name, values }: Directive): string => [name, ...values].join(" ");
export const isAuth = ({ name }: Directive): boolean => name === "auth_basic" || name === "auth_request";

export function refuses(directive: Directive): boolean {
  const { name, values } = directive;
  if (isAuth(directive)) return values[0] !== "off";
  return name === "deny" || name === "internal" || (name === "return" && REFUSAL.test(values[0]));
}

export const opens = (directive: Directive): boolean =>
  ["allow all", "satisfy any"].includes(textOf(directive)) || (isAuth(directive) && directive.values[0] === "off");

/** A location for dot files does not count as an access rule, because the server hides dot files anyway. */
export const isForDotFiles = (directive: Directive): boolean =>
  directive.name === "location" && /^(\^?\/|\((\?:)?\^\|\/\))\\?\.(?!well-known|[*+])/.test(matchOf(directive).path);

export function accessRulesIn(text: string): AccessRule[] {
  function rulesIn(block: readonly Directive[]): AccessRule[] {
    let above = "";
    return block.flatMap((directive) => {
      // nginx applies the first `allow` or `deny` that matches, so a rule's text includes the ones above it.
      if (directive.name === "allow" || directive.name === "deny") above += `${textOf(directive)}; `;
      const text = above.endsWith(`${textOf(directive)}; `) ? above.trimEnd() : textOf(directive);
      if (directive.name === "types" || isOurs(directive) || isForDotFiles(directive)) return [];
      if (directive.block) {
        return rulesIn(directive.block).map((rule) => ({ ...rule, text: `${text} { ${rule.text} }` }));
      }
      return HIDES_NOTHING.test(directive.name) ? [] : { text, refuses: refuses(directive), opens: opens(directive) };
    });
  }
  const block = tryParseNginx(text);
  return block ? rulesIn(block) : [{ text, refuses: true, opens: false }];
}

/** Returns the access rules that an edit of web.nginx removes, and whether the edit may expose a hidden file. */
export function compareAccessRules(before: string, after: string): { removed: AccessRule[]; mayOpen: boolean } {
  const [old, current] = [before, after].map(accessRulesIn);
  const removed = differenceBy(old, current, "text");
  return { removed, mayOpen: removed.length > 0 || differenceBy(current, old, "text").some((rule) => rule.opens) };
}

/** Returns a test of whether a location matches a path. A regex that JavaScript cannot read matches nothing. */
export function matcherOf(location: Directive): (uri: string) => boolean {
  const { modifier, path } = matchOf(location);
  if (!modifier.startsWith("~")) return (uri) => (modifier === "=" ? uri === path : uri.startsWith(path));
  const pattern = attempt(() => new RegExp(path, modifier === "~*" ? "i" : ""));
  return (uri) => pattern instanceof RegExp && pattern.test(uri);
}

/** Returns a .gz or .br file that no access rule covers, although a rule covers its uncompressed original. */
export function exposedCompressedCopy(text: string, paths: ReadonlySet<string>): string | undefined {
  const copies = [...paths].filter((path) => /\.(gz|br)$/.test(path) && paths.has(path.slice(0, -3)));
  const tests = allIn(tryParseNginx(text))
    .filter((one) => one.name === "location" && one.block?.some(refuses))
    .map(matcherOf);
  const isRestricted = (path: string): boolean => tests.some((matches) => matches(`/${path}`));
  return copies.find((copy) => isRestricted(copy.slice(0, -3)) && !isRestricted(copy));
}

export const HOW_TO_PROVIDE_PASSWORDS =
  "Remove auth_basic_user_file, and put the file's lines in the secret key doks-nginx:htpasswd.";

export const isPasswordPrompt = ({ name, values }: Directive): boolean => name === "auth_basic" && values[0] !== "off";

/** Tells whether a directive names a password file besides the key htpasswd's, or includes a file that could. */
export function mayNameOtherPasswordFile({ name, values: [file = ""] }: Directive): boolean {
  if (name === "include") return !/^\/etc\/(doks-nginx\/|nginx\/(mime\.types|\w+_params)$)/.test(file);
  return name === "auth_basic_user_file" && file !== PASSWORD_FILE;
}

/** Tells whether web.nginx may turn on basic auth. If it cannot be parsed, any mention of auth_basic counts. */
export function mayAskForPassword(text: string): boolean {
  const block = tryParseNginx(text);
  if (!block) return text.includes("auth_basic");
  return allIn(block).some((one) => isPasswordPrompt(one) || mayNameOtherPasswordFile(one));
}

/** Lists the password files that web.nginx expects on the volume, by their paths from the site's root. */
export const passwordFilesIn = (text: string): string[] =>
  allIn(tryParseNginx(text))
    .filter(({ name, values: [file = ""] }) => name === "auth_basic_user_file" && file.startsWith(`${SITE_ROOT}/`))
    .map(({ values }) => values[0].slice(SITE_ROOT.length + 1));

/** Returns the access rules of the top level and of `location /`, or nothing if none of them refuses a request. */
export function rulesOnWholeSite(text: string): string[] {
  const top = tryParseNginx(text) ?? [];
  const wholeSite = [...top, ...(top.find(isRootLocation)?.block ?? [])];
  const own = wholeSite.filter((one) => refuses(one) || one.name === "allow");
  return own.some(refuses) ? own.map(textOf) : [];
}

/** Returns the addresses and ranges that `allow` and `deny` name. */
export function addressesIn(text: string): string[] {
  const rules = allIn(tryParseNginx(text)).filter(({ name }) => name === "allow" || name === "deny");
  return rules.map(({ values }) => values.join()).filter((value) => !/^(all|unix:)$/.test(value));
}

/** If `allow` and `deny` name only IPv4 addresses, a listed visitor who uses IPv6 is wrongly refused or admitted. */
export function namesOnlyIpv4(text: string): boolean {
  const addresses = addressesIn(text);
  return addresses.length > 0 && !addresses.some((address) => address.includes(":"));
}
