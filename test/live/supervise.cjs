// This process runs one command, and ends it when its own standard input closes. That happens when the live test
// stops the command, and also when the test is killed. Otherwise `pulumi up` would go on creating things unwatched.
const { spawn } = require("node:child_process");

const [program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
// If Pulumi wrote to the pipe of a killed test, SIGPIPE would end it before it has ended its plugins.
for (const name of ["stdout", "stderr"]) {
  process[name].on("error", () => undefined);
  child[name].on("data", (chunk) => process[name].write(chunk));
}
// The live test starts this process as the leader of a new process group.
const signalGroup = (signal) => process.kill(-process.pid, signal);
let isStopping = false;

child.on("error", () => {
  console.error(`The program ${program} did not start. It must be on PATH.`);
  process.exit(127);
});
child.on("exit", (code) => {
  const exit = () => (isStopping ? signalGroup("SIGKILL") : process.exit(code ?? 1));
  const flushAndExit = () => process.stdout.write("", () => process.stderr.write("", exit));
  child.on("close", flushAndExit);
  // A plugin that outlives the command can hold its output open.
  setTimeout(flushAndExit, 2000);
});

process.on("SIGINT", () => undefined);
process.stdin.resume().on("close", () => {
  isStopping = true;
  // After one interrupt, Pulumi waits for what it is creating. After a second one, it ends its plugins and exits.
  signalGroup("SIGINT");
  setTimeout(signalGroup, 500, "SIGINT");
  setTimeout(signalGroup, 10_000, "SIGKILL");
});
