import { readShippedFiles } from "../common/shipped-file";

const SCRIPTS = ["common", "start", "copy", "publish", "follow", "stage", "stage-image", "link", "rules", "convert"];

/** The pod's end of a release, by file name. */
export const podScripts = (): Record<string, string> =>
  readShippedFiles(`${__dirname}/scripts`, [...SCRIPTS.map((name) => `${name}.sh`), "starter.html"]);
