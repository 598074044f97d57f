// Puts the scripts, nginx.conf and the other files that the compiler passes over beside the compiled code.
import fs from "node:fs";

fs.cpSync("src", ".dist/src", { recursive: true, filter: (file) => !file.endsWith(".ts") });
