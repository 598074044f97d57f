import { readShippedFiles } from "../common/shipped-file";
import { customConf } from "./custom-conf";

const SHIPPED = ["nginx", "headers", "hidden", "clean-urls", "ask-peers", "fallback", "peers", "types", "well-known"];

/** nginx's settings by their file names: ours, and web.nginx as custom.conf. */
export function nginxFiles(text: string): Record<string, string> {
  const names = SHIPPED.map((name) => `${name}.conf`);
  return { "custom.conf": customConf(text), ...readShippedFiles(`${__dirname}/conf`, names) };
}
