import type { Pattern } from "./pattern";
import type { Line } from "./read";

/** A line of _redirects. The status 200 makes it a rewrite, and 404 a page for what is not found. */
export interface Redirect {
  readonly line: Line;
  readonly from: Pattern;
  /** Encoded, and with its placeholders. */
  readonly to: string;
  readonly status: number;
  /** Whether it applies even where a file is. */
  readonly force: boolean;
  /** The one path that it would lead to itself, and so does not match. */
  readonly except?: string;
}

/** One header of a block in _headers. */
export interface HeaderRule {
  readonly line: Line;
  readonly from: Pattern;
  readonly name: string;
  readonly value: string;
}

export interface Rules {
  readonly redirects: readonly Redirect[];
  readonly headers: readonly HeaderRule[];
}
