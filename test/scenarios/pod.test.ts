// The pod's scripts and nginx's settings, in the image's own file system, and the API server's contract. No stack.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { mapValues, range } from "lodash";
import { kubernetesClient } from "../../src/clients/kubernetes/client";
import { archiveOf } from "../../src/releases/archive";
import type { Release } from "../../src/releases/release";
import { describeContract } from "../kubernetes-contract";
import { FATAL, FINE, RUINOUS } from "../nginx-samples";
import { PodRoot, releaseWith, uploadOf } from "./pod-root";
import { eventually, writeFiles } from "./world";
import "./stack";

const PUBLISH = "sh /etc/doks-nginx/publish.sh";
const RECEIVE = "sh /etc/doks-nginx/receive.sh receive";
const A = { "index.html": "A", "assets/app-A.js": "a", "old/page.html": "old", swap: "a file" };
const B = { "index.html": "B", "assets/app-B.js": "b", "swap/index.html": "a folder", "taken.txt": "published" };
const A_THEN_B = { ...B, "assets/app-A.js": "a", "mine.txt": "mine\n" };

test("nginx -t passes our settings, and fails on just the texts that the preview calls fatal", async () => {
  // As in the pod, nginx is not root, and may still listen on port 80.
  fs.writeFileSync("/proc/sys/net/ipv4/ip_unprivileged_port_start", "80");
  const pod = new PodRoot();
  async function passes(text: string) {
    pod.configure(text);
    const { failed, all } = await pod.run(
      "rm -f /dev/shm/*.sock; /usr/sbin/nginx -t -e stderr -c /etc/doks-nginx/nginx.conf",
    );
    return failed ? all : true;
  }
  for (const text of [...FINE, ...RUINOUS.map(([text]) => text)]) {
    expect([text, await passes(text)]).toEqual([text, true]);
  }
  for (const [text] of FATAL) expect([text, await passes(text)]).toEqual([text, expect.stringContaining("[emerg]")]);
});

test("scripts, styles, fonts and fingerprinted files linger for one release, and nothing else does", async () => {
  const lingering = [
    ...["a.js", "b.js.gz", "a.js.map", "deep/er/a.css", "a.woff2", "_next/static/media/a.png"],
    ...["logo-BxK3_a9Z.svg", "logo-a-wrgTda.svg", "logo.3f2a9c1b.png", "5d41402abc4b2a76.jpg", "logo-QW3RT7ZA.png"],
    ...["assets/manual-BxK3_a9Z.pdf", "manual.3f2a9c1b.pdf"],
  ];
  const going = [
    "page.html",
    "a-3f2a9c1b.html",
    "logo.png",
    "prices-internal.pdf",
    "report-20240101.pdf",
    "Annual-Overview.pdf",
    "salaries-FY2024Q1.pdf",
    "report-Q3-Final.xlsx",
    "kept.js.gz",
  ];
  const named = (names: string[]) => Object.fromEntries(names.map((name) => [name, name]));
  const pod = new PodRoot();
  const [first, second] = [await releaseWith(named([...lingering, ...going])), await releaseWith(named(["kept.js"]))];
  await pod.publish(first);
  await pod.publish(second, first);
  await pod.sh(`${PUBLISH} folder ${second.id} ${first.id}`);
  expect(pod.served()).toEqual(named([...lingering, "kept.js"]));
  await pod.publish(await releaseWith(named(["index.html"])), second);
  expect(pod.served()).toEqual(named(["index.html", "kept.js"]));
});

test("a removed file lingers only while the program names its release, and never comes back", async () => {
  const [old, last, today] = await Promise.all(
    ["old", "last", "today"].map((name) => releaseWith({ [`${name}.js`]: name })),
  );
  async function servedAfter(lingering: string, ...before: [Release, Release?][]) {
    const pod = new PodRoot();
    for (const releases of before) await pod.publish(...releases);
    await pod.receive(today);
    await pod.sh(`${PUBLISH} folder ${today.id} ${lingering}`);
    return Object.values(pod.served()).sort();
  }
  // A volume that was away or comes from a backup, and then one whose rules have changed.
  for (const lingering of [last.id, "kept"]) expect(await servedAfter(lingering, [old])).toEqual(["today"]);
  expect(await servedAfter(last.id, [old], [today, old])).toEqual(["today"]);
  expect(await servedAfter("none", [last])).toEqual(["today"]);
  expect(await servedAfter("none", [last], [today, last])).toEqual(["today"]);
  expect(await servedAfter("kept", [last], [today, last])).toEqual(["last", "today"]);
});

