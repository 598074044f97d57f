// Writes nginx's language, so that a user's text stays text.

/** What fits map_hash_bucket_size in nginx.conf. */
export const LONGEST_MAP_KEY = 200;

/** A dollar still starts a variable in there, wherever nginx allows one. */
export const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/** From JavaScript's syntax. In nginx's, `$` would also match before a last line break. */
export const regexKey = (regex: string): string =>
  `~${regex.replaceAll("[^]", "[\\s\\S]").replace(/(?<=(?<!\\)(?:\\\\)*)\$/g, "\\z")}`;

export type Row = readonly [key: string, value: string];

export function map(source: string, variable: string, rows: readonly Row[], otherwise = ""): string {
  const lines = [["default", otherwise] as const, ...rows].map(([key, value]) => `${quoted(key)} ${quoted(value)};`);
  return `map ${source} ${variable} {\n${lines.join("\n")}\n}\n`;
}
