// A user's own site, from its files to its public address.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { Stack } from "./stack";
import {
  api,
  apply,
  cloud,
  during,
  EMPTY_BILL,
  eventually,
  fromPod,
  get,
  inPod,
  kubectl,
  object,
  rolledOut,
  writeFiles,
} from "./world";

const dev = new Stack("dev");
const URL = "https://www.example.com";
const ODD_NAMES = [
  "with space.txt",
  "-dash $(id) 'q' \"d\" *.txt",
  "line\nbreak.txt",
  "naïve/日本語.txt",
  "back\\slash.txt",
];
const LONG_NAME = `${"long/".repeat(60)}${"n".repeat(200)}.txt`;
const NGINX = `
  location /assets/ { add_header Cache-Control "public, max-age=31536000, immutable"; }
  location /daily/ { expires 1d; }
  location /framed/ { add_header X-Frame-Options DENY; }
  location = /draft.html { deny all; }
  location = /private { deny all; }
  location /own/ { rewrite ^(/.+)\\.html$ $1 permanent; try_files $uri $uri.html =404; }
  location /listed/ { autoindex on; autoindex_localtime off; }
  location ^~ /plain/ { expires 1d; }
  location /nested/ { location ~ \\.txt$ { expires 1d; } }
  location ^~ /.shared/ { expires 1d; }
  location /admin/ { deny all; }`;
const precompressed = gzipSync("plain");
const picture = randomBytes(800_000);
const css = "body { color: red }\n".repeat(100);

const statusOf = async (route: string) => (await get(URL + route)).status;
const certificates = async () => (await api("GET", "certificates")).certificates;
const records = async () => (await api("GET", "domains/example.com/records")).domain_records;

beforeAll(async () => {
  await dev.init();
  writeFiles("site", {
    ...Object.fromEntries(ODD_NAMES.map((name) => [name, name])),
    ...{
      "index.html": "version 1",
      "404.html": "our own 404",
      "docs/index.html": "docs",
      "old/gone.txt": "old",
      "empty.txt": "",
    },
    ...{ "a.png": picture, "a.css": css, "a.mjs": "", "a.wasm": "", "a.svg": "", "a.woff2": "", "a.webmanifest": "" },
    ...{ ".env": "SECRET=1", ".git/config": "", ".well-known/security.txt": "contact" },
  });
  writeFiles("site", {
    ...{ "about.html": "about", "blog.html": "blog", "blog/first.html": "first", "draft.html": "draft" },
    ...{ "packed.js": "plain", "packed.js.gz": precompressed, "assets/a.js": "", "daily/a.js": "" },
    ...{ ".well-known/apple-app-site-association": "{}", "framed/a.js": "", [LONG_NAME]: "long" },
  });
  writeFiles("site", {
    "private.html": "",
    "own/post.html": "post",
    "c++ ü.html": "c++ ü",
    "listed/a.txt": "",
    "staff/pay.js": "pay",
    "contact/index.html": "",
  });
  fs.symlinkSync("docs/index.html", "site/link.html");
  dev.edit({
    "web.replicas": 2,
    "web.content": "site",
    "web.nginx": `${NGINX} location /staff/ { deny all; }`,
    "web.loadBalancer": { hostname: "www.example.com" },
  });
  await dev.up();
});

test("the page comes from url over TLS, and HTTP redirects there", async () => {
  expect(await dev.outputs()).toMatchObject({ url: URL, monthlyCostUsd: { min: 24.2, max: 24.2 } });
  expect(await get(URL)).toMatchObject({ status: 200, text: "version 1" });
  expect((await get("http://www.example.com/docs/?a=1")).headers.location).toBe(`${URL}/docs/?a=1`);
});

test("every file arrives byte for byte, but no dot file", async () => {
  for (const name of ODD_NAMES) {
    expect((await get(`${URL}/${name.split("/").map(encodeURIComponent).join("/")}`)).text).toBe(name);
  }
  expect((await get(`${URL}/a.png`)).body.equals(picture)).toBe(true);
  expect((await get(`${URL}/${LONG_NAME}`)).text).toBe("long");
  expect((await get(`${URL}/link.html`)).text).toBe("docs");
  expect(await Promise.all(["/empty.txt", "/.well-known/security.txt"].map(statusOf))).toEqual([200, 200]);
  expect(await Promise.all(["/.env", "/.git/config", "/.doks-nginx/current/index.html"].map(statusOf))).toEqual([
    404, 404, 404,
  ]);
  expect(await inPod(0, "find . -name .env -o -name .git")).toBe("");
});

test("a dot file on the volume is hidden in the user's own locations too, unless one names it", async () => {
  const files = ["plain/.htpasswd", "nested/.notes.txt", ".shared/a.txt"];
  await inPod(0, `mkdir plain nested .shared; touch ${files.join(" ")}`);
  const statuses = await Promise.all(files.map(async (file) => (await fromPod(0, `/${file}`)).status));
  await inPod(0, "rm -r plain nested .shared");
  expect(statuses).toEqual([404, 404, 200]);
});

