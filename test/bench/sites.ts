// What publishing a folder costs: in lost visits, in time and in memory.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import execa from "execa";
import { range } from "lodash";
import YAML from "yaml";
import { countingProxy } from "../scenarios/proxy";
import { visit, visitPage, writeApp } from "../scenarios/visits";
import { during, HTML, writeFiles } from "../scenarios/world";
import { unpackVersion } from "../versions";
import { ratio, run, timePulumi, type Cost } from "./measure";
import { deployBeside } from "./previews";

const BASE = { files: 10_000, megabytes: 200 };
const PODS = ["web-0", "web-1", "web-2"];
/** This is the last version that rolled the pods for a changed rule. */
const RULES_AS_SETTINGS = "e7b7da8";

export function configure(web: object): void {
  const file = YAML.parse(fs.readFileSync("Pulumi.dev.yaml", "utf8"));
  Object.assign(file.config["doks-nginx:web"], web);
  fs.writeFileSync("Pulumi.dev.yaml", YAML.stringify(file));
}

/** Half text and half bytes that do not compress, a hundred files to a folder. */
function writeSite({ files, megabytes }: typeof BASE): void {
  fs.rmSync("site", { recursive: true, force: true });
  const size = (megabytes * 1e6) / files;
  for (let number = 1; number < files; number++) {
    const name = `${Math.floor(number / 100)}/${number}`;
    const text = `<p>Paragraph ${randomBytes(24).toString("hex")} of this page.</p>\n`;
    writeFiles(
      "site",
      number % 2 ? { [`${name}.png`]: randomBytes(size) } : { [`${name}.html`]: Buffer.alloc(size, text) },
    );
  }
  writeFiles("site", { "index.html": "home" });
}

const up = (): Promise<Cost> => timePulumi(process.cwd(), "up", "--yes", "--skip-preview", "--stack=dev");
const rollback = () => run("npm", "run", "rollback", "--", "dev", "--yes");
const changePage = (folder = "site") => writeFiles(folder, { "index.html": randomBytes(8).toString("hex") });

async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

async function repeat<Sample>(rounds: number, measure: () => Promise<Sample>): Promise<Sample[]> {
  const samples = [];
  for (let round = 0; round < rounds; round++) samples.push(await measure());
  return samples;
}

export async function serveApp(web: object = {}, files = {}): Promise<string> {
  writeApp("site", "A");
  writeFiles("site", files);
  configure({ content: "site", loadBalancer: true, fallback: "/index.html", ...web });
  await up();
  return run("pulumi", "stack", "output", "url", "--stack=dev");
}

export async function countLostVisits(): Promise<void> {
  for (const replicas of [1, 3]) {
    process.env.DOKS_NGINX_ALLOW = "rules-file-removed";
    const url = await serveApp({ replicas, fallback: undefined }, { "pricing/index.html": "pricing" });
    async function releaseAndRollBack() {
      for (let round = 0; round < 10; round++) {
        const version = `${replicas}x${round}`;
        writeApp("site", version);
        // The renamed page has no file extension, so no peer would be asked for it.
        writeFiles("site", { [`plans-${version}/index.html`]: version, _redirects: `/pricing /plans-${version}/ 301` });
        fs.appendFileSync("site/index.html", `<a href="/plans-${version}/">`);
        await up();
        await rollback();
      }
    }
    const visits = (
      await during(releaseAndRollBack, () => Promise.all([visit(url), visitPage(url, "/pricing")]))
    ).flat();
    const lost = visits.filter((version) => !/^\w+$/.test(version));
    const verdict = lost.length === 0 ? "met" : `MISSED, as in "${lost[0]}"`;
    console.log(
      `Visits that fail over 20 releases and rollbacks that rename and redirect a page, with web.replicas ${replicas}: ${lost.length} of ${visits.length}; goal 0: ${verdict}`,
    );
  }
}

/** What one would do by hand: the folder to each pod in turn, and then an `up` that only rolls them. */
async function copyAndRoll(): Promise<number> {
  const seconds = await timed(async () => {
    for (const pod of PODS) {
      const unpack = `mkdir -p ${HTML}/.by-hand && tar -xf - -C ${HTML}/.by-hand; exit $?`;
      await execa("bash", ["-ec", `tar -cf - -C site . | kubectl exec -i -n web ${pod} -c nginx -- sh -c '${unpack}'`]);
    }
    configure({ labels: { roll: `r${randomBytes(4).toString("hex")}` } });
    await up();
  });
  for (const pod of PODS) {
    await run("kubectl", "exec", "-n", "web", pod, "-c", "nginx", "--", "rm", "-r", `${HTML}/.by-hand`);
  }
  return seconds;
}

/** From the starter page, so the pods have none of the files, and roll. */
async function firstUp(): Promise<Cost> {
  configure({ content: undefined });
  await up();
  configure({ content: "site" });
  return up();
}

