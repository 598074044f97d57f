// The pull request report and the drift check, on real previews.
import fs from "node:fs";
import execa from "execa";
import { Stack } from "./stack";
import { cloud, kubectl, rolledOut, writeFiles } from "./world";

const prod = new Stack("prod");
const state = () => fs.readFileSync(`${process.env.SANDBOX}/backend/.pulumi/stacks/doks-nginx/prod.json`, "utf8");

async function report(edits = {}, script = "preview", env = {}) {
  const revert = prod.edit(edits);
  const {
    stdout: text,
    stderr,
    exitCode,
  } = await execa("npm", ["run", "--silent", script, "--", "prod"], { env, reject: false, timeout: 200_000 });
  revert();
  expect(stderr).toBe("");
  expect(text).not.toContain(process.env.DIGITALOCEAN_TOKEN);
  return { verdict: /^### `prod`: (.*)/.exec(text)?.[1], text, exitCode };
}

afterEach(() => cloud("heal"));

test("a stack that does not exist is a failure, with Pulumi's reason", async () => {
  expect(await report()).toMatchObject({
    verdict: "failed",
    exitCode: 1,
    text: expect.stringMatching(/no stack named 'prod'[^]*pulumi stack init/),
  });
});

test("a first deployment is safe, and costs more than nothing", async () => {
  await prod.init();
  writeFiles("site", { "index.html": "one", "a.css": "same" });
  prod.edit({
    "cluster.kubeconfigExpireSeconds": 1,
    "web.content": "site",
    "web.loadBalancer": { hostname: "www.example.com" },
  });
  expect(await report()).toMatchObject({
    verdict: "safe",
    text: expect.stringMatching(/2 files are added[^]*0\.00 before, 125\.56 to 173\.56 after/),
  });
  await prod.up();
  await rolledOut();
});

test("no edit is no changes, and the job's summary has the same text", async () => {
  const GITHUB_STEP_SUMMARY = `${process.env.TMPDIR}/summary.md`;
  const { verdict, text } = await report({}, "preview", { GITHUB_STEP_SUMMARY });
  expect(verdict).toBe("no changes");
  expect(fs.readFileSync(GITHUB_STEP_SUMMARY, "utf8")).toBe(`${text}\n`);
});

test("a page and a number are reported in words and values, and the README's sample is this report", async () => {
  writeFiles("site", { "index.html": "two", "pricing.html": "" });
  const { verdict, text } = await report({ "cluster.nodePool.maxNodes": 6 });
  writeFiles("site", { "index.html": "one" });
  fs.rmSync("site/pricing.html");
  expect(verdict).toBe("safe");
  const words = (markdown: string) => markdown.replace(/^> ?/gm, "").replace(/-{3,}/g, "-").replace(/\s+/g, " ");
  expect(words(fs.readFileSync("README.md", "utf8"))).toContain(words(text.split("\n\nWarnings:")[0]));
});

test.each([
  [
    { "web.replicas": 0, "web.loadBalancer": false },
    "**takes the site down**",
    /gives up the public address[^]*no pod left[^]*stay billed[^]*`replicas 3 → 0`/,
  ],
  [
    { "web.replicas": 1, "web.nginx": "expires 1h;", "web.loadBalancer.hostname": "new.example.com" },
    "**takes the site down**",
    /moves to `https:..new.example.com`[^]*no longer reach it as `www.example.com`[^]*only pod restarts[^]*new settings from[^]*\+ expires 1h;/,
  ],
  [
    {
      "web.image": "nginx:1.31.4",
      "web.storage": "2Gi",
      "web.backups": { keep: 9 },
      "web.loadBalancer": { hostname: "new.example.com", aliases: ["www.example.com"] },
    },
    "changes the address",
    /(?=[^]*`www.example.com` are redirected)[^]*volumes grow[^]*`containers.nginx.image \S+ → nginx:1.31.4`[^]*keep 7 → 9[^]*storage 1Gi → 2Gi`/,
  ],
  [{ "web.backups": { keep: 3 } }, "**destroys data**", /newest 3 backups/],
])("%j gets the verdict %s, and no hash", async (edits, expected, words) => {
  const { verdict, text, exitCode } = await report(edits);
  expect([verdict, exitCode, text]).toEqual([expected, 0, expect.stringMatching(words)]);
  expect(text).not.toMatch(/[0-9a-f]{8}/);
});

test("dropping protect is an alarm", async () => {
  const { verdict, text } = await report({ protect: false });
  expect(verdict).toBe("**destroys data**");
  expect(text).toContain("| The cluster | unprotect | `protect true → false` | **destroys data** |");
});

test("a refusal shows our own text, and what the user typed stays text", async () => {
  const { verdict, text, exitCode } = await report({
    "web.replicas": "@everyone ``` <b>|",
    "cluster.nodePool.size": process.env.DIGITALOCEAN_TOKEN,
  });
  expect([verdict, exitCode]).toEqual(["failed", 1]);
  expect(text).toMatch(/\n {4}.*web\.replicas: "@everyone ``` <b>\|".*\[invalid-value\]/);
});

