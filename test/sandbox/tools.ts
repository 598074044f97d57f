// Finds or fetches the programs that the sandbox runs, and keeps them in a cache outside the checkout.
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import execa from "execa";
import { once } from "lodash";
import semver from "semver";
import { devDependencies } from "../../package.json";
import { onPath, requirePrograms } from "./prerequisites";

export interface Tools {
  /** Folders for the sandbox's PATH. */
  folders: string[];
  runtime: string;
  kubectl: string;
  /** The folder of the snapshot API's definitions. */
  snapshotCrds: string;
  /** The folders of the real providers. */
  providers: { kubernetes: string; digitalocean?: string };
  /** The stand-in for the language host, or undefined if the CLI has the real one. */
  languageHost?: string;
  summary: string;
}

const CACHE = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "doks-nginx");
const KUBERNETES = "1.34.3";
const GO = "1.26";
const SNAPSHOT_API = "v8.4.0";
const BUILT_PROVIDER = "kubernetes-provider-built-4.25.0";
const LANGUAGE_HOST = "pulumi-language-nodejs";
const FALLBACK_CLI = "3.125.0";

type Run = (program: string, args: string[], env?: NodeJS.ProcessEnv) => Promise<unknown>;

export async function collectTools(interrupted: AbortSignal): Promise<Tools> {
  const failed = new AbortController();
  const stop = AbortSignal.any([interrupted, failed.signal]);
  const conda = (name: string, packages: string[]) =>
    cached(name, `installing ${packages.join(", ")}`, stop, (run, folder) => {
      requirePrograms("micromamba");
      return run("micromamba", ["create", "-yq", "-p", `${folder}/env`, "-c", "conda-forge", ...packages]);
    }).then((folder) => path.join(folder, "env/bin"));

  const findGo = once(async () => (await recentGo()) ?? path.join(await conda(`go-${GO}`, [`go-nocgo=${GO}`]), "go"));

  const pulumiTools = async () => {
    const cli =
      onPath("pulumi") ?? path.join(await conda(`cli-${FALLBACK_CLI}`, [`pulumi-core=${FALLBACK_CLI}`]), "pulumi");
    const realCli = fs.realpathSync(cli);
    const hasLanguageHost = [path.join(path.dirname(realCli), LANGUAGE_HOST), LANGUAGE_HOST].some(onPath);
    const [digitalocean, kubernetes, languageHost] = await Promise.all([
      findProvider("digitalocean", cli, stop),
      findProvider("kubernetes", cli, stop).then((found) => found ?? buildKubernetesProvider(stop)),
      hasLanguageHost ? undefined : findGo().then((go) => buildLanguageHost(go, stop)),
    ]);
    return { cli: realCli, digitalocean, kubernetes, languageHost };
  };
  const [{ cli, digitalocean, kubernetes, languageHost }, cluster, runtime, snapshotCrds] = await Promise.all([
    pulumiTools(),
    conda(`kubernetes-${KUBERNETES}`, [
      `kubernetes-server=${KUBERNETES}`,
      `kubernetes-client=${KUBERNETES}`,
      "etcd",
      "coredns",
    ]),
    cached("runtime-4", "unpacking containerd, nftables and nginx", stop, (run) => {
      requirePrograms("apt-get");
      return run(path.join(__dirname, "shell/collect-runtime.sh"), []);
    }),
    findGo().then((go) => downloadSnapshotCrds(go, stop)),
  ]).catch((error: unknown) => {
    failed.abort();
    throw error;
  });

  const { stdout: cliVersion } = await execa(cli, ["version"], { env: { PULUMI_SKIP_UPDATE_CHECK: "true" } });
  const real = (isReal: unknown) => (isReal ? "real" : "stand-in");
  return {
    folders: [path.dirname(cli), cluster, `${runtime}/usr/bin`, `${runtime}/usr/sbin`],
    runtime,
    kubectl: path.join(cluster, "kubectl"),
    snapshotCrds,
    providers: { kubernetes, digitalocean },
    languageHost,
    summary: [
      `real      Kubernetes ${KUBERNETES} with its kubelets, kube-proxy, containerd and nginx`,
      `real      Pulumi CLI ${cliVersion} and Kubernetes provider`,
      `${real(!languageHost).padEnd(10)}Node.js language host`,
      `${real(digitalocean).padEnd(10)}DigitalOcean provider`,
      `fake      DigitalOcean API, block storage, snapshots and load balancers`,
    ]
      .map((line) => `sandbox: ${line}`)
      .join("\n"),
  };
}

