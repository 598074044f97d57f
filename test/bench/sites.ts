// What publishing a folder costs: in lost visits, in time and in memory.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import execa from "execa";
import YAML from "yaml";
import { visit, writeApp } from "../scenarios/visits";
import { during, HTML, writeFiles } from "../scenarios/world";
import { interleave, ratio, run, timePulumi, type Cost } from "./measure";

const BASE = { files: 10_000, megabytes: 200 };
/** Each of these runs takes a minute or more. */
const ROUNDS = 2;

function configure(web: object): void {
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
  writeFiles("site", { "index.html": "" });
}

/** Up to the end of the rollout, which the provider that the sandbox builds may not wait for. */
async function up(): Promise<Cost> {
  const started = performance.now();
  const { megabytes } = await timePulumi(process.cwd(), "up", "--yes", "--skip-preview", "--stack=dev");
  await run("kubectl", "rollout", "status", "statefulset/web", "--namespace=web");
  return { seconds: (performance.now() - started) / 1000, megabytes };
}

function release(): Promise<Cost> {
  writeFiles("site", { "index.html": randomBytes(8).toString("hex") });
  return up();
}

/** What one would do by hand: the folder to each pod in turn, and then an `up` that only rolls them. */
async function copyAndRoll(): Promise<Cost> {
  const started = performance.now();
  for (const pod of ["web-0", "web-1", "web-2"]) {
    const unpack = `mkdir -p ${HTML}/.by-hand && tar -xf - -C ${HTML}/.by-hand; exit $?`;
    await execa("bash", ["-ec", `tar -cf - -C site . | kubectl exec -i -n web ${pod} -c nginx -- sh -c '${unpack}'`]);
  }
  const copying = (performance.now() - started) / 1000;
  configure({ labels: { roll: `r${randomBytes(4).toString("hex")}` } });
  const { seconds, megabytes } = await up();
  return { seconds: copying + seconds, megabytes };
}

export async function countLostVisits(): Promise<void> {
  writeApp("site", "A");
  configure({ content: "site", loadBalancer: true, fallback: "/index.html" });
  await up();
  const url = await run("pulumi", "stack", "output", "url", "--stack=dev");
  const visits = [];
  for (const version of ["B", "A"]) {
    writeApp("site", version);
    visits.push(...(await during(up, () => visit(url))));
  }
  const lost = visits.filter((version) => version !== "A" && version !== "B").length;
  console.log(
    `Visits that lose a file, over a release and a rollback: ${lost} of ${visits.length}; goal 0: ${lost === 0 ? "met" : "MISSED"}`,
  );
}

export async function comparePublishing(): Promise<void> {
  const seconds = (costs: Cost[]) => costs.map((cost) => cost.seconds);
  const megabytes = (costs: Cost[]) => costs.map((cost) => cost.megabytes);
  const preview = () => timePulumi(process.cwd(), "preview", "--stack=dev");

  configure({ content: undefined, loadBalancer: undefined, fallback: undefined, storage: "10Gi" });
  writeSite(BASE);
  await up();
  const [withoutContent] = await interleave([preview], (measure) => measure());

  // The plain rollout is one of the same pods, with one page that they have already.
  writeFiles("page", { "index.html": "" });
  configure({ content: "page" });
  await up();
  const byHand = await repeat(copyAndRoll);

  configure({ content: "site" });
  const ours = await repeat(release);
  const [withContent] = await interleave([preview], (measure) => measure());
  ratio("Up of 200 MB in 10,000 files, to tar through kubectl", seconds(ours), seconds(byHand), "s", { most: 1 });
  ratio("Preview time, with that site to without", seconds(withContent), seconds(withoutContent), "s", { most: 1.3 });

  for (const what of ["megabytes", "files"] as const) {
    writeSite({ ...BASE, [what]: BASE[what] * 10 });
    const tenfold = [await release()];
    ratio(`Up at ten times the ${what}, time`, seconds(tenfold), seconds(ours), "s", { most: 10 });
    ratio(`Up at ten times the ${what}, peak memory`, megabytes(tenfold), megabytes(ours), "MB", { most: 1.3 });
  }
}

async function repeat(measure: () => Promise<Cost>): Promise<Cost[]> {
  const costs = [];
  for (let round = 0; round < ROUNDS; round++) costs.push(await measure());
  return costs;
}