test("a cluster that cannot be reached is not reported as unchanged", async () => {
  await cloud("fail", "404", "99", "credentials");
  expect((await report()).verdict).toBe("not checked against the cluster");
});

test("the documented token for previews cannot enter the cluster, and gets the plan's verdict, cost and rows", async () => {
  const table = /\| Scope +\| Preview[^]*?\n\n/.exec(fs.readFileSync("docs/pull-requests.md", "utf8"))![0];
  const scopes = table
    .split("\n")
    .filter((row) => /^[^|]*\|[^|]*\| Yes/.test(row))
    .flatMap((row) => row.split("|")[1].match(/\w+:\w+/g) ?? []);
  await cloud("scopes", "dop_v1_previews", ...scopes);
  const env = { DIGITALOCEAN_TOKEN: "dop_v1_previews" };
  const { verdict, text, exitCode } = await report(
    { "web.nginx": "expires 1h;", "cluster.nodePool.maxNodes": 6 },
    "preview",
    env,
  );
  expect([verdict, exitCode, text]).toEqual([
    "restarts pods",
    0,
    expect.stringMatching(
      /one at a time\.[^]*\+ expires 1h;[^]*197\.56 after[^]*may not enter the cluster[^]*maxNodes 5 → 6/,
    ),
  ]);
  expect(text).not.toMatch(/stays up|droplet-limit/);
});

test("a pull request for bigger nodes shows their cost, and the command to run", async () => {
  const { verdict, text } = await report({ "cluster.nodePool.size": "s-4vcpu-8gb" });
  expect([verdict, text]).toEqual([
    "failed",
    expect.stringMatching(/resize -- prod s-4vcpu-8gb[^]*173\.56 before, 197\.56 to 293\.56 after/),
  ]);
});

test("a token that may not read sizes costs only the estimate", async () => {
  await cloud("fail", "403", "99", "sizes");
  const { verdict, text } = await report({ "web.storage": "2Gi" });
  expect(verdict).toBe("safe");
  expect(text).toMatch(/125\.56 to 173\.56 before, unknown after[^]*sizes:read/);
});

test("the drift check passes what DigitalOcean does by itself, fails on a hand edit, and writes no state", async () => {
  const before = state();
  await cloud("advance", "8d");
  await cloud("autoscale", "4");
  await cloud("upgrade", "1.36.2-do.0");
  expect(await report({}, "drift")).toMatchObject({ verdict: "no changes", exitCode: 0 });
  await kubectl("patch", "statefulset/web", '--patch={"spec":{"minReadySeconds":1}}');
  expect(await report({}, "drift")).toMatchObject({
    exitCode: 1,
    text: expect.stringContaining(".spec.minReadySeconds"),
  });
  await kubectl("patch", "statefulset/web", '--patch={"spec":{"minReadySeconds":null}}');
  await kubectl("scale", "statefulset/web", "--replicas=2");
  expect(await report({}, "drift")).toMatchObject({ exitCode: 1, text: expect.stringContaining("`replicas 2 → 3`") });
  expect(state()).toBe(before);
});

test("once unprotected, a rebuild is an alarm with the field that causes it", async () => {
  prod.edit({ protect: false });
  await prod.up();
  const { verdict, text } = await report({ "cluster.region": "fra1" });
  expect(verdict).toBe("**destroys data**");
  expect(text).toContain("| The cluster | replace | `region nyc3 → fra1` | **destroys data** |");
  expect(text).toMatch(/The site's pods \| replace .* \*\*destroys data/);
});
