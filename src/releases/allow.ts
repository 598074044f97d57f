// How a user says that a release which looks like a mistake is meant. It is for one run, so it is no key of the stack file.
import type { Code } from "../common/codes";

const VARIABLE = "DOKS_NGINX_ALLOW";

export const isAllowed = (code: Code): boolean =>
  (process.env[VARIABLE] ?? "")
    .toLowerCase()
    .split(/[\s,]+/)
    .includes(code);

export const howToAllow = (code: Code, command = "pulumi up"): string =>
  `If it is meant, run \`${VARIABLE}=${code} ${command}\`.`;
