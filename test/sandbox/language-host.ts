// A stand-in for Pulumi's Node.js language host. The program itself is run by the SDK's own runner.
import { createRequire } from "node:module";
import path from "node:path";
import type { ServerWritableStream } from "@grpc/grpc-js";
import { LanguageRuntimeService } from "@pulumi/pulumi/proto/language_grpc_pb";
import * as messages from "@pulumi/pulumi/proto/language_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import execa from "execa";
import { z } from "zod";
import { servePlugin, unary } from "./plugin";

const EXIT_ALREADY_REPORTED = 32;
const runtimeOptions = z.object({ typescript: z.boolean().default(true), tsconfig: z.string().optional() }).strict();

async function run(request: messages.RunRequest): Promise<messages.RunResponse> {
  const info = request.getInfo()!;
  const options = runtimeOptions.parse(info.getOptions()?.toJavaScript() ?? {});
  const runner = createRequire(path.join(info.getProgramDirectory(), "index.js")).resolve("@pulumi/pulumi/cmd/run");
  const flags = Object.entries({
    engine: process.argv.at(-1),
    monitor: request.getMonitorAddress(),
    organization: request.getOrganization(),
    project: request.getProject(),
    stack: request.getStack(),
    parallel: request.getParallel(),
    "root-directory": info.getRootDirectory(),
    pwd: info.getProgramDirectory(),
    ...(request.getDryrun() && { "dry-run": true }),
  }).map(([name, value]) => `--${name}=${value}`);
  const env = {
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    PULUMI_NODEJS_TYPESCRIPT: String(options.typescript),
    PULUMI_NODEJS_TSCONFIG_PATH: options.tsconfig,
  };
  const { exitCode } = await execa("node", [runner, ...flags, info.getEntryPoint()], {
    env,
    stdio: "inherit",
    reject: false,
  });
  const response = new messages.RunResponse();
  if (exitCode === EXIT_ALREADY_REPORTED) return response.setBail(true);
  return exitCode === 0 ? response : response.setError(`Program exited with non-zero exit code: ${exitCode}`);
}

function installDependencies(call: ServerWritableStream<messages.InstallDependenciesRequest, unknown>): void {
  execa("npm", ["install"], { cwd: call.request.getInfo()?.getProgramDirectory() }).then(
    () => call.end(),
    (error: Error) => call.emit("error", error),
  );
}

servePlugin(LanguageRuntimeService, {
  run: unary(run),
  installDependencies,
  getPluginInfo: unary(() => new PluginInfo()),
  getRequiredPackages: unary(() => new messages.GetRequiredPackagesResponse()),
  runtimeOptionsPrompts: unary(() => new messages.RuntimeOptionsResponse()),
});