/** Returns the Go on PATH, unless it is too old to compile the language host, as Debian 12's is. */
async function recentGo(): Promise<string | undefined> {
  const go = onPath("go");
  if (!go) return undefined;
  const { stdout } = await execa(go, ["version"]);
  return semver.satisfies(semver.coerce(stdout) ?? "", `>=${GO}`) ? go : undefined;
}

/** The folder of a provider that is on PATH or can be downloaded. A failed download is remembered, too. */
async function findProvider(name: "digitalocean" | "kubernetes", cli: string, stop: AbortSignal) {
  const installed = onPath(`pulumi-resource-${name}`);
  if (installed) return path.dirname(installed);
  const version = devDependencies[`@pulumi/${name}`];
  const home = await cached(`${name}-provider-${version}`, `downloading the ${name} provider`, stop, (run, folder) =>
    run("timeout", ["300", cli, "plugin", "install", "resource", name, version], { PULUMI_HOME: folder }).catch(() => {
      stop.throwIfAborted();
      console.error(`sandbox: the ${name} provider cannot be downloaded here; delete ${folder} to try again`);
    }),
  );
  const folder = path.join(home, "plugins", `resource-${name}-v${version}`);
  return fs.existsSync(path.join(folder, `pulumi-resource-${name}`)) ? folder : undefined;
}

function buildKubernetesProvider(stop: AbortSignal): Promise<string> {
  return cached(BUILT_PROVIDER, "compiling the Kubernetes provider", stop, async (run, folder) => {
    requirePrograms("go");
    fs.cpSync(path.join(__dirname, "kubernetes-provider"), folder, { recursive: true });
    await run("go", ["mod", "tidy"]);
    // Without optimisation and debug data, it compiles about a quarter sooner.
    const flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"];
    await run("go", ["build", ...flags, "-o", "pulumi-resource-kubernetes"], { GOGC: "400" });
  });
}

/** The cache folder is named after the source, so that an edit to the stand-in compiles it again. */
async function buildLanguageHost(go: string, stop: AbortSignal): Promise<string> {
  const source = path.join(__dirname, "language-host");
  const texts = ["go.mod", "main.go"].map((file) => fs.readFileSync(path.join(source, file), "utf8"));
  const name = `language-host-${createHash("sha256").update(texts.join()).digest("hex").slice(0, 12)}`;
  const built = await cached(name, "compiling the stand-in language host", stop, async (run, folder) => {
    fs.cpSync(source, folder, { recursive: true });
    await run(go, ["build", "-mod=mod", "-o", LANGUAGE_HOST]);
  });
  return path.join(built, LANGUAGE_HOST);
}

/** The snapshot API's CustomResourceDefinitions are published in a Go module. */
function downloadSnapshotCrds(go: string, stop: AbortSignal): Promise<string> {
  return cached(`snapshot-api-${SNAPSHOT_API}`, "downloading the snapshot API", stop, async (run, folder) => {
    const module = `github.com/kubernetes-csi/external-snapshotter/client/v8@${SNAPSHOT_API}`;
    const modules = path.join(folder, "modules");
    await run(go, ["mod", "download", "-modcacherw", module], { GOMODCACHE: modules });
    const crds = path.join(modules, module, "config/crd");
    for (const name of fs.readdirSync(crds).filter((name) => name.startsWith("snapshot."))) {
      fs.copyFileSync(path.join(crds, name), path.join(folder, name));
    }
    fs.rmSync(modules, { recursive: true });
  });
}

/** Fills a cache folder once. One that was left half filled is started over. */
async function cached(
  name: string,
  doing: string,
  stop: AbortSignal,
  fill: (run: Run, folder: string) => Promise<unknown>,
) {
  const folder = path.join(CACHE, name);
  const done = path.join(folder, ".done");
  if (fs.existsSync(done)) return folder;
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder, { recursive: true });

  const run: Run = async (program, args, env) => {
    stop.throwIfAborted();
    // A process group of its own, so that compilers and downloads end with it.
    const child = execa(program, args, { cwd: folder, env, detached: true, stdin: "ignore" });
    const end = () => child.pid && process.kill(-child.pid, "SIGKILL");
    stop.addEventListener("abort", end);
    await child.finally(() => stop.removeEventListener("abort", end));
  };
  const started = Date.now();
  const report = (state: string) =>
    console.error(`sandbox: ${doing}: ${state} ${Math.round((Date.now() - started) / 1000)} s`);
  console.error(`sandbox: ${doing} (first start only)`);
  const progress = setInterval(report, 20_000, "still working after");
  await fill(run, folder).finally(() => clearInterval(progress));
  fs.writeFileSync(done, "");
  report("took");
  return folder;
}
