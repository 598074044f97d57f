import type { Pattern } from "./pattern";

/** A line of _redirects. The status 200 makes it a rewrite, and 404 gives its target as the page for "not found". */
export interface Redirect {
  readonly from: Pattern;
  /** The target is URL-encoded, and still has its placeholders. */
  readonly to: string;
  readonly status: number;
  /** A forced rule applies even where a file exists. */
  readonly force: boolean;
  /** The rule does not match this path, which it would redirect to itself. */
  readonly except?: string;
  /** The rule does not match in this folder, where it would add the folder's name to a missing page's path for ever. */
  readonly exceptUnder?: string;
}

/** One header of a block in _headers. */
export interface HeaderRule {
  readonly from: Pattern;
  readonly name: string;
  readonly value: string;
}

/** Both lists are in the order of their files. */
export interface Rules {
  readonly redirects: readonly Redirect[];
  readonly headers: readonly HeaderRule[];
}

export const NO_RULES = { redirects: [], headers: [] } as const satisfies Rules;
export const hasRules = ({ redirects, headers }: Rules): boolean => redirects.length + headers.length > 0;
export const isRedirect = ({ status }: Redirect): boolean => status !== 200 && status !== 404;
export const hidesFiles = ({ status, force }: Redirect): boolean => force && status === 404;
