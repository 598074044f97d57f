// `npm run preview -- STACK`: what `pulumi up` would do, with its risk and cost.
import { report } from "./report";

void report([]).then(({ verdict }) => (process.exitCode = verdict === "failed" ? 1 : 0));
