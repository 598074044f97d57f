// How a user says that a release which looks like a mistake is meant. It is for one run, so it is no key of the stack file.
import { union } from "lodash";
import type { Code } from "../common/codes";

const VARIABLE = "DOKS_NGINX_ALLOW";

const allowedCodes = (): string[] => process.env[VARIABLE]?.toLowerCase().match(/[a-z-]+/g) ?? [];

export const isAllowed = (code: Code): boolean => allowedCodes().includes(code);

/** The command keeps what this run allows already, so that it does not bring an earlier refusal back. */
export const howToAllow = (codes: Code | readonly Code[], command = "pulumi up"): string =>
  `If it is meant, run \`${VARIABLE}=${union(allowedCodes(), [codes].flat()).join()} ${command}\`.`;
