// The pull request report and the drift check, on real previews.
import fs from "node:fs";
import execa from "execa";
import { Stack } from "./stack";
import { cloud, kubectl } from "./world";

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
    text: expect.stringContaining("no stack named 'prod'"),
  });
});

test("a first deployment is safe, and costs more than nothing", async () => {
  await prod.init();
  prod.edit({ "cluster.kubeconfigExpireSeconds": 1 });
  expect(await report()).toMatchObject({
    verdict: "safe",
    text: expect.stringContaining("0.00 before, 113.56 to 161.56 after"),
  });
  await prod.up();
});

test("no edit is no changes, and the job's summary has the same text", async () => {
  const GITHUB_STEP_SUMMARY = `${process.env.TMPDIR}/summary.md`;
  const { verdict, text } = await report({}, "preview", { GITHUB_STEP_SUMMARY });
  expect(verdict).toBe("no changes");
  expect(fs.readFileSync(GITHUB_STEP_SUMMARY, "utf8")).toBe(`${text}\n`);
});

test("new nginx settings restart pods, a ConfigMap is no alarm, and the README's sample is this report", async () => {
  const { verdict, text } = await report({ "web.nginx": "expires 1h;", "cluster.nodePool.maxNodes": 6 });
  expect(verdict).toBe("restarts pods");
  expect(text).not.toContain("destroys");
  const words = (markdown: string) => markdown.replace(/^> ?/gm, "").replace(/-{3,}/g, "-").replace(/\s+/g, " ");
  expect(words(fs.readFileSync("README.md", "utf8"))).toContain(words(text.split("\n\nWarnings:")[0]));
});

test("dropping protect is an alarm", async () => {
  const { verdict, text } = await report({ protect: false });
  expect(verdict).toBe("**destroys data**");
  expect(text).toContain("| `KubernetesCluster cluster` | unprotect | `protect` | **destroys data** |");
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
  await cloud("fail", "403", "99", "credentials");
  expect(await report()).toMatchObject({
    verdict: "not checked against the cluster",
    text: expect.stringContaining("kubernetes:access_cluster"),
  });
});

test("a token that may not read sizes costs only the estimate", async () => {
  await cloud("fail", "403", "99", "sizes");
  const { verdict, text } = await report({ "web.storage": "2Gi" });
  expect(verdict).toBe("safe");
  expect(text).toMatch(/113\.56 to 161\.56 before, unknown after[^]*sizes:read/);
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
  expect(await report({}, "drift")).toMatchObject({ exitCode: 1, text: expect.stringContaining("`spec.replicas`") });
  expect(state()).toBe(before);
});

test("once unprotected, a rebuild is an alarm with the field that causes it", async () => {
  prod.edit({ protect: false });
  await prod.up();
  const { verdict, text } = await report({ "cluster.region": "fra1" });
  expect(verdict).toBe("**destroys data**");
  expect(text).toContain("| `KubernetesCluster cluster` | replace | `region` | **destroys data** |");
  expect(text).toMatch(/`StatefulSet web` \| replace .* \*\*destroys data/);
});
