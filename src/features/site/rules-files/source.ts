// Defines the parsed _redirects and _headers, and the JSON that a release stores so that an upgrade can recompile them.
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { patternOf } from "./pattern";

const redirect = z.object({
  from: z.string().transform((path) => patternOf(path, false)),
  /** The target is URL-encoded, and still has its placeholders. */
  to: z.string(),
  /** The status 200 makes the rule a rewrite, and 404 serves the target as the error page. */
  status: z.number(),
  /** A forced rule applies even where a file exists. */
  force: z.boolean(),
  /** The rule skips this one path, its own target, which it would otherwise redirect in a loop. */
  except: z.string().optional(),
  /** The rule skips paths under this folder. Otherwise `/* /en/:splat` would send a missing /en/x on to /en/en/x. */
  exceptUnder: z.string().optional(),
});
const headerRule = z.object({
  from: z.string().transform((path) => patternOf(path, true)),
  name: z.string(),
  value: z.string(),
});
const source = z.object({ redirects: z.array(redirect), headers: z.array(headerRule) });

export type Redirect = Readonly<z.infer<typeof redirect>>;
export type HeaderRule = Readonly<z.infer<typeof headerRule>>;

/** The rules of _redirects and _headers, each in the order of its file. */
export interface Rules {
  readonly redirects: readonly Redirect[];
  readonly headers: readonly HeaderRule[];
}

export const NO_RULES = { redirects: [], headers: [] } as const satisfies Rules;
export const hasRules = ({ redirects, headers }: Rules): boolean => redirects.length + headers.length > 0;
export const isRedirect = ({ status }: Redirect): boolean => status !== 200 && status !== 404;
export const hidesFiles = ({ status, force }: Redirect): boolean => force && status === 404;

/** A forced 200 or 4xx rule keeps visitors from the files at its path, so ignoring the rule would expose them. */
export const shadowsFiles = ({ status, force }: Pick<Redirect, "status" | "force">): boolean =>
  force && (status === 200 || (status >= 400 && status < 500));

/** Rules JSON above this length is gzipped to fit a ConfigMap's 1 MiB. Shorter JSON stays plain for a readable diff. */
const LONGEST_PLAIN = 100_000;

/** Serializes the rules as one line of JSON, which does not depend on the files' comments, spacing or line endings. */
export const sourceOf = ({ redirects, headers }: Rules): string =>
  JSON.stringify({
    redirects: redirects.map(({ from, to, status, force, except, exceptUnder }) => {
      return { from: from.path, to, status, force, except, exceptUnder };
    }),
    headers: headers.map(({ from, name, value }) => ({ from: from.path, name, value })),
  });

export const packed = (text: string): string =>
  text.length > LONGEST_PLAIN ? gzipSync(text).toString("base64") : text;

/** Parses the result of `sourceOf` or of `packed`. A release with no rules stores no source. */
export function rulesIn(text?: string): Rules {
  if (!text) return NO_RULES;
  return source.parse(JSON.parse(text.startsWith("{") ? text : gunzipSync(Buffer.from(text, "base64")).toString()));
}

/** Returns a line for each rule: its path, a tab, and its effect. The report and a rollback's plan compare them. */
export const listRules = ({ redirects, headers }: Rules): string[] => [
  ...redirects.map(({ from, to, status, force }) => `_redirects ${from.path}\t${to} ${status}${force ? "!" : ""}`),
  ...headers.map(({ from, name, value }) => `_headers ${from.path} ${name}\t${value.replaceAll("\t", " ")}`),
];
