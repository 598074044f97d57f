// The parts of the pull request report that a real preview is too slow or too small for.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import execa from "execa";
import YAML from "yaml";
import { readEvents, type Preview, type Step } from "../src/cli/report/events";
import { renderReport } from "../src/cli/report/markdown";
import type { Json } from "./mocks/account";
import { serve } from "./mocks/server";

const step = (op: string, kind: string, more: Partial<Step> = {}, name = "x"): Step => ({
  op,
  type: `a:b:${kind}`,
  urn: `urn:pulumi:dev::p::a:b:${kind}::${name}`,
  ...more,
});
const render = (preview: Partial<Preview>, env = {}) =>
  renderReport("dev", { failed: false, steps: [], errors: [], warnings: [], cost: {}, ...preview }, env);
const verdict = (preview: Partial<Preview>) => render(preview).split("\n")[0].replace("### `dev`: ", "");
const scaleDown = (whenScaled: string) =>
  step("update", "StatefulSet", {
    old: { inputs: { spec: { replicas: 3 } } },
    new: { inputs: { spec: { replicas: 2, persistentVolumeClaimRetentionPolicy: { whenScaled } } } },
  });

test.each([
  [
    "no changes",
    [step("same", "StatefulSet"), step("read", "KubernetesCluster"), step("discard", "KubernetesCluster")],
  ],
  ["safe", [step("replace", "ConfigMap"), step("delete", "PersistentVolumeClaimPatch")]],
  ["restarts pods", [scaleDown("Retain")]],
  ["safe", [step("same", "Namespace", { old: {}, new: { protect: true } })]],
  ["restarts pods", [step("update", "KubernetesCluster", { diffs: ["version"] })]],
  ["restarts pods", [step("delete", "KubernetesNodePool")]],
  ["restarts pods", [step("update", "StatefulSet")]],
  ["**destroys data**", [scaleDown("Delete")]],
  ["**destroys data**", [step("update", "Namespace", { old: { protect: true }, new: {} })]],
  ...["KubernetesCluster", "Namespace", "StatefulSet"].flatMap((kind) =>
    ["delete", "replace"].map((op): [string, Step[]] => ["**destroys data**", [step(op, kind)]]),
  ),
])("verdict %#: %s", (expected, steps) => expect(verdict({ steps })).toBe(expected));

test("deleting the load balancer is spelled out", () => {
  expect(render({ steps: [step("delete", "Service", {}, "public")] })).toContain("gives up the public address");
});

test("a program that is too large to start is explained", () => {
  const { errors } = readEvents("", "error: fork/exec /usr/bin/node: argument list too long", true);
  expect(errors).toEqual([expect.stringContaining("argument list"), expect.stringContaining("131,000 bytes")]);
});

test("an unreachable cluster hides no alarm", () => {
  expect(verdict({ unreachable: "why", steps: [step("delete", "Namespace")] })).toBe("**destroys data**");
});

test("users' text stays inside code, and secrets stay out", () => {
  const hostile = "`@everyone`\n```\r</details> | <img> hunter22 dop_v1_abc";
  const text = render(
    { warnings: [hostile], steps: [step("update", "Service", { diffs: [hostile] }, hostile)] },
    { MY_TOKEN: "hunter22" },
  );
  expect(text).not.toMatch(/hunter22|dop_v1/);
  expect(text.replace(/^ {4}.*/gm, "").replace(/`[^`|\n]+`/g, "")).not.toMatch(/[@<`\r]/);
});

test("a huge plan is cut to fit, with the alarm kept", () => {
  const steps = Array.from({ length: 5000 }, (_, index) =>
    step("update", "ConfigMap", { diffs: Array(50).fill("f".repeat(500)) }, `c${index}`),
  );
  const long = ["\n".repeat(100_000) + "x"];
  const text = render({
    steps: [...steps, step("delete", "Namespace")],
    errors: long,
    warnings: long,
    unreachable: long[0],
  });
  expect(text.length).toBeLessThan(65_000);
  expect(text).toMatch(/`Namespace x` \| delete[^]*\d+ more changes do not fit/);
});

