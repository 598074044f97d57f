// The parts of web.nginx that decide who gets a file.
import { NginxSyntaxError, parseNginx, type Directive } from "./parse";

export interface AccessRule {
  /** The directive and the blocks round it, in one spelling. */
  readonly text: string;
  /** Whether it plainly refuses someone. Others may hide a file in some other way, as a redirect does. */
  readonly refuses: boolean;
}

const HIDES_NOTHING = /^(location|expires|add_header|etag|charset|default_type|gzip.*|(access|error)_log)$/;
const REFUSAL = /^(40[1345]|410|444|451)$/;

const isOurs = ({ name, values }: Directive): boolean => name === "include" && values[0].startsWith("/etc/doks-nginx/");
export const spell = ({ name, values }: Directive): string => [name, ...values].join(" ");
export const isAuth = ({ name }: Directive): boolean => name === "auth_basic" || name === "auth_request";

export function refuses(directive: Directive): boolean {
  const { name, values } = directive;
  if (isAuth(directive)) return values[0] !== "off";
  return name === "deny" || name === "internal" || (name === "return" && REFUSAL.test(values[0]));
}

export function accessRulesIn(text: string): AccessRule[] {
  function rulesIn(block: readonly Directive[], around: string): AccessRule[] {
    return block.flatMap((directive) => {
      const text = `${around}${spell(directive)}`;
      if (directive.name === "types" || isOurs(directive)) return [];
      if (directive.block) return rulesIn(directive.block, `${text} { `);
      return HIDES_NOTHING.test(directive.name) ? [] : { text, refuses: refuses(directive) };
    });
  }
  try {
    return rulesIn(parseNginx(text), "");
  } catch (failure) {
    if (failure instanceof NginxSyntaxError) return [{ text, refuses: true }];
    throw failure;
  }
}
