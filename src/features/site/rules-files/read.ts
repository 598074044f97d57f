// Reads _redirects and _headers with Netlify's parsers, which give no line numbers and silently misread some lines.
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { z } from "zod";

export interface Line {
  readonly file: "_redirects" | "_headers";
  readonly number: number;
  readonly text: string;
}

/** A line that is not applied. `why` gives the reason and says what to write instead. */
export interface Skipped {
  readonly line: Line;
  readonly why: string;
}

const texts = z.record(z.string(), z.unknown());
const parsedRedirect = z.object({
  from: z.string(),
  to: z.string(),
  status: z.number().default(301),
  force: z.boolean(),
  query: texts,
  conditions: texts,
  signed: z.unknown().optional(),
});
export type ParsedRedirect = z.infer<typeof parsedRedirect> & { readonly line: Line };

export interface ParsedHeader {
  readonly line: Line;
  /** The line of _headers with the path pattern that this header is listed under. */
  readonly block: Line;
  readonly name: string;
  readonly value: string;
}

export const placeOf = ({ file, number }: Line): string => `line ${number} of ${file}`;

/** Returns the file's name in the letter case that it has in the folder, or undefined if it is not there. */
export const findRulesFile = (folder: string, file: Line["file"]): string | undefined =>
  fs.readdirSync(folder).find((entry) => entry.toLowerCase() === file);

/** Returns the lines of a rules file, without comments and empty lines. */
export function linesOf(folder: string, file: Line["file"]): Line[] {
  const name = findRulesFile(folder, file);
  const bytes = name ? fs.readFileSync(path.join(folder, name)) : Buffer.alloc(0);
  // Windows PowerShell writes UTF-16 files, whose byte order mark starts with 0xff.
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8")
    .decode(bytes)
    .split(/\r\n?|\n/)
    .map((text, index) => ({ file, number: index + 1, text: text.trim() }))
    .filter(({ text }) => text !== "" && !text.startsWith("#"));
}

/** Netlify's parsers accept only a file's path, so the lines are written to a temporary file. */
async function asFile<Result>(lines: string[], parse: (file: string) => Promise<Result>): Promise<Result> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "doks-nginx-"));
  fs.writeFileSync(path.join(folder, "rules"), lines.join("\n"));
  return parse(path.join(folder, "rules")).finally(() => fs.rmSync(folder, { recursive: true }));
}

async function parseRedirects(from: { redirectsFiles: string[]; netlifyConfigPath?: string }): Promise<unknown[]> {
  const { parseAllRedirects } = await (await import("../../../common/es-modules.cjs")).loadRedirectParser();
  return (await parseAllRedirects({ ...from, configRedirects: [], minimal: true })).redirects;
}

export async function readRedirects(lines: readonly Line[]): Promise<{ rules: ParsedRedirect[]; skipped: Skipped[] }> {
  if (lines.length === 0) return { rules: [], skipped: [] };
  // Netlify's parser reports no line numbers, so each rule gets its number as a fake query parameter, `line:=N`.
  const numbered = lines.map(({ text, number }) => {
    const [from, ...rest] = text.split(/\s+/);
    const isForward = /^\d/.test(rest[0]) && from.endsWith("/*");
    return [from, `line:=${number}`, ...(isForward ? [from.replace(/\*$/, ":splat")] : []), ...rest].join(" ");
  });
  const redirects = await asFile(numbered, (file) => parseRedirects({ redirectsFiles: [file] }));
  const parsed = z.array(parsedRedirect).parse(redirects);
  const byNumber = new Map(
    parsed.map(({ query: { "line:": number, ...query }, ...rule }) => [Number(number), { ...rule, query }]),
  );
  const why = "it cannot be read. Write FROM TO [STATUS], with a TO that starts with / or https://.";
  return {
    rules: lines.flatMap((line) => [byNumber.get(line.number)].flatMap((rule) => (rule ? { ...rule, line } : []))),
    skipped: lines.filter(({ number }) => !byNumber.has(number)).map((line) => ({ line, why })),
  };
}

export async function readTomlRedirects(netlifyConfigPath: string): Promise<Omit<ParsedRedirect, "line">[]> {
  const redirects = await parseRedirects({ redirectsFiles: [], netlifyConfigPath });
  return redirects.flatMap((rule) => parsedRedirect.safeParse(rule).data ?? []);
}

export async function readHeaders(lines: readonly Line[]): Promise<{ headers: ParsedHeader[]; skipped: Skipped[] }> {
  if (lines.length === 0) return { headers: [], skipped: [] };
  const { parseAllHeaders } = await (await import("../../../common/es-modules.cjs")).loadHeadersParser();
  // Netlify's parser merges a block that starts with https:// into the previous one, so each header is parsed alone.
  const isPath = ({ text }: Line): boolean => /^(\/|\*|https?:\/\/)/i.test(text);
  const numbered = lines.filter((line) => !isPath(line)).flatMap(({ number, text }) => [`/${number}`, text]);
  const parsed = await asFile(numbered, (file) =>
    parseAllHeaders({ headersFiles: [file], configHeaders: [], minimal: true }),
  );
  const byNumber = new Map(parsed.headers.map((one) => [Number(one.for.slice(1)), Object.entries(one.values)[0]]));

  const [headers, skipped]: [ParsedHeader[], Skipped[]] = [[], []];
  let block: Line | undefined;
  for (const line of lines) {
    const [name, value] = byNumber.get(line.number) ?? [];
    if (isPath(line)) block = line;
    else if (line.text.startsWith("!")) {
      skipped.push({ line, why: "a rule cannot remove a header. Set the header only on the paths that need it." });
    } else if (!block) skipped.push({ line, why: "no path comes before it. Add one above it, such as /*." });
    else if (!name || !value) {
      skipped.push({ line, why: "it cannot be read. Write Name: value, or a path that starts with /." });
    } else headers.push({ line, block, name, value });
  }
  return { headers, skipped };
}