describe("in a workflow", () => {
  let folder: string;
  beforeEach(() => (folder = fs.mkdtempSync(path.join(os.tmpdir(), "report-"))));
  afterEach(() => fs.rmSync(folder, { recursive: true }));

  async function post(comments: Json[], stack: string, report: string, token = "github-token") {
    const github = await serve(({ method, url, authorization, body }) => {
      if (authorization !== "Bearer github-token") return [401, {}];
      const page = Number(/^\/repos\/acme\/site\/issues\/7\/comments\?per_page=100&page=(\d+)$/.exec(url)?.[1]);
      if (method === "GET" && page) return [200, comments.slice((page - 1) * 100, page * 100)];
      const edited = comments.find(({ id }) => url === `/repos/acme/site/issues/comments/${id}`);
      if (method === "PATCH" && edited) {
        return edited.user.login === "github-actions[bot]" ? [200, Object.assign(edited, body)] : [403, {}];
      }
      if (method !== "POST" || url !== "/repos/acme/site/issues/7/comments") return [404, {}];
      return [201, comments.push({ id: comments.length + 1, user: { login: "github-actions[bot]" }, ...body })];
    });
    const [file, GITHUB_STEP_SUMMARY] = ["report.md", "summary.md"].map((name) => path.join(folder, name));
    fs.writeFileSync(file, report);
    const env = {
      GITHUB_API_URL: github.url,
      GITHUB_REPOSITORY: "acme/site",
      GITHUB_TOKEN: token,
      PULL_REQUEST: "7",
      GITHUB_STEP_SUMMARY,
    };
    await execa(process.execPath, ["src/cli/comment.mjs", stack, file], { env }).finally(github.close);
  }

  test("each stack has one comment, edited in place, and a broken job replaces a green one", async () => {
    const quote = "<!-- doks-nginx preview: dev -->";
    const comments = Array.from({ length: 150 }, (_, index) => ({
      id: index + 1,
      body: quote,
      user: { login: "reviewer" },
    }));
    await post(comments, "dev", "### `dev`: safe");
    await post(comments, "prod", "### `prod`: safe");
    await post(comments, "prod", "### `prod`: restarts pods");
    await post(comments, "dev", "");
    expect(comments.slice(149).map(({ body }) => body.split("\n")[0])).toEqual([
      quote,
      "### `dev`: failed",
      "### `prod`: restarts pods",
    ]);
  });

  test("a refused token fails the step", () =>
    expect(post([], "dev", "### x", "wrong")).rejects.toThrow("GitHub answered 401"));

  test("with no secrets yet, the preview says that it is skipped, and why", async () => {
    const env = { GITHUB_ACTIONS: "true", PULUMI_ACCESS_TOKEN: "", PULUMI_BACKEND_URL: "", PATH: "" };
    const { stdout } = await execa(process.execPath, ["--import", "tsx", "src/cli/main.ts", "preview", "dev"], {
      env,
      extendEnv: false,
    });
    expect(stdout).toMatch(/^### `dev`: skipped\n\n.*PULUMI_ACCESS_TOKEN/);
  });

  test.each(fs.readdirSync(".github/workflows"))(
    "%s pins its actions, and shows secrets only to the step that previews",
    (file) => {
      const workflow = YAML.parse(fs.readFileSync(`.github/workflows/${file}`, "utf8"));
      expect(JSON.stringify(workflow.on)).not.toContain("pull_request_target");
      for (const { steps, ...job } of Object.values<Json>(workflow.jobs)) {
        expect(JSON.stringify([job, workflow.env])).not.toContain("secrets.");
        for (const { uses, run, env } of steps) {
          if (uses) expect(uses).toMatch(/@[0-9a-f]{40}$/);
          if (JSON.stringify(env ?? {}).includes("secrets.")) {
            expect([run, job.environment]).toEqual([
              expect.stringMatching(/^npm run --silent (preview|drift) /),
              expect.any(String),
            ]);
          }
        }
      }
    },
  );
});
