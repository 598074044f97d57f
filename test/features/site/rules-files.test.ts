// Tests _redirects and _headers in the preview and in the report. The scenario `serving` tests them on a real nginx.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import fc from "fast-check";
import { range } from "lodash";
import { readFolder } from "../../../src/features/site/folder/read";
import { readFolderRelease } from "../../../src/features/site/folder/release";
import { bundleOf } from "../../../src/features/site/releases/bundle";
import { changedRules } from "../../../src/features/site/releases/compare";
import { matches, withoutEndSlash } from "../../../src/features/site/rules-files/pattern";
import { readRules } from "../../../src/features/site/rules-files/rules";
import { listRules, packed, rulesIn, sourceOf } from "../../../src/features/site/rules-files/source";
import { targetOf } from "../../../src/features/site/rules-files/visit";
import { projectWith } from "../../memory/folders";

const ROUTING = { loadBalancer: { hostname: "www.example.com", aliases: ["example.com"] } };
const PAGES = ["index.html", "ok.html"];

async function releaseWith(files: Record<string, string | Buffer>, paths = PAGES, routing = {}) {
  const project = projectWith(Object.fromEntries(paths.map((name) => [name, "page"])));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(project, "site", name), text);
  return readFolderRelease(readFolder({ program: project, project }, "site").folder!, { ...ROUTING, ...routing });
}

async function read(...args: Parameters<typeof releaseWith>) {
  const { rules, findings } = await releaseWith(...args);
  return { rules: listRules(rules), findings: findings.map(({ level, text }) => `${level} ${text}`) };
}

test("both files read the same however an editor has saved them", async () => {
  const files = { _redirects: "/a /ok 302\n/c/* /:splat 200!", _headers: "/*\n  A: b\n  a: c" };
  const clean = await read(files);
  expect(clean).toEqual({
    rules: ["_redirects /a\t/ok 302", "_redirects /c/*\t/:splat 200!", "_headers /* A\tb, c"],
    findings: [],
  });
  for (const save of [
    (text: string) => `\ufeff${text.replaceAll("\n", " \r\n\r\n")}`,
    (text: string) => Buffer.from(`\ufeff${text}`, "utf16le"),
    (text: string) => `# A comment.\n${text.replaceAll(" ", "\t")}\n`,
    (text: string) => text.replaceAll("\n  ", "\n").replaceAll("\n", "\r"),
  ]) {
    expect(await read({ _Redirects: save(files._redirects), _headers: save(files._headers) })).toEqual(clean);
  }
});

test.each([
  ["/a", "FROM TO"],
  ["/a b 301", "FROM TO"],
  ["/a /b 3O1", "FROM TO|status|conditions"],
  ["/a /b 418", "status 418"],
  ["/a id=:id /b/:id", "arg_NAME"],
  ["/a?id=1 /b", "arg_NAME"],
  ["/a /b 302 Country=fr", "conditions"],
  ["/api/* https://api.example.org/:splat 200", "web.proxy"],
  ["/api/* /.netlify/functions/:splat 200", "web.proxy"],
  ["https://old.example.org/* https://www.example.com/:splat 301!", "aliases"],
  ["http://www.example.com/* https://www.example.com/:splat 301!", "HTTPS automatically"],
  ["/a /a/", "itself"],
])("%j in _redirects is named with what to do instead, and never matches", async (line, advice) => {
  expect(await read({ _redirects: `/first /ok\n\n${line}` })).toEqual({
    rules: ["_redirects /first\t/ok 301"],
    findings: [expect.stringMatching(`^warning line 3 of _redirects, ".+", is not applied: .*(${advice})`)],
  });
});

test.each([
  ["  ! X-A", "cannot remove a header"],
  ["  no colon", "Name: value"],
  ["  Bad Name: b", "Name: value"],
  ["  Content-Length: 1", "only the server may set"],
  ["https://preview.example.org/*\n  X-Robots-Tag: noindex", "another host"],
])("%j in _headers is named, and joins no other block", async (lines, advice) => {
  expect(await read({ _headers: `/*\n  X-A: a\n${lines}` })).toEqual({
    rules: ["_headers /* X-A\ta"],
    findings: [expect.stringMatching(`^warning line 3 of _headers, ".+", is not applied: .*${advice}`)],
  });
});

test("a rule for the site's own address applies", async () => {
  expect((await read({ _redirects: "https://www.example.com/a /b" })).rules).toEqual(["_redirects /a\t/b 301"]);
});

