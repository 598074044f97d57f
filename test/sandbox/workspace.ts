// Lays out the sandbox's scratch folder, and returns the environment that its processes run in.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";
import execa from "execa";
import { devDependencies } from "../../package.json";
import { CHECKOUT, copyCheckout } from "./checkout";
import { API_URL, FIRST_TOKEN } from "./cloud/world";
import { NGINX_NAMES, writeImageArchive } from "./images";
import { withoutAccount } from "./stack-file";
import type { Tools } from "./tools";

const NO_KUBECONFIG = "/dev/null";
/** Nothing that names a real account, backend, cluster or proxy goes in. */
const OUTSIDE_ONLY = /^(DIGITALOCEAN_|SPACES_|PULUMI_|KUBE|GITHUB_)|_PROXY$/i;

export async function prepareWorkspace(home: string, tools: Tools): Promise<NodeJS.ProcessEnv> {
  for (const folder of ["backend", "tmp", "images"]) fs.mkdirSync(path.join(home, folder));
  copyProject(path.join(home, "project"));
  fs.symlinkSync(path.join(CHECKOUT, "node_modules"), path.join(home, "packages"));
  writeCredentials(home);
  const layers = [path.join(tools.runtime, "nginx-layer.tar")];
  const authority = ["-subj", "/CN=Sandbox authority", "-keyout", "authority.key", "-out", "authority.crt"];
  await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...authority], { cwd: home });
  await Promise.all([
    installPrograms(home, tools),
    writeImageArchive(path.join(home, "images/nginx.tar"), [
      { names: NGINX_NAMES, command: ["nginx", "-g", "daemon off;"], layers: [...layers, await trustLayer(home)] },
      { names: ["localhost/pause:1"], command: ["sleep", "2147483647"], layers },
    ]),
  ]);
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OUTSIDE_ONLY.test(name))),
    PATH: [path.join(home, "bin"), ...tools.folders, process.env.PATH].join(":"),
    PS1: "sandbox$ ",
    TMPDIR: path.join(home, "tmp"),
    SANDBOX: home,
    SANDBOX_CHECKOUT: CHECKOUT,
    SANDBOX_RUNTIME: tools.runtime,
    SANDBOX_SNAPSHOT_CRDS: tools.snapshotCrds,
    KUBECONFIG: NO_KUBECONFIG,
    KUBECACHEDIR: path.join(home, "tmp/kubectl"),
    DIGITALOCEAN_API_URL: API_URL,
    DIGITALOCEAN_TOKEN: FIRST_TOKEN,
    NODE_EXTRA_CA_CERTS: path.join(home, "authority.crt"),
    CURL_CA_BUNDLE: path.join(home, "authority.crt"),
    PULUMI_HOME: path.join(home, "pulumi"),
    PULUMI_BACKEND_URL: `file://${home}/backend`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    npm_config_offline: "true",
  };
}

/** Returns a layer with the sandbox's authority, at the path where the official image has the public ones. */
async function trustLayer(home: string): Promise<string> {
  const rename = "s|.*|etc/ssl/certs/ca-certificates.crt|";
  await execa("tar", ["-cf", "trust.tar", "--mode=644", "--transform", rename, "authority.crt"], { cwd: home });
  return path.join(home, "trust.tar");
}

function copyProject(copy: string): void {
  copyCheckout(copy);
  for (const name of fs.readdirSync(copy).filter((name) => /^Pulumi\..+\.ya?ml$/.test(name))) {
    const file = path.join(copy, name);
    const text = fs.readFileSync(file, "utf8");
    // If it is a link, writing through it would change the original.
    fs.rmSync(file);
    fs.writeFileSync(file, withoutAccount(text));
  }
}

function writeCredentials(home: string): void {
  const kubeconfig = (cluster: object, user: object) =>
    JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "sandbox", cluster }],
      users: [{ name: "sandbox", user }],
      contexts: [{ name: "sandbox", context: { cluster: "sandbox", user: "sandbox" } }],
      "current-context": "sandbox",
    });
  const token = randomUUID();
  const apiServer = { server: "https://localhost:6443", "certificate-authority": "certificates/apiserver.crt" };
  fs.writeFileSync(path.join(home, "administrator.csv"), `${token},administrator,1,system:masters\n`);
  fs.writeFileSync(path.join(home, "administrator.json"), kubeconfig(apiServer, { token }));
  fs.writeFileSync(path.join(home, "token-review.json"), kubeconfig({ server: `${API_URL}/sandbox/review` }, {}));
}

async function installPrograms(home: string, { providers, languageHost, kubectl }: Tools): Promise<void> {
  const place = (file: string) => {
    fs.mkdirSync(path.dirname(path.join(home, file)), { recursive: true });
    return path.join(home, file);
  };
  const provider = (name: keyof typeof providers) =>
    `pulumi/plugins/resource-${name}-v${devDependencies[`@pulumi/${name}`]}/pulumi-resource-${name}`;
  for (const name of ["kubernetes", "digitalocean"] as const) {
    if (providers[name]) fs.symlinkSync(path.join(providers[name], `pulumi-resource-${name}`), place(provider(name)));
  }
  if (languageHost) fs.symlinkSync(languageHost, place("pulumi/plugins/language-nodejs-v1.0.0/pulumi-language-nodejs"));

  // Only kubectl gets the administrator's kubeconfig, so Pulumi has nothing to fall back on.
  const wrapper = `#!/bin/sh
[ "\${KUBECONFIG:-${NO_KUBECONFIG}}" = ${NO_KUBECONFIG} ] && export KUBECONFIG="$SANDBOX/administrator.json"
exec "${kubectl}" "$@"
`;
  fs.writeFileSync(place("bin/kubectl"), wrapper, { mode: 0o755 });

  const sources = {
    "bin/cloud": "cloud/command.ts",
    "bin/cloud-server": "cloud/server.ts",
    ...(!providers.digitalocean && { [provider("digitalocean")]: "provider/server.ts" }),
  };
  // Bundled, since Pulumi starts its plugins anew for every command.
  for (const [program, source] of Object.entries(sources)) {
    const banner = { js: "#!/usr/bin/env node" };
    await build({
      entryPoints: [path.join(__dirname, source)],
      outfile: place(program),
      bundle: true,
      platform: "node",
      banner,
    });
    fs.chmodSync(place(program), 0o755);
  }
}
