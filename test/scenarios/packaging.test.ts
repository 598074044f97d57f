// The project as a package and as a template, used from outside the checkout.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import YAML from "yaml";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { serveRepository } from "./git-server";
import { shownInManual } from "./manual";
import { Stack } from "./stack";
import {
  cloud,
  deleteCluster,
  EMPTY_BILL,
  eventually,
  expectServing,
  get,
  kubectl,
  liveCluster,
  podNames,
  rolledOut,
  writeFiles,
} from "./world";

const consumers = process.env.CONSUMERS!;
// Every scalar as text: the CLI puts quotes around a top-level boolean when it rewrites a file.
const configOf = (file: string) => YAML.parse(fs.readFileSync(file, "utf8"), { schema: "failsafe" }).config;

/** A project with the files that the manual shows. */
async function projectUsingThePackage(name: string, compilerOptions: object) {
  const stack = new Stack("dev", path.join(consumers, name));
  writeFiles(stack.folder, shownInManual(name, "index.ts", "Pulumi.yaml"));
  fs.writeFileSync(
    path.join(stack.folder, "tsconfig.json"),
    JSON.stringify({ compilerOptions: { strict: true, target: "es2020", skipLibCheck: true, ...compilerOptions } }),
  );
  fs.copyFileSync("Pulumi.dev.yaml", stack.file);
  stack.edit({ "web.replicas": 1, "web.backups": { schedule: DISTANT_SCHEDULE } });

  fs.writeFileSync(
    path.join(stack.folder, "types.ts"),
    `import { readStack } from "doks-nginx/outputs";
     import doksNginx = require("doks-nginx");
     readStack("").podDnsNames.apply((names) => names[0].length);
     // @ts-expect-error
     readStack("").serviceDns.apply((name: number) => name);
     // @ts-expect-error
     doksNginx().then((outputs) => outputs.nothing);`,
  );
  await execa("npx", ["tsc", "--noEmit"], { cwd: stack.folder });
  await stack.init();
  return stack;
}

const npx = ({ folder }: Stack, ...args: string[]) =>
  execa("npx", ["doks-nginx", ...args], { cwd: folder, reject: false, timeout: 300_000 });

async function expectWorking(stack: Stack, clusterName: string) {
  await stack.up();
  expect(await liveCluster()).toMatchObject({ name: clusterName, node_pools: [{ size: "s-1vcpu-2gb", count: 1 }] });
  await expectServing(podNames(1));
}

async function expectDestroyed(stack: Stack) {
  await stack.destroy();
  expect(await cloud("bill")).toEqual(EMPTY_BILL);
}

describe("installed from the tarball", () => {
  let site: Stack;
  const consumer = new Stack("dev", path.join(consumers, "site-check"));
  const fetched = async () => kubectl("logs", "--namespace=default", `job/${(await consumer.outputs()).job}`);

  test("a three-line program gets the whole stack, with types and with no second copy of Pulumi", async () => {
    site = await projectUsingThePackage("from-tarball", { module: "commonjs", moduleResolution: "node" });
    await expectWorking(site, "from-tarball-dev");
    expect(fs.existsSync(path.join(site.folder, "node_modules/doks-nginx/node_modules/@pulumi"))).toBe(false);
  });

  test("its commands run through npx", async () => {
    expect(await npx(site, "drift", "dev")).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining(": no changes"),
    });
    expect(await npx(site, "backup", "dev")).toMatchObject({ exitCode: 0 });
    expect((await npx(site, "backups", "dev")).stdout).toContain("npx doks-nginx restore dev --from");

    const [script] = /node_modules\S+comment\.mjs/.exec(fs.readFileSync("docs/pull-requests.md", "utf8"))!;
    expect(fs.existsSync(path.join(site.folder, script))).toBe(true);
  });

  test("the consumer under docs/ fetches the site, after the tokens of its day have expired", async () => {
    fs.cpSync("docs/consumer", consumer.folder, { recursive: true });
    fs.symlinkSync(path.join(site.folder, "node_modules"), path.join(consumer.folder, "node_modules"));
    await consumer.init();
    await consumer.pulumi("config", "set", "site", "organization/from-tarball/dev");
    await cloud("advance", "8d");
    await consumer.up();
    expect(await fetched()).toContain("It works");
    await cloud("advance", "8d");
    await consumer.destroy();
  });

  test("once the site is destroyed, the consumer says which output it misses", async () => {
    await expectDestroyed(site);
    expect(await consumer.upFails()).toMatch(/Stack organization\/from-tarball\/dev has no output "\w+"/);
  });
});

describe("installed from a git URL", () => {
  test("a program in a folder of its own publishes the site beside Pulumi.yaml, and is guarded without our outputs", async () => {
    const site = await projectUsingThePackage("from-git", { module: "nodenext" });
    const at = (name: string) => path.join(site.folder, name);
    for (const folder of ["infra", "site"]) fs.mkdirSync(at(folder));
    fs.writeFileSync(at("site/index.html"), "beside Pulumi.yaml");
    fs.writeFileSync(
      at("infra/index.ts"),
      'import doksNginx = require("doks-nginx");\nexport = async () => void (await doksNginx());',
    );
    fs.writeFileSync(
      at("Pulumi.yaml"),
      fs.readFileSync(at("Pulumi.yaml"), "utf8").replace("main: index.ts", "main: infra/index.ts"),
    );
    site.edit({ "web.content": "site" });
    await site.up();
    expect(await npx(site, "resize", "dev", "c-2")).toMatchObject({
      exitCode: 2,
      stdout: expect.stringContaining("to c-2"),
    });
    await expectServing(podNames(1), "/", "beside Pulumi.yaml");
    expect(await site.outputs()).toEqual({});
    fs.writeFileSync(at("site/new.html"), "");
    expect((await npx(site, "preview", "dev")).stdout).toContain("1 file is added: `new.html`");
    expect(await site.refusal({ protect: true, "web.name": "site" })).toEqual(["rebuild web.name"]);
    await deleteCluster();
  });
});

