// Generates nginx's table of media types from mime-db.
import { groupBy, once, pickBy } from "lodash";
import { types } from "mime-types";

/** mime-db lacks these extensions, or gives them a type other than the one that the site should send. */
const MORE = {
  flac: "audio/flac",
  xsl: "application/xslt+xml",
  onnx: "application/octet-stream",
  safetensors: "application/octet-stream",
  gguf: "application/octet-stream",
  br: "application/octet-stream",
  tgz: "application/gzip",
  xml: "text/xml",
};
/** These media types are left out of nginx's table. Vendor types are half of mime-db, and the web uses few of them. */
const RARE =
  /^(chemical|x-conference)\/|\/(prs\.|vnd\.(?!openxml|oasis|ms-(excel|power|font)|android|apple|microsoft|google-earth|rar|debian|wap|mapbox|sqlite))/;
/** A missing path with one of these extensions still gets web.fallback, since it may be a route like /users/a.com. */
const MAY_END_A_ROUTE =
  /^(?!js$|md$|gz$|xz$|7z$|br$)(..?|com|org|net|app|dev|pub|run|one|box|cat|man|list|text|in[kf]o?|[a-z]*\d{4})$/;

const table = once((): Record<string, string> => ({ ...pickBy(types, (type) => !RARE.test(type)), ...MORE }));

export const typesConf = once((): string => {
  const byType = groupBy(Object.keys(table()).sort(), (extension) => table()[extension]);
  const rows = Object.entries(byType).map(([type, extensions]) => `${type} ${extensions.join(" ")};\n`);
  return `types {\n${rows.join("")}}\n`;
});

/** Returns the rows of the nginx map that tells a request for a missing file from a single-page app's route. */
export const fileExtensionsConf = once((): string => {
  const extensions = Object.keys(table()).filter((extension) => !MAY_END_A_ROUTE.test(extension));
  const rows = extensions.sort().map((extension) => `.${extension} 1;`);
  return `${rows.join(" ")}\n`;
});