const changeRedirect = (folder = "site") =>
  writeFiles(folder, { _redirects: `/old-${randomBytes(4).toString("hex")} /` });

async function redirectWithRollout(): Promise<number[]> {
  const folder = unpackVersion(RULES_AS_SETTINGS, path.join(os.tmpdir(), "rolling"));
  fs.cpSync("site", path.join(folder, "site"), { recursive: true });
  await deployBeside("rolling", folder, { web: { content: "site", namespace: "rolling", labels: undefined } });
  const seconds = await repeat(2, () => {
    changeRedirect(path.join(folder, "site"));
    return timed(() => timePulumi(folder, "up", "--yes", "--skip-preview", "--stack=rolling"));
  });
  await run("kubectl", "delete", "namespace/rolling");
  return seconds;
}

export async function countInodes(): Promise<void> {
  const pages = Object.fromEntries(range(2000).map((number) => [`posts/${number}/index.html`, `page ${number}`]));
  writeFiles("folders", { ...pages, "index.html": "home" });
  await run("cloud", "volumes", "ext4");
  await deployBeside("folders", process.cwd(), { web: { content: "folders", replicas: 1, loadBalancer: undefined } });
  await repeat(5, () => (changePage("folders"), run("pulumi", "up", "--yes", "--skip-preview", "--stack=folders")));
  const usage = await run("kubectl", "exec", "--namespace=folders", "web-0", "-c", "nginx", "--", "df", "-Pi", HTML);
  const inUse = Number(usage.split("\n")[1].split(/ +/)[2]);
  const own = fs.readdirSync("folders", { recursive: true }).length;
  ratio("Inodes in use after five releases of one page, to the site's files and folders", [inUse], [own], "inodes", {
    most: 1.6,
  });
  await run("kubectl", "delete", "namespace/folders");
}

/** All that the run writes to the cluster's API server, less what a run with no change does. */
async function bytesOfOnePage(): Promise<number> {
  let bytes = 0;
  const proxy = await countingProxy((count) => (bytes += count));
  const measure = async () => {
    bytes = 0;
    await execa("pulumi", ["up", "--yes", "--skip-preview", "--stack=dev"], { env: proxy.env, timeout: 300_000 });
    return bytes;
  };
  const idle = await measure();
  changePage();
  return (await measure().finally(proxy.close)) - idle;
}

export async function compareReleases(): Promise<void> {
  const seconds = (costs: Cost[]) => costs.map((cost) => cost.seconds);
  const megabytes = (costs: Cost[]) => costs.map((cost) => cost.megabytes);
  const preview = () => timePulumi(process.cwd(), "preview", "--stack=dev");
  const onePage = () => (changePage(), up());

  // The plain rollout is one of the same pods, with one page that they have already.
  writeFiles("page", { "index.html": "page" });
  process.env.DOKS_NGINX_ALLOW = "most-files-removed,rules-file-removed";
  configure({ content: "page", replicas: 3, loadBalancer: undefined, fallback: undefined, storage: "10Gi" });
  writeSite(BASE);
  await up();
  const withOnePage = await repeat(5, preview);
  const byHand = await repeat(2, copyAndRoll);
  const first = await repeat(2, firstUp);
  ratio("First up of 200 MB in 10,000 files, to tar through kubectl", seconds(first), byHand, "s", { most: 1.05 });
  ratio("Preview time, with that site to one page", seconds(await repeat(5, preview)), seconds(withOnePage), "s", {
    most: 1.3,
  });

  const rounds = await repeat(5, async () => [await up(), await onePage()]);
  const [unchanged, changed] = [0, 1].map((column) => rounds.map((round) => round[column].seconds));
  const rollbacks = await repeat(3, () => timed(rollback));
  ratio("Up of one changed page, to one with no change", changed, unchanged, "s", { most: 1.35 });
  ratio("Bytes sent for it, to the site's size", [(await bytesOfOnePage()) / 1e6], [BASE.megabytes], "MB", {
    most: 0.01,
  });
  ratio("Its rollback, to that up", rollbacks, changed, "s");
  const redirects = await repeat(3, () => (changeRedirect(), up()));
  ratio(
    `Up of one changed redirect, to that of ${RULES_AS_SETTINGS}`,
    seconds(redirects),
    await redirectWithRollout(),
    "s",
    { most: 0.2 },
  );

  writeSite({ ...BASE, files: BASE.files * 10 });
  const tenfold = [await firstUp()];
  ratio("First up at ten times the files, time", seconds(tenfold), seconds(first), "s", { most: 10 });
  ratio("First up at ten times the files, peak memory", megabytes(tenfold), megabytes(first), "MB", { most: 1.3 });
  ratio("Up of one changed page at ten times the files", seconds(await repeat(3, onePage)), changed, "s", { most: 2 });
}