test("a removed file that someone has edited or replaced moves out of sight", async () => {
  const [pod, first] = [new PodRoot(), await releaseWith({ "a.html": "", "b/b.js": "", "c.txt": "" })];
  const second = await releaseWith({ "index.html": "B" });
  await pod.publish(first);
  await pod.sh("echo a >> a.html; echo b >> b/b.js; rm c.txt; echo c > c.txt; echo mine > mine.txt");
  await pod.publish(second, first);
  await pod.sh(`${PUBLISH} folder ${second.id} ${first.id}`);
  expect(pod.served()).toEqual({ "index.html": "B", "mine.txt": "mine\n" });
  expect(await pod.sh("cat $(find .doks-nginx/displaced -type f) | sort")).toBe("a\nb\nc");
});

test("an image's files are checked as a folder's are", async () => {
  async function publish(files: Record<string, string | Buffer>) {
    const pod = new PodRoot();
    writeFiles(`${pod.folder}/srv`, { "index.html": "page", ...files });
    const { failed, all } = await pod.run(`sh /etc/doks-nginx/copy.sh /srv; ${PUBLISH} image id none`);
    return failed ? all : Object.keys(pod.served());
  }
  expect(await publish({ "index.html.gz": gzipSync("old page") })).toEqual(["index.html"]);
  const harmless = {
    ".htaccess": "Require all granted\n<FilesMatch a>\nRequire all denied\n</FilesMatch>",
    _headers: "# Basic-Auth: old",
    "a/_redirects": "/a /b",
    "index.html.gz": gzipSync("page"),
  };
  expect(await publish({ ...harmless, "a/lfs.md": "\nversion https://git-lfs.github.com/spec/v1" })).toEqual([
    "a/lfs.md",
    "index.html",
    "index.html.gz",
  ]);
  for (const [name, content] of Object.entries({
    _headers: "/*\n  Basic-Auth: jo:secret",
    "a/_redirects": "/a/* 200! Role=staff",
    "logo.png": "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a",
    "key.pem": "-----BEGIN RSA PRIVATE KEY-----\nb3Bl",
    "both.pem": "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----",
    "a/.htaccess": "Require all denied",
  })) {
    expect(await publish({ [name]: content })).toMatch(`web.content: ./${name} `);
  }
});

describe.each(["folder", "image"])("publishing from a %s, killed at every thirteenth of its steps", (form) => {
  test("finishes by itself, or goes back to the release before", async () => {
    const [first, second] = [await releaseWith(A), await releaseWith(B)];
    const pod = new PodRoot();
    writeFiles(`${pod.folder}/images`, {
      ...Object.fromEntries(
        Object.entries({ A, B }).flatMap(([tag, files]) =>
          Object.entries(files).map(([name, text]) => [`${tag}/${name}`, text]),
        ),
      ),
    });
    const arrive = (tag: "A" | "B") =>
      form === "folder"
        ? pod.receive(tag === "A" ? first : second)
        : pod.sh(`sh /etc/doks-nginx/copy.sh /images/${tag}`);
    const publish = (tag: "A" | "B") =>
      `${PUBLISH} ${form} ${tag === "A" ? `${first.id} ${second.id}` : `${second.id} ${first.id}`}`;

    await arrive("A");
    await pod.sh(`${publish("A")}; echo mine > mine.txt; echo precious > taken.txt`);
    await arrive("B");
    await pod.sh("tar -cf /dev/shm/volume.tar .");

    // The shell expands PS4 before each command that it traces. This one counts, and at last kills every process.
    const countdown = `PS4='$(set +x; echo >>/dev/shm/steps; [ $(wc -l </dev/shm/steps) -lt $KILL_AT ] || kill -9 0)'; set -x`;
    let step = 1;
    // Each try replays the steps before it, so trying every one would take many minutes.
    for (; ; step += 13) {
      pod.configure("", (script) => script.replace(/^set -eu$/m, `set -eu; ${countdown}`));
      const restore = "rm -rf ./* .doks-nginx /dev/shm/steps; tar -xf /dev/shm/volume.tar";
      const { signal } = await pod.run(`${restore}; KILL_AT=${step} ${publish("B")}`);
      if (!signal) break;
      expect([step, signal]).toEqual([step, "SIGKILL"]);

      pod.configure("");
      if (step % 3 === 0) {
        await arrive("A");
        await pod.sh(publish("A"));
        expect([step, pod.served()]).toMatchObject([step, A]);
      } else {
        await pod.sh(publish("B"));
        expect([step, pod.served()]).toEqual([step, A_THEN_B]);
      }
      expect(await pod.sh("cat $(find . -name taken.txt)")).toContain("precious");
    }
    expect(step).toBeGreaterThan(100);
  });
});