test("nginx serves it as a careful operator would", async () => {
  const types = {
    css: "text/css",
    mjs: "text/javascript",
    wasm: "application/wasm",
    svg: "image/svg+xml",
    woff2: "font/woff2",
    webmanifest: "application/manifest+json",
  };
  for (const [ending, type] of Object.entries(types)) {
    expect((await get(`${URL}/a.${ending}`)).headers["content-type"]).toContain(type);
  }
  expect(
    gunzipSync((await get(`${URL}/a.css`, { "accept-encoding": "gzip", via: "1.1 balancer" })).body).toString(),
  ).toBe(css);
  expect(await get(`${URL}/a.png`, { range: "bytes=10-19" })).toMatchObject({
    status: 206,
    body: picture.subarray(10, 20),
  });
  expect(await get(`${URL}/missing`)).toMatchObject({ status: 404, text: "our own 404", headers: { server: "nginx" } });
  expect(await get(`${URL}/docs`)).toMatchObject({ status: 301, headers: { location: "/docs/" } });

  const { etag } = (await fromPod(0)).headers;
  expect(await fromPod(1, "/", { "if-none-match": etag })).toMatchObject({ status: 304 });
  await eventually(async () => expect(await kubectl("logs", "web-1", "-c", "nginx")).toContain('"GET / HTTP/1.1" 304'));
  expect(await kubectl("logs", "web-1", "-c", "nginx")).not.toMatch(/kube-probe|\[(warn|error)\]/);
});

test("clean URLs lead to their pages, but not past a rule", async () => {
  for (const page of ["about", "blog", "blog/first", "own/post", "c++ ü"]) {
    expect(await get(`${URL}/${page}?a=b`)).toMatchObject({ status: 200, text: path.basename(page) });
  }
  expect(await get(`${URL}/blog/?a=b`)).toMatchObject({ status: 301, headers: { location: "/blog?a=b" } });
  expect(await Promise.all(["/draft", "/private", "/c++ ü/"].map(statusOf))).toEqual([403, 403, 301]);
});

test("a precompressed file is served to those who take it, and a well-known one as JSON", async () => {
  expect((await get(`${URL}/packed.js`, { "accept-encoding": "gzip" })).body).toEqual(precompressed);
  expect((await get(`${URL}/packed.js`)).text).toBe("plain");
  expect((await get(`${URL}/.well-known/apple-app-site-association`)).headers["content-type"]).toBe("application/json");
});

test.each([
  ["/a.css", 200, "no-cache"],
  ["/framed/a.js", 200, "no-cache"],
  ["/daily/a.js", 200, "max-age=86400"],
  ["/assets/a.js", 200, "public, max-age=31536000, immutable"],
  ["/assets/missing.js", 404, "no-store"],
  ["/missing", 404, "no-store"],
])("%s answers %i with Cache-Control: %s, and with no false date", async (route, status, cacheControl) => {
  const response = await get(URL + route);
  expect([response.status, response.headers["cache-control"], response.headers["last-modified"]]).toEqual([
    status,
    cacheControl,
    undefined,
  ]);
  if (status === 404) expect(response.text).toBe("our own 404");
});

test("new file dates and a renewed certificate plan nothing", async () => {
  fs.utimesSync("site/index.html", 1, 1);
  const [{ id }] = await certificates();
  await cloud("renew");
  expect((await certificates())[0].id).not.toBe(id);
  await dev.plansNothing("--refresh");
  expect(await statusOf("/")).toBe(200);
});

test("a content change loses no request, removes what left the source, and keeps what people put there", async () => {
  const etags = async () => [(await fromPod(0)).headers.etag, (await fromPod(0, "/a.css")).headers.etag];
  const before = await etags();
  await inPod(0, "echo mine > mine.txt; echo mine > docs/mine.txt; echo precious > new.txt; echo edited > empty.txt");
  for (const gone of ["old", "staff", "empty.txt", "link.html", "docs/index.html"]) {
    fs.rmSync(`site/${gone}`, { recursive: true });
  }
  writeFiles("site", { "index.html": "version 2", "new.txt": "published" });

  dev.edit({ "web.fallback": "/index.html", "web.nginx": NGINX });

  async function ask() {
    const [{ status, text }, hidden] = [await get(URL), await statusOf("/staff/pay.js")];
    return hidden === 200 ? "a file has outlasted the rule that hid it" : `${status} ${text}`;
  }
  const answers = await during(() => dev.up().then(rolledOut), ask);
  expect(answers.length).toBeGreaterThan(20);
  expect(new Set(answers)).toEqual(new Set(["200 version 1", "200 version 2"]));

  expect(await etags()).toEqual([expect.not.stringMatching(before[0]!), before[1]]);
  expect(
    await inPod(
      0,
      "cat mine.txt docs/mine.txt .doks-nginx/displaced/*/empty.txt .doks-nginx/displaced/*/new.txt new.txt",
    ),
  ).toBe("mine\nmine\nedited\nprecious\npublished");
  expect(
    await inPod(
      0,
      "find . -name .doks-nginx -prune -o -name old -print -o -name link.html -print -o -path ./docs/index.html -print",
    ),
  ).toBe("");
});

