// The `cloud` command.
import { askCloud } from "./ask";

askCloud(process.argv.slice(2)).then(
  (answer) => {
    if (answer) console.log(answer);
  },
  (error: Error) => {
    console.error(error.message);
    process.exitCode = 2;
  },
);