test("thousands of files with odd names are published, and withdrawn again", async () => {
  const odd = [" ", "\t", "\n", "\r", "'", '"', "\\", "*", "é", "😀", "-", "_"];
  const files = Object.fromEntries(
    range(6000).map((n) => [`folder ${n % 50}/${odd[n % 12]}${n}${odd[n % 7]}.txt`, ""]),
  );
  const pod = new PodRoot();
  await pod.publish(await releaseWith(files));
  expect(pod.served()).toEqual(files);
  await pod.publish(await releaseWith(A));
  expect(pod.served()).toEqual(A);
});

test("an upload that is cut, spoilt or too big for the volume leaves nothing behind, and says why", async () => {
  const pod = new PodRoot();
  await pod.publish(await releaseWith(A));
  const release = await releaseWith({ "big.bin": randomBytes(3_000_000) });
  const whole = await uploadOf(release);
  const spoilt = Buffer.from(whole).fill(0, 1000, 1010);
  const tooBig = await uploadOf(await releaseWith({ "big.bin": randomBytes(9_000_000) }));
  const attempts: [Buffer, number, RegExp][] = [
    [whole.subarray(0, 2_500_000), 1, /^$/],
    [spoilt, 1, /intact/],
    [whole, 7000, /web\.storage/],
    [tooBig, 1, /web\.storage/],
  ];
  for (const [input, kilobytes, cause] of attempts) {
    expect(await pod.run(`${RECEIVE} ${release.id} ${kilobytes}`, input)).toMatchObject({
      failed: true,
      all: expect.stringMatching(cause),
    });
    expect([pod.served(), await pod.sh("ls -A .doks-nginx/archives | wc -l")]).toEqual([A, "1"]);
  }
});

test("an archive with other contents than its name says is thrown away", async () => {
  const pod = new PodRoot();
  const [real, other] = [await releaseWith(A), await releaseWith(mapValues(A, (text) => text.toUpperCase()))];
  await pod.sh(`${RECEIVE} ${real.id} 1`, await uploadOf(other));
  const { all } = await pod.run(
    `${PUBLISH} folder ${real.id} & until [ -f /dev/shm/waiting ]; do sleep 0.1; done; kill -9 0`,
  );
  expect([all, pod.served(), await pod.sh("ls .doks-nginx/archives")]).toEqual([
    expect.stringContaining("hash"),
    {},
    "",
  ]);
});

test("a restart puts back a published file that someone edited, and keeps the edit aside", async () => {
  const [pod, release] = [new PodRoot(), await releaseWith(A)];
  await pod.publish(release);
  await pod.sh(`echo edited > index.html; ${PUBLISH} folder ${release.id}`);
  expect([pod.served(), await pod.sh("cat .doks-nginx/displaced/*/index.html")]).toEqual([A, "edited"]);
});

test("a fetch from a peer that stops sending is given up, and one that is only slow is not", async () => {
  const [pod, release] = [new PodRoot(), await releaseWith({ "big.bin": randomBytes(200_000).toString("hex") })];
  const archive = await buffer(await archiveOf(release, () => undefined));
  // The pod asks twice for each fetch: whether the peer has the archive, and for the archive.
  let requests = 0;
  async function answer(_: unknown, response: http.ServerResponse) {
    const stalls = ++requests === 2;
    response.writeHead(200, { "content-length": archive.length });
    for (const piece of range(stalls ? 1 : 7)) {
      response.write(archive.subarray((archive.length * piece) / 7, (archive.length * (piece + 1)) / 7));
      await sleep(1000);
    }
    if (!stalls) response.end();
  }
  const peer = http.createServer((...args) => void answer(...args)).listen(8082, "127.0.0.1");
  fs.writeFileSync(`${pod.folder}/bin/getent`, "#!/bin/sh\necho 127.0.0.1 peers", { mode: 0o755 });

  const printed = await pod.sh(`${PUBLISH} folder ${release.id}`).finally(() => peer.close().closeAllConnections());
  expect([printed, requests]).toEqual([expect.stringContaining("has stopped sending"), 4]);
  expect(Object.keys(pod.served())).toEqual(["big.bin"]);
});

describe("on the real cluster,", () => {
  const read = (file: string) => fs.readFileSync(`${process.env.SANDBOX}/${file}`, "utf8");
  const access = {
    server: "https://localhost:6443",
    certificateAuthority: btoa(read("certificates/apiserver.crt")),
    token: read("administrator.csv").split(",")[0],
  };
  describeContract(
    kubernetesClient(() => Promise.resolve(access)),
    eventually,
  );
});
