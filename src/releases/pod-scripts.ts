import { readShippedFiles } from "../common/shipped-file";

const SHIPPED = ["start.sh", "copy.sh", "publish.sh", "stage-image.sh", "stage-archive.sh", "link.sh", "starter.html"];

/** The pod's end of a release, by file name. */
export const podScripts = (): Record<string, string> => readShippedFiles(`${__dirname}/scripts`, SHIPPED);
