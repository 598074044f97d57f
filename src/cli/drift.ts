// `npm run drift -- STACK`: fails when the cloud differs from the code. A preview's refresh is never saved.
import { hasCode } from "../runtime/findings";
import { report } from "./report";

void report(["--refresh"]).then(({ verdict, warnings }) => {
  const isClean = ["no changes", "skipped"].includes(verdict) && !warnings.some((text) => hasCode(text, "drift"));
  process.exitCode = isClean ? 0 : 1;
});
