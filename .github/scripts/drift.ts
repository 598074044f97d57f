// `npm run drift -- STACK`: fails when the cloud differs from the code. A preview's refresh is never saved.
import { report } from "./report";

void report(["--refresh"]).then(
  (verdict) => (process.exitCode = verdict === "no changes" || verdict === "skipped" ? 0 : 1),
);
