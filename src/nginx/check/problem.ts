import type { Directive } from "../parse";

/** Something in web.nginx that would stop nginx, or break the whole site. */
export interface Problem {
  readonly directive: Directive;
  /** What is wrong, and what to write instead. */
  readonly text: string;
  /** Whether an image of the user's own could make it work, with its modules or its files. */
  readonly dependsOnImage?: boolean;
  /** Whether the rest of the site works even so. */
  readonly isWarningOnly?: boolean;
}