test("every line either agrees with Netlify's own matcher, or is named in a warning", async () => {
  const netlify = createRequire(__filename)("netlify-redirector");
  const pathOf = (...segments: string[]) =>
    fc
      .tuple(fc.array(fc.constantFrom(...segments), { minLength: 1, maxLength: 4 }), fc.constantFrom("", "/"))
      .map(([parts, end]) => `/${parts.join("/")}${end}`);
  const from = pathOf(
    "a",
    "b",
    "A",
    "a.html",
    "*",
    "*",
    "a*",
    "*a",
    "*.html",
    "**",
    ":x",
    ":xy",
    ":x.html",
    ":x*",
    "v:x",
    ":",
  );
  const to = pathOf(":splat", ":splat", ":x", ":xy", ":x.html", ":splatx", "*", "c").map((path) => `/to${path}`);
  const lines = fc.sample(fc.tuple(from, to), { seed: 24, numRuns: 250 }).map((line) => line.join(" "));
  const paths = ["/", ...fc.sample(pathOf("a", "a", "b", "b", "A", "ab", "a.html", "1"), { seed: 24, numRuns: 80 })];

  const seen = { matches: 0, warnings: 0 };
  const differences = [];
  for (const line of lines) {
    const { rules, findings } = await readRules(path.join(projectWith({ _redirects: line }), "site"));
    if (findings.length > 0 && ++seen.warnings) continue;
    const [rule, matcher] = [rules.redirects[0], await netlify.parsePlain(line, {})];
    for (const path of paths) {
      const theirs = matcher.match({ scheme: "https", host: "www.example.com", path, query: "" })?.to;
      const ours = matches(rule.from, withoutEndSlash(path)) ? targetOf(rule, path) : undefined;
      if (ours !== theirs) differences.push({ line, path, ours, theirs });
      if (ours) seen.matches++;
    }
  }
  expect(differences.slice(0, 10)).toEqual([]);
  expect([seen.matches > 500, seen.warnings < lines.length / 2]).toEqual([true, true]);
});

test.each([
  "/a /b\n/b /a",
  "/a /b/\n/b https://example.com/a",
  "/docs/* /docs/v2/:splat 301!",
  "/a/:x /b/:x\n/b/* /a/:splat 302!",
  "/a/* /a/:splat/:splat/:splat",
  `/a/* /a/${":splat".repeat(300)}`,
])("the loop %j is refused", async (_redirects) => {
  expect((await read({ _redirects })).findings).toEqual([expect.stringMatching(/^error .*for ever, by line 1 /)]);
});

test("a round that a file or an earlier rule ends is no loop, nor one that only a missing page would take", async () => {
  const pages = ["b.html", "en/index.html", "docs/v2/index.html"];
  for (const _redirects of [
    "/a /b\n/b /a",
    "/docs/v2/* /404.html 404\n/docs/* /docs/v2/:splat",
    "/docs/* /docs/v2/:splat",
    "/* /en/:splat 302",
  ]) {
    expect([_redirects, (await read({ _redirects }, pages)).findings]).toEqual([_redirects, []]);
  }
});

test.each([
  ["/blog/* /posts/:splat 301!", true],
  ["/a /missing", true],
  ["/a /missing.html 200", true],
  ["/a https://www.example.com/missing", true],
  ["/a /gone\n/gone /404.html 404", true],
  ["/blog/* /docs/:splat 301!", false],
  ["/a /docs/a?b=c#d", false],
  ["/a /b\n/b /ok", false],
  ["/a /route\n/* /index.html 200", false],
  ["/a /api/a", false],
  ["/a https://example.org/missing", false],
])("%j leads to a missing page: %s", async (_redirects, isMissing) => {
  const proxy = [{ path: "/api/", to: "http://api" }];
  const { findings } = await releaseWith({ _redirects }, [...PAGES, "docs/a.html"], { proxy });
  expect(findings).toMatchObject(
    isMissing ? [{ code: "redirect-to-missing-page", text: expect.stringContaining("line 1") }] : [],
  );
});

