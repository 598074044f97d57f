// _redirects and _headers in the preview and in the report. The scenario `serving` has nginx answer by them.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { range } from "lodash";
import { listRules } from "../src/nginx/netlify/compile";
import { readRules } from "../src/nginx/netlify/rules";
import { changedRules } from "../src/report/nginx-lines";

async function read(files: Record<string, string | Buffer>, paths: string[] = []) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "rules-"));
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(root, name), text);
  const names = { hostname: "www.example.com", aliases: ["example.com"] };
  const { rules, findings } = await readRules({ root, paths: new Set(paths), names });
  fs.rmSync(root, { recursive: true });
  return { rules: listRules(rules), findings: findings.map(({ level, text }) => `${level} ${text}`) };
}

test("both files read the same however an editor has saved them", async () => {
  const files = { _redirects: "/a /b 302\n/c/* /d/:splat 200!", _headers: "/*\n  A: b\n  a: c" };
  const clean = await read(files);
  expect(clean).toEqual({
    rules: ["_redirects /a\t/b 302", "_redirects /c/*\t/d/:splat 200!", "_headers /* A\tb, c"],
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
  ["http://www.example.com/* https://www.example.com/:splat 301!", "HTTPS by itself"],
  ["/a /a/", "itself"],
])("%j in _redirects is named with what to do instead, and never matches", async (line, advice) => {
  expect(await read({ _redirects: `/first /ok\n\n${line}` })).toEqual({
    rules: ["_redirects /first\t/ok 301"],
    findings: [expect.stringMatching(`^warning line 3 of _redirects, ".+", is not applied: .*(${advice})`)],
  });
});

test.each([
  ["  ! X-A", "taken away"],
  ["  no colon", "Name: value"],
  ["  Bad Name: b", "Name: value"],
  ["  Content-Length: 1", "nginx sets"],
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

test.each([
  "/a /b\n/b /a",
  "/a /b/\n/b https://example.com/a",
  "/docs/* /docs/v2/:splat",
  "/a/:x /b/:x\n/b/* /a/:splat 302!",
])("the loop %j is refused", async (_redirects) => {
  expect((await read({ _redirects })).findings).toEqual([expect.stringMatching(/^error .*for ever, by line 1 /)]);
});

test.each([
  ["/draft.html", "draft.html", "/draft"],
  ["/draft", "draft.html", "/draft.html"],
  ["/a.json", "a.json.gz", "/a.json.gz"],
])("a forced 404 for %s is refused while %s is served as %s", async (from, file, other) => {
  const _redirects = `${from} /404.html 404!`;
  expect((await read({ _redirects }, [file])).findings).toEqual([
    expect.stringMatching(`^error .*served as "${other}"`),
  ]);
  expect((await read({ _redirects: `${_redirects}\n${other} /404.html 404!` }, [file])).findings).toEqual([]);
});

test("a round that a file or an earlier rule ends is no loop", async () => {
  expect((await read({ _redirects: "/a /b\n/b /a" }, ["b.html"])).findings).toEqual([]);
  expect((await read({ _redirects: "/docs/v2/* /404.html 404\n/docs/* /docs/v2/:splat" })).findings).toEqual([]);
});

test.each([
  [2000, 100, 0],
  [2001, 0, 1],
  [0, 101, 1],
  [200_000, 0, 1],
])("%i plain rules and %i patterns give %i errors", async (plain, patterns, errors) => {
  const lines = [...range(plain).map((one) => `/a${one} /b`), ...range(patterns).map((one) => `/c${one}/* /d`)];
  expect((await read({ _redirects: lines.join("\n") })).findings).toEqual(
    Array(errors).fill(expect.stringMatching(/^error .*2,000 plain rules, and 100/)),
  );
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
