// Parses and writes nginx's syntax. The parsers on npm give no positions, which the messages and custom-conf.ts need.

export interface Directive {
  readonly name: string;
  /** The directive's arguments, without their quotes. */
  readonly values: readonly string[];
  readonly line: number;
  /** The offsets of the directive's first character and of its last, which is a semicolon or a closing brace. */
  readonly start: number;
  readonly end: number;
  readonly block?: readonly Directive[];
}

export class NginxSyntaxError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

interface Token {
  readonly text: string;
  readonly line: number;
  readonly start: number;
}

const LIMIT = { depth: 50, tokenBytes: 4094 };
const SPACE_OR_COMMENT = String.raw`[ \t\r\n]+|#[^\n]*`;
const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
/** In nginx, a closing brace does not end a word, and the opening brace of ${name} does not either. */
const WORD = String.raw`(?:\\.|\$\{|[^ \t\r\n;{])+`;
const TOKEN = new RegExp(`(?<skipped>${SPACE_OR_COMMENT})|[;{}]|(?<quoted>${QUOTED})|${WORD}`, "gsy");

function* tokensIn(text: string): Generator<Token, undefined> {
  let line = 1;
  for (const { 0: token, index: start, groups } of text.matchAll(TOKEN)) {
    if (!groups?.quoted && /^["']/.test(token)) throw new NginxSyntaxError(line, "a quote is never closed. Close it.");
    if (groups?.quoted && /[^ \t\r\n;{)]/.test(text.charAt(start + token.length))) {
      throw new NginxSyntaxError(line, "text follows a closing quote. Put a space or a semicolon there.");
    }
    if (!groups?.skipped && Buffer.byteLength(token) > LIMIT.tokenBytes) {
      throw new NginxSyntaxError(line, "nginx takes no value of more than 4 kB. Split it, with `set` and a variable.");
    }
    if (!groups?.skipped) yield { text: token, line, start };
    line += token.split("\n").length - 1;
  }
}

export function parseNginx(text: string): Directive[] {
  const tokens = tokensIn(text);

  /** Reads directives up to the brace that closes `opener`, or to the end of the text if there is no opener. */
  function readBlock(opener: Token | undefined, depth: number): { block: Directive[]; end: number } {
    const block: Directive[] = [];
    let words: Token[] = [];
    for (;;) {
      const token = tokens.next().value;
      if (!token || token.text === "}") {
        if (words.length > 0) throw new NginxSyntaxError(words[0].line, "a semicolon is missing. Add one.");
        if (token && !opener) throw new NginxSyntaxError(token.line, "this } closes nothing. Remove it.");
        if (!token && opener) throw new NginxSyntaxError(opener.line, "this { is never closed. Add a }.");
        return { block, end: token?.start ?? text.length };
      }
      if (token.text !== ";" && token.text !== "{") {
        words.push(token);
        continue;
      }
      if (words.length === 0) throw new NginxSyntaxError(token.line, `nothing stands before ${token.text}. Remove it.`);
      if (depth > LIMIT.depth) {
        throw new NginxSyntaxError(token.line, `blocks go over ${LIMIT.depth} deep. Flatten them.`);
      }
      const [name, ...values] = words.map(unquoted);
      const rest = token.text === "{" ? readBlock(token, depth + 1) : { end: token.start };
      block.push({ name, values, line: words[0].line, start: words[0].start, ...rest });
      words = [];
    }
  }

  return readBlock(undefined, 0).block;
}

/** Parses nginx syntax, or returns undefined on an error. With a custom image, such text is deployed with a warning. */
export function tryParseNginx(text: string): Directive[] | undefined {
  try {
    return parseNginx(text);
  } catch (failure) {
    if (failure instanceof NginxSyntaxError) return undefined;
    throw failure;
  }
}

const unquoted = ({ text }: Token): string => (/^["']/.test(text) ? text.slice(1, -1) : text);

/** Returns the directives of a block and of all the blocks nested in it. */
export function allIn(block: readonly Directive[] = []): Directive[] {
  return block.flatMap((directive) => [directive, ...allIn(directive.block)]);
}

export const hasDirective = (block: readonly Directive[] | undefined, ...names: string[]): boolean =>
  block?.some(({ name }) => names.includes(name)) ?? false;

export interface Match {
  readonly modifier: string;
  readonly path: string;
}

/** Returns a location's modifier and path. nginx allows them to be written together, as in `=/robots.txt`. */
export function matchOf({ values }: Directive): Match {
  const [, modifier = "", path] = /^(=|\^~|~\*|~|@)?(.*)$/s.exec(values.join("")) ?? [];
  return { modifier, path };
}

export const isRegexLocation = (directive: Directive): boolean =>
  directive.name === "location" && matchOf(directive).modifier.startsWith("~");

/** Tells whether the directive is `location /`, which gets every request that no other location matches. */
export function isRootLocation(directive: Directive): boolean {
  const { modifier, path } = matchOf(directive);
  return directive.name === "location" && path === "/" && (modifier === "" || modifier === "^~");
}

/** The longest key, in bytes, that fits the map_hash_bucket_size in nginx.conf. */
export const LONGEST_MAP_KEY = 200;

/** Quotes a value for nginx. A dollar sign inside the quotes still starts a variable wherever nginx allows one. */
export const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** Converts a JavaScript regex to a map key. `$` becomes `\z`, since PCRE's `$` also matches before a final newline. */
export const regexKey = (regex: string): string =>
  `~${regex.replaceAll("[^]", "[\\s\\S]").replace(/(?<=(?<!\\)(?:\\\\)*)\$/g, "\\z")}`;

export type MapRow = readonly [key: string, value: string];

export function map(source: string, variable: string, rows: readonly MapRow[], otherwise = ""): string {
  const lines = [["default", otherwise] as const, ...rows].map(([key, value]) => `${quoted(key)} ${quoted(value)};`);
  return `map ${source} ${variable} {\n${lines.join("\n")}\n}\n`;
}

/** A header name with more - or _ than this has too many spellings, so only the all-underscore one is dropped. */
const MOST_SEPARATORS = 5;

function spellingsOf(header: string): string[] {
  const [first, ...words] = header.split(/[-_]/);
  if (words.length > MOST_SEPARATORS) return [[first, ...words].join("_")];
  return words.reduce((starts, word) => starts.flatMap((start) => [`${start}-${word}`, `${start}_${word}`]), [first]);
}

/**
 * Returns directives that drop a visitor's X_Real_IP wherever `block` sets X-Real-IP. Many servers, and nginx's own
 * variables, do not tell the two apart. nginx itself always sets Content-Length and Transfer-Encoding.
 */
export function droppingOtherSpellings(block: readonly Directive[]): string {
  const set = block.filter(({ name }) => name === "proxy_set_header").map(({ values: [header = ""] }) => header);
  const names = [...set, "Content-Length", "Transfer-Encoding"].map((header) => header.toLowerCase());
  const others = new Set(names.flatMap(spellingsOf).filter((spelling) => !names.includes(spelling)));
  return [...others].map((spelling) => `proxy_set_header ${quoted(spelling)} "";`).join("\n");
}