describe("a file is withheld", () => {
  const FILES = [
    "404.html",
    "en/secret.html",
    "en/secret.html.br",
    "en/open.html",
    "app/plan.html",
    "members/a/index.html",
  ];
  const withheldBy = async (_redirects: string, routing = {}) => {
    const { withheld, files, findings } = await releaseWith({ _redirects }, [...PAGES, ...FILES], routing);
    expect([files.length + withheld.length, findings.filter(({ level }) => level === "error")]).toEqual([8, []]);
    return withheld.map(({ path }) => path);
  };
  const SECRET = ["en/secret.html", "en/secret.html.br"];

  test.each([
    ["/:lang/secret /404.html 404!", SECRET],
    ["/*/secret.html /404.html 404!", SECRET],
    ["https://www.example.com/en/secret/ /404.html 410!", SECRET],
    ["/app/* /index.html 200\n/app/plan.html /404.html 404!", ["app/plan.html"]],
    ["/members/* /.netlify/functions/auth 200!", ["members/a/index.html"]],
    ["/members/a https://members.example.org/ 200!", ["members/a/index.html"]],
    ["/members/* /404.html 401!", ["members/a/index.html"]],
    ["/en/* /en/open.html 404!", SECRET],
    ["/open /en/open 200\n/en/* /404.html 404!", SECRET],
    ["/en/open* /en/open:splat 200!\n/en/* /404.html 404!", SECRET],
    ["/old /en/secret\n/en/secret /404.html 404!", SECRET],
    ["/en/secret /404.html 404!\n/x/* /:splat 200!", SECRET],
    ["/members/* /404.html 404!\n/members/* /members/a/ 200\n/members/b/* /:splat 200!", ["members/a/index.html"]],
    ["/en/secret /404.html 404", []],
    ["/en/* /ok 302!", []],
    ["/EN/* /404.html 404!", []],
    ["/members/* /.netlify/functions/auth 200! Country=fr", []],
  ])("by %j: %j", async (_redirects, files) => expect(await withheldBy(_redirects)).toEqual(files));

  test.each([
    ["/old /en/secret.html\n/:lang/secret /404.html 404!", 1],
    ["/v1/* /:splat 200!\n/en/secret /404.html 404!", 1],
    ["/en/open* /en/open:splat 200!\n/en/* /404.html 404!", 0],
    ["/en/* /en/open.html 404!", 0],
  ])("or, if another rule leads to it under another name, is named: %j", async (_redirects, warnings) => {
    expect((await read({ _redirects }, [...PAGES, ...FILES])).findings).toEqual(
      Array(warnings).fill(expect.stringMatching(/^warning .*"en\/secret.html".* is published/)),
    );
  });

  test.each(["/en/* 404.html 404!", "/en/* /404.html 404 !"])(
    "or the build is refused, for the typo in %j",
    async (_redirects) => {
      expect((await read({ _redirects })).findings).toEqual([
        expect.stringMatching(/^error .*leave open: it cannot be read/),
      ]);
    },
  );

  test("unless it is the fallback", async () => {
    expect(await withheldBy("/en/* /404.html 404!", { fallback: "/en/open.html" })).toEqual(SECRET);
  });

  test("by a rule whose target cannot be honoured, which then answers 404 and is named", async () => {
    expect(await read({ _redirects: "/members/* /.netlify/functions/auth 200!" })).toEqual({
      rules: ["_redirects /members/*\t/404.html 404!"],
      findings: [expect.stringMatching(/^warning line 1 .*matches from being published. It answers 404/)],
    });
  });

  test("if Windows has left it beside a download", async () => {
    const { files } = await releaseWith({ "a.pdf": "", "a.pdf\uf03aZone.Identifier": "" });
    expect(files.map(({ path }) => path)).toEqual(["a.pdf", ...PAGES]);
  });

  test.each([
    ['from = "/ok"\nto = "/404.html"\nstatus = 404', "error"],
    ['from = "/o*"\nto = "/.netlify/functions/auth"\nstatus = 200', "error"],
    ['from = "/o*"\nto = "//auth.example.org/:splat"\nstatus = 200', "error"],
    ['from = "/o*"\nto = "/index.html"\nstatus = 200', "warning"],
    ['from = "/api/*"\nto = "/.netlify/functions/api"\nstatus = 200', "warning"],
  ])("by no rule in netlify.toml, so a forced %j there is an %s", async (rule, level) => {
    expect((await releaseWith({ "netlify.toml": `[[redirects]]\n${rule}\nforce = true` })).findings).toMatchObject([
      { level },
    ]);
  });

  test("if it is netlify.toml, whose rules are named", async () => {
    const toml = (text: string) => releaseWith({ "netlify.toml": text });
    expect(await toml('[[redirects]]\nfrom = "/a"')).toMatchObject({
      withheld: [{ path: "netlify.toml" }],
      findings: [{ code: "rules-not-applied" }],
    });
    expect(await toml('# [[redirects]]\n[build]\npublish = "dist"')).toMatchObject({ files: [{}, {}], findings: [] });
  });
});

test.each([
  ["/* /404.html 404!", "hides the home page"],
  ["/index.html /404.html 404!", "hides the home page"],
  ["/* https://app.example.org/:splat 200!", "hides the home page"],
  ["/private/* /404.html 404! Country=hunter2", "would leave open"],
  ["https://other.example.org/private/* /404.html 403!", "would leave open"],
  ["/private/* 404.html 404!", "would leave open"],
])("%j is refused", async (_redirects, cause) => {
  const errors = (await read({ _redirects })).findings.filter((one) => one.startsWith("error"));
  expect([errors, errors.join().includes("hunter2")]).toEqual([[expect.stringContaining(cause)], false]);
});

