// Generates the nginx configuration that depends on the content folder: page encodings, and dot files to serve.
import { countBy, escapeRegExp, maxBy } from "lodash";
import { SITE_ROOT } from "../../../core/names";
import { DOT_ASSET_EXTENSIONS } from "../names";
import { map, regexKey } from "./syntax";

export interface FolderSettings {
  /** The character encoding of each page, by the page's path. */
  readonly charsets: Readonly<Record<string, string>>;
  readonly hasDotAssets: boolean;
}

const NONE: FolderSettings = { charsets: {}, hasDotAssets: false };
const DOT_FILE = String.raw`/\.(?!well-known(/|$))`;
const ASSET = String.raw`\.(?i:${DOT_ASSET_EXTENSIONS})$`;

/** Content-Type's charset overrides a page's <meta charset>, so pages in a less common encoding are listed by path. */
function charsetConf(charsets: FolderSettings["charsets"]): string {
  const [usual = "utf-8"] = maxBy(Object.entries(countBy(Object.values(charsets))), 1) ?? [];
  const others = Object.entries(charsets).filter(([, charset]) => charset !== usual);
  if (usual === "utf-8" && others.length === 0) return "charset utf-8;\n";
  const rows = others.map(([path, charset]) => [regexKey(`^/${escapeRegExp(path)}$`), charset] as const);
  return `${map("$uri", "$doks_charset", [...rows, [String.raw`~*\.html?$`, usual]], "utf-8")}charset $doks_charset;\n`;
}

/** Answers 404 for a dot-named asset unless a release has published it. This check runs before web.nginx's rules. */
const PUBLISHED_DOT_ASSETS = `set $doks_dot_asset "";
if ($uri ~ "${DOT_FILE}.*${ASSET}") { set $doks_dot_asset $uri; }
if (-f ${SITE_ROOT}/.doks-nginx/current$doks_dot_asset) { set $doks_dot_asset ""; }
if ($doks_dot_asset) { return 404; }
`;

export function folderConf({ charsets, hasDotAssets }: FolderSettings = NONE): Record<string, string> {
  const hidden = `${DOT_FILE}${hasDotAssets ? `(?!.*${ASSET})` : ""}|^/lost\\+found(/|$)`;
  return {
    "charset.conf": charsetConf(charsets),
    "hidden.conf": `location ~ "${hidden}" {\n  return 404;\n}\n`,
    "dot-assets.conf": hasDotAssets ? PUBLISHED_DOT_ASSETS : "",
  };
}