test("with a fallback, a route gets the app, a missing file is still a 404, and a rule still holds", async () => {
  for (const route of ["/orders/7", "/users/jo.doe", "/assets/", "/framed"]) {
    expect([route, await get(URL + route)]).toMatchObject([route, { status: 200, text: "version 2" }]);
  }
  const routes = ["/missing.js", "/missing.png", "/.env", "/.well-known/missing", "/admin/users"];
  expect(await Promise.all(routes.map(statusOf))).toEqual([404, 404, 404, 404, 403]);
  expect((await get(`${URL}/about`)).text).toBe("about");
  expect((await get(`${URL}/listed/`)).text).toContain("a.txt");
  expect(await Promise.all(["/staff/pay.js", "/empty.txt"].map(statusOf))).toEqual([404, 404]);
});

test.each(["POST", "PUT", "DELETE"])(
  "a %s to a route or a clean URL is refused, and no rule is passed",
  async (method) => {
    const statuses = ["/api/signup", "/about", "/blog/", "/contact", "/admin/users"].map(
      async (route) => (await fetch(URL + route, { method, body: "a=b", redirect: "manual" })).status,
    );
    expect(await Promise.all(statuses)).toEqual([405, 405, 405, 405, 403]);
  },
);

test("the site comes from an image instead, under a new hostname", async () => {
  const big = randomBytes(5_000_000);
  const root = path.join(process.env.TMPDIR!, "image");
  writeFiles(`${root}/srv/my $(site)`, { "index.html": "from the image", "big.bin": big, ".env": "SECRET=1" });
  fs.symlinkSync("index.html", `${root}/srv/my $(site)/link.html`);
  await cloud("image", "registry.example.com/site:1", root);
  dev.edit({
    "web.content": { image: "registry.example.com/site:1", path: "/srv/my $(site)" },
    "web.loadBalancer.hostname": "example.com",
  });
  await dev.up();
  await rolledOut();
  expect((await get("https://example.com/link.html")).text).toBe("from the image");
  expect((await get("https://example.com/big.bin")).body.equals(big)).toBe(true);
  expect(await inPod(0, "find . -name .env -o -path ./a.png; cat mine.txt")).toBe("mine");
  expect(await certificates()).toMatchObject([{ dns_names: ["example.com"] }]);
  expect(await records()).toMatchObject([{ name: "@" }, { name: "@" }]);
});

test("a link that leaves the image's folder stops the rollout, with the site up", async () => {
  const root = path.join(process.env.TMPDIR!, "bad-image");
  writeFiles(`${root}/srv`, { "index.html": "bad" });
  fs.symlinkSync("/etc/passwd", `${root}/srv/passwd`);
  await cloud("image", "registry.example.com/site:2", root);
  dev.edit({ "web.content": { image: "registry.example.com/site:2", path: "/srv" }, "web.timeout": "10s" });
  dev.edit({ "web.storage": "2Gi" });
  await dev.upGetsStuck();
  await eventually(async () =>
    expect(await kubectl("logs", "web-1", "-c", "publish")).toContain("the link ./passwd leads out"),
  );
  expect((await get("https://example.com")).text).toBe("from the image");
});

test("the volume of the pod that is stuck has grown all the same, as one that is too small for an image must", async () => {
  expect((await object("pvc/www-web-1")).spec.resources.requests.storage).toBe("2Gi");
});

test("with both keys removed, the starter page is back and no load balancer is billed", async () => {
  dev.edit({ "web.content": undefined, "web.loadBalancer": undefined, "web.timeout": undefined, "web.replicas": 1 });
  await dev.up();
  await rolledOut();
  expect((await fromPod(0)).text).toContain("It works");
  expect(await inPod(0, "find . -name big.bin; cat mine.txt")).toBe("mine");
  expect([(await cloud("bill")).loadBalancers, await certificates(), await records()]).toEqual([[], [], []]);
  expect(await dev.outputs()).not.toHaveProperty("url");
});

test("a certificate can be named instead, and outlives a destroy that leaves nothing billed, not even a backup", async () => {
  await api("POST", "certificates", { name: "ours", type: "lets_encrypt", dns_names: ["*.example.com"] });
  dev.edit({ "web.loadBalancer": { hostname: "shop.example.com", certificateName: "ours" } });
  dev.edit({ "web.backups": { schedule: DISTANT_SCHEDULE } });
  await dev.up();
  expect((await get("https://shop.example.com")).status).toBe(200);
  const spec = { volumeSnapshotClassName: "doks-nginx-backup-web", source: { persistentVolumeClaimName: "www-web-0" } };
  await apply({ apiVersion: "snapshot.storage.k8s.io/v1", kind: "VolumeSnapshot", metadata: { name: "one" }, spec });
  await kubectl("wait", "volumesnapshot/one", "--for=jsonpath={.status.readyToUse}=true");
  await dev.destroy();
  expect([await cloud("bill"), await certificates(), await records()]).toMatchObject([
    EMPTY_BILL,
    [{ name: "ours" }],
    [],
  ]);
});