test.each([
  ["/_nuxt/builds/*", "/_nuxt/*", true],
  ["/a.js", "/*.js", true],
  ["/:lang/a", "/*", true],
  ["/a", "/a", true],
  ["/_nuxt/*", "/_nuxt/builds/*", false],
  ["/a/*", "/a/:name", false],
  ["/a/*", "/*.js", false],
])("a header under %s is always overridden by one under %s: %s", async (first, second, isOverridden) => {
  const { findings } = await read({
    _headers: `${first}\n  Cache-Control: max-age=1\n${second}\n  cache-control: max-age=9`,
  });
  expect(findings).toEqual(
    isOverridden ? [expect.stringMatching(/^warning .*Cache-Control under line 1, by line 3/)] : [],
  );
});

describe("the limits", () => {
  const slug = (number: number) => createHash("sha256").update(String(number)).digest("hex").slice(0, 30);

  test.each([
    [10_000, 1000, 0],
    [10_001, 0, 1],
    [0, 1001, 1],
  ])("%i plain rules and %i patterns give %i errors", async (plain, patterns, errors) => {
    const lines = [
      ...range(plain).map((one) => `/a/${slug(one)} /ok`),
      ...range(patterns).map((one) => `/c${one}/* /ok`),
    ];
    expect((await read({ _redirects: lines.join("\n") })).findings).toEqual(
      Array(errors).fill(expect.stringMatching(/^error .*10,000 plain rules, and 1,000/)),
    );
  });

  const errorsWith = async (files: Record<string, string>, memory = "256Mi") =>
    (await read(files, PAGES, { resources: { limits: { memory } } })).findings;

  test.each([
    ["paths with capitals", range(10_000).map((one) => `/Blog/Post-${one} /ok`)],
    [
      "patterns with and without a first segment",
      range(500).flatMap((one) => [`/:lang/p${one} /ok`, `/s${one}/* /ok`]),
    ],
  ])("the most %s fit in the default memory", async (_, lines) => {
    expect(await errorsWith({ _redirects: lines.join("\n") })).toEqual([]);
  });

  test("patterns that do not fit in memory are refused, with the limit that fits", async () => {
    const headers = range(8).map((one) => `\n  X-${one}: 1`);
    const files = {
      _headers: range(1000)
        .map((one) => `/s${one}/*${headers.join("")}`)
        .join("\n"),
    };
    const [finding] = await errorsWith(files);
    expect(await errorsWith(files, /^error .*limits\.memory to (\d+Mi)/.exec(finding)![1])).toEqual([]);
  });

  test("a file of 94 MB is refused by its size", () => {
    const project = projectWith({ "index.html": "", _redirects: "" });
    fs.truncateSync(path.join(project, "site/_redirects"), 94e6);
    expect(readFolder({ program: project, project }, "site").findings[0].text).toContain("limit of 4 MB");
  });

  test("headers that would not fit in one answer are refused", async () => {
    const withHeaders = (count: number) =>
      read({
        _headers: `/*\n${range(count)
          .map((one) => `X-${one}: ${"a".repeat(3900)}`)
          .join("\n")}`,
      });
    expect([(await withHeaders(4)).findings, (await withHeaders(5)).findings]).toEqual([
      [],
      [expect.stringMatching(/^error .*16,000/)],
    ]);
  });

  test.each([1, 3000])("%i times the rules come back from their packed source, and compile the same", async (times) => {
    const _redirects = [
      ...range(times).map((one) => `/100%25/${slug(one)} /ok 302!`),
      "/docs/* /docs/v2/:splat",
      "/a/* /a/b",
    ].join("\n");
    const { rules, bundle } = await releaseWith({ _redirects, _headers: "/*.js\n  A: $b" });
    const stored = packed(sourceOf(rules));
    expect([stored.startsWith("{"), bundleOf(rulesIn(stored))]).toEqual([times === 1, bundle]);
  });
});

test("the report lists the rules that are added, changed and removed", async () => {
  const [before, after] = await Promise.all([
    read({ _redirects: "/same /a\n/gone /b\n/other /c", _headers: "/*\n  X-A: 1" }),
    read({ _redirects: "/same /a\n/other /d 302\n/new /e", _headers: "/*\n  X-A: 2" }),
  ]);
  expect(changedRules(before.rules, after.rules)).toEqual([
    "removed  _redirects /gone /b 301",
    "changed  _redirects /other /c 301 → /d 302",
    "added    _redirects /new /e 301",
    "changed  _headers /* X-A 1 → 2",
  ]);
});
