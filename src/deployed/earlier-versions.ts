// Reads what only the state of an earlier released version has, from the text that it rendered.
import { patternOf } from "../nginx/netlify/pattern";
import type { Rules } from "../nginx/netlify/types";

/** Version e7b7da8 kept _redirects and _headers among the settings, and listed them in RULES_LIST. */
export function rulesInList(list: string): Rules {
  return {
    redirects: [...list.matchAll(/^_redirects (.*)\t(\S+) (\d+)(!?)$/gm)].map(([, from, to, status, force]) => {
      return { from: patternOf(from, false), to, status: Number(status), force: force === "!" };
    }),
    headers: [...list.matchAll(/^_headers (.*) (\S+)\t(.*)$/gm)].map(([, from, name, value]) => {
      return { from: patternOf(from, true), name, value };
    }),
  };
}