test.each(["pnpm", "bun", "yarn"])('installed with %s, in a project with "type": "module"', async (name) => {
  const site = new Stack("dev", path.join(consumers, name));
  const files = shownInManual(name, "index.js", "Pulumi.yaml");
  writeFiles(site.folder, {
    ...files,
    "Pulumi.yaml": files["Pulumi.yaml"].replace("main: index.ts", "main: index.js"),
  });
  writeFiles(site.folder, { "site/index.html": "", "site/_redirects": "/a /b", "site/_headers": "/*\n  A: b" });
  fs.copyFileSync("Pulumi.dev.yaml", site.file);
  site.edit({ "web.content": "site" });
  await site.init();
  expect((await npx(site, "preview", "dev")).stdout).toMatch(/`dev`: safe[^]*added +_redirects \/a/);
});

describe("the example under docs/extended", () => {
  const site = new Stack("dev", path.join(consumers, "extended"));
  const login = (password: string) => ({ authorization: `Basic ${btoa(`staff:${password}`)}` });
  const setPassword = (password: string) =>
    site.pulumi("config", "set", "--secret", "htpasswd", `staff:{PLAIN}${password}`);
  let url: string;

  test("has an API behind a path, an exporter beside nginx, and a password from a Secret", async () => {
    fs.cpSync("docs/extended", site.folder, { recursive: true });
    fs.symlinkSync(path.join(consumers, "from-tarball/node_modules"), path.join(site.folder, "node_modules"));
    writeFiles(site.folder, { "package.json": "{}", "site/index.html": "open", "site/staff/index.html": "closed" });
    // Debian's build of it, where the maker's image has theirs.
    const image = path.join(process.env.TMPDIR!, "exporter");
    fs.cpSync(
      `${process.env.SANDBOX_RUNTIME}/exporter/usr/bin/prometheus-nginx-exporter`,
      `${image}/usr/bin/nginx-prometheus-exporter`,
    );
    await cloud("image", "docker.io/nginx/nginx-prometheus-exporter:1.5.1", image);
    await site.init();
    await setPassword("first-password");
    site.edit({ "web.content": "site", "web.replicas": 1, protect: true });
    await site.up();
    await rolledOut();
    ({ url } = await site.outputs());

    expect((await get(`http://${podNames(1)[0]}:9113/metrics`)).text).toMatch(/^nginx_up 1$/m);
    // In the sandbox a visitor would come from 127.0.0.1, like the exporter.
    const visitor = "127.0.0.2";
    const statuses = await Promise.all(
      ["/", "/staff/", "/nginx-status"].map(async (route) => (await get(url + route, {}, visitor)).status),
    );
    expect(statuses).toEqual([200, 401, 403]);
    expect((await get(`${url}/staff/`, login("first-password"))).text).toBe("closed");
    await eventually(async () =>
      expect((await get(`${url}/api/a`, {}, visitor)).text).toContain(`"visitor":"${visitor}"`),
    );
    await site.plansNothing("--refresh");
  });

  test("a new password rolls the pods, and stays out of the report", async () => {
    await setPassword("second-password");
    const { stdout } = await npx(site, "preview", "dev");
    expect(stdout).toMatch(/only pod restarts[^]*`Secret staff` \| replace/);
    for (const password of ["first-password", "second-password"]) {
      expect(stdout).not.toMatch(new RegExp(`${password}|${btoa(`staff:{PLAIN}${password}`).slice(0, 20)}`));
    }
  });

  test("the guards and the lock hold, also with a secret in the pod's environment", async () => {
    const program = path.join(site.folder, "index.ts");
    fs.writeFileSync(program, fs.readFileSync(program, "utf8").replace('value: "UTC"', 'value: pulumi.secret("UTC")'));
    await site.up();
    expect(await site.refusal({ "web.namespace": "other" })).toEqual(["rebuild web.namespace"]);
    await site.fails("destroy", "--yes", "--skip-preview", "--continue-on-error");
    expect(await kubectl("get", "secrets", "--output=name")).toContain("staff");
  });
});

describe("pulumi new keeps both stack files intact under a new name", () => {
  const repository = path.join(consumers, "repository");

  async function startFrom(template: string, name: string, env = {}) {
    const copy = Object.assign(new Stack("dev", path.join(consumers, name)), { env });
    fs.mkdirSync(copy.folder);
    await copy.pulumi("new", template, `--name=${name}`, "--yes", "--generate-only");
    for (const file of ["Pulumi.yaml", "Pulumi.dev.yaml", "Pulumi.prod.yaml"]) {
      expect(configOf(path.join(copy.folder, file))).toMatchObject(configOf(file));
    }
    return copy;
  }

  test("from a git URL, and the project works", async () => {
    const { url, env } = await serveRepository(repository);
    const copy = await startFrom(url, "my_copy", env);
    fs.symlinkSync(path.resolve("node_modules"), path.join(copy.folder, "node_modules"));
    await copy.init();
    expect(await copy.pulumi("preview", "--diff")).toMatch(/name +: "my-copy-dev"/);
  });

  test("from a path, with the same program", async () => {
    const copy = await startFrom(repository, "other");
    for (const part of ["index.ts", "src", ".config", "package.json"]) {
      await execa("diff", ["-r", part, path.join(copy.folder, part)]);
    }
  });
});
