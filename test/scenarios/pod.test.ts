// The pod's scripts and nginx's settings, in the image's own file system, and the API server's contract. No stack.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import execa from "execa";
import { range } from "lodash";
import { kubernetesClient } from "../../src/clients/kubernetes/client";
import { listingOf } from "../../src/releases/compare";
import type { KeptRelease } from "../../src/releases/live";
import type { Release } from "../../src/releases/release";
import { describeContract } from "../kubernetes-contract";
import { FATAL, FINE, RUINOUS } from "../nginx-samples";
import { PodRoot, releaseWith, SETTINGS } from "./pod-root";
import { eventually, writeFiles } from "./world";
import "./stack";

const PUBLISH = "sh /etc/doks-nginx/publish.sh";
const A = { "index.html": "A", "assets/app-A.js": "a", "old/page.html": "old", swap: "a file" };
const B = { "index.html": "B", "assets/app-B.js": "b", "swap/index.html": "a folder", "taken.txt": "published" };
const ODD = [" ", "\t", "\n", "\r", "'", '"', "\\", "*", "é", "😀", "-", "_"];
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
  await pod.start();
  expect(pod.served()).toEqual(named([...lingering, "kept.js"]));
  await pod.publish(await releaseWith(named(["index.html"])), second);
  expect(pod.served()).toEqual(named(["index.html", "kept.js"]));
});

test("a removed file lingers only while the program names its release, and never comes back", async () => {
  const [old, last, today] = await Promise.all(
    ["old", "last", "today"].map((name) => releaseWith({ [`${name}.js`]: name })),
  );
  async function servedAfter(lingering: Release | undefined, ...before: [Release, Release?][]) {
    const pod = new PodRoot();
    for (const releases of before) await pod.publish(...releases);
    await pod.publish(today, lingering);
    return Object.values(pod.served()).sort();
  }
  // A volume that was away or comes from a backup, and then one whose rules have changed.
  expect(await servedAfter(last, [old])).toEqual(["today"]);
  expect(await servedAfter(last, [old], [today, old])).toEqual(["today"]);
  expect(await servedAfter(undefined, [last])).toEqual(["today"]);
  expect(await servedAfter(undefined, [last], [today, last])).toEqual(["today"]);
  expect(await servedAfter(last, [last], [today, last])).toEqual(["last", "today"]);
});

test("a running pod adds the new names, then swaps the changed files, and only then drops the old ones", async () => {
  const pod = new PodRoot();
  const [first, second] = [
    await releaseWith({ ...A, "folder/a.txt": "a", "same.txt": "same" }),
    await releaseWith({ ...B, folder: "a file", "same.txt": "same" }),
  ];
  await pod.publish(first);
  await pod.sh(
    "echo mine > mine.txt; echo mine > old/mine.txt; echo mine > folder/mine.txt; echo precious > taken.txt",
  );
  expect(await pod.send(second)).toMatch(/^Sending 5 files/);
  let printed = "";
  async function after(step: "add" | "swap" | "drop") {
    await pod.volume.follow(
      SETTINGS,
      pod.targetFor(second.id, { step, from: first.id, lingering: first.id }),
      (line) => (printed += line),
    );
    return pod.served();
  }
  expect(await after("add")).toMatchObject({ "index.html": "A", "assets/app-B.js": "b", "old/page.html": "old" });
  expect(await after("swap")).toMatchObject({ ...B, "old/page.html": "old" });
  expect(await after("drop")).toEqual({ ...A_THEN_B, folder: "a file", "same.txt": "same", "old/mine.txt": "mine\n" });
  expect(await pod.sh("cat $(find .doks-nginx/displaced -type f) | sort")).toBe("mine\nprecious");
  expect(printed).toMatch(/displaced\/: .*"taken\.txt"/);
});

test("a pod takes no lower sequence of the same epoch, nor a release that comes with other settings", async () => {
  const [pod, first, second] = [new PodRoot(), await releaseWith(A), await releaseWith(B)];
  const page = () => pod.served()["index.html"];
  await pod.publish(second);
  await pod.publish(first);
  await pod.send(second);
  await pod.volume.follow(SETTINGS, pod.targetFor(second.id, { sequence: 1 }));
  await pod.volume.follow(SETTINGS, pod.targetFor(second.id, { settings: "newer" }));
  pod.mount(second.id, { settings: "newer", outgoing: { settings: SETTINGS, id: first.id } });
  await pod.start();
  expect(page()).toBe("A");
  // An absent record removes no file.
  await pod.sh("rm /dev/shm/target");
  fs.rmSync(`${pod.folder}/etc/doks-nginx-live`, { recursive: true });
  await pod.start();
  expect(pod.served()).toEqual(A);
  await pod.volume.follow(SETTINGS, pod.targetFor(second.id, { epoch: "other", sequence: 1 }));
  expect(page()).toBe("B");
});

test("kept releases share their files, are checked before they go live again, and give way when room is short", async () => {
  const [pod, shared] = [new PodRoot(), randomBytes(1_000_000)];
  const releases: KeptRelease[] = [];
  async function publish(own: number) {
    // busybox orders by whole seconds, and no two runs of `up` fit into one.
    await sleep(1100);
    const release = await releaseWith({ "shared.bin": shared, "own.bin": randomBytes(own) });
    releases.unshift({ id: release.id, createdAt: new Date(), files: 2, bytes: 0, settings: SETTINGS });
    await pod.send(release);
    return (await pod.volume.follow(SETTINGS, pod.targetFor(release.id, { releases }))).kept;
  }
  for (let count = 0; count < 4; count++) await publish(800_000);
  expect(await publish(10)).toHaveLength(5);

  const [, { id: before }, { id: damaged }] = releases;
  await pod.sh(
    `cd .doks-nginx/kept/${damaged}/files; touch -r own.bin /dev/shm/date; echo rot >> own.bin; touch -r /dev/shm/date own.bin`,
  );
  expect([(await pod.volume.fetch(before)).isStaged, (await pod.volume.fetch(damaged)).isStaged]).toEqual([
    true,
    false,
  ]);
  const kept = await publish(2_400_000);
  expect([kept.includes(releases[1].id), kept.includes(releases[5].id)]).toEqual([true, false]);
});

test("a pod that waits for its release goes at once on the image's stop signal", async () => {
  const pod = new PodRoot();
  const start = execa(
    "chroot",
    [pod.folder, "unshare", "-pf", "sh", "/etc/doks-nginx/publish.sh", "folder", SETTINGS],
    { reject: false, timeout: 20_000 },
  );
  await eventually(() => Promise.resolve(expect(fs.existsSync(`${pod.folder}/dev/shm/waiting`)).toBe(true)));
  process.kill(Number(fs.readFileSync(`/proc/${start.pid}/task/${start.pid}/children`, "utf8")), "SIGQUIT");
  expect(await start).toMatchObject({ exitCode: 1, timedOut: false });
});

test("a removed file that someone has edited or replaced moves out of sight", async () => {
  const [pod, first] = [new PodRoot(), await releaseWith({ "a.html": "", "b/b.js": "", "c.txt": "" })];
  const second = await releaseWith({ "index.html": "B" });
  await pod.publish(first);
  await pod.sh("echo a >> a.html; echo b >> b/b.js; rm c.txt; echo c > c.txt; echo mine > mine.txt");
  await pod.publish(second, first);
  await pod.start();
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

describe.each(["folder", "image"])("publishing from a %s, killed at every forty-first of its steps", (form) => {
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
    async function arrive(tag: "A" | "B") {
      const [release, before] = tag === "A" ? [first, second] : [second, first];
      if (form === "image") return void (await pod.sh(`sh /etc/doks-nginx/copy.sh /images/${tag}`));
      await pod.send(release);
      pod.mount(release.id, { lingering: before.id });
    }
    const publish = (tag: "A" | "B") =>
      `${PUBLISH} ${form} ${form === "folder" ? SETTINGS : tag === "A" ? `${first.id} ${second.id}` : `${second.id} ${first.id}`}`;

    await arrive("A");
    await pod.sh(`${publish("A")}; echo mine > mine.txt; echo precious > taken.txt`);
    await arrive("B");
    await pod.sh("tar -cf /dev/shm/volume.tar .");

    // The shell expands PS4 before each command that it traces. This one counts, and at last kills every process.
    const countdown = `PS4='$(set +x; echo >>/dev/shm/steps; [ $(wc -l </dev/shm/steps) -lt $KILL_AT ] || kill -9 0)'; set -x`;
    let step = 1;
    // Each try replays the steps before it, so trying every one would take many minutes.
    for (; ; step += 41) {
      if (form === "folder") pod.mount(second.id, { lingering: first.id });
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
  const files = Object.fromEntries(
    range(6000).map((n) => [`folder ${n % 50}/${ODD[n % 12]}${n}${ODD[n % 7]}.txt`, ""]),
  );
  const pod = new PodRoot();
  await pod.publish(await releaseWith(files));
  expect(pod.served()).toEqual(files);
  await pod.publish(await releaseWith(A));
  expect(pod.served()).toEqual(A);
});

test("an upload that is cut, spoilt or too big for the volume leaves the site as it was, and says why", async () => {
  const pod = new PodRoot();
  await pod.publish(await releaseWith(A));
  const attempts: [number, (input: Buffer) => Buffer, RegExp][] = [
    [3_000_000, (input) => input.subarray(0, 2_500_000), /^$/],
    [3_000_000, (input) => (input.length > 2000 ? input.fill(0, 1000, 1010) : input), /intact/],
    [5_000_000, (input) => input, /web\.storage/],
  ];
  for (const [bytes, spoil, cause] of attempts) {
    pod.spoil = spoil;
    await expect(pod.send(await releaseWith({ "big.bin": randomBytes(bytes) }))).rejects.toThrow(cause);
    expect([pod.served(), Number(await pod.sh("du -sk . | cut -f 1")) < 200]).toEqual([A, true]);
  }
});

describe("from a peer", () => {
  /** Serves another pod's volume as its nginx would. The first address of the two has no pod behind it. */
  async function withPeer(
    pod: PodRoot,
    peer: PodRoot,
    send = (bytes: Buffer, response: http.ServerResponse): unknown => response.end(bytes),
  ) {
    const asked: string[] = [];
    const server = http.createServer(({ url = "" }, response) => {
      const file = `${peer.html}/.doks-nginx${decodeURIComponent(url)}`;
      asked.push(url);
      if (!fs.existsSync(file)) return void response.writeHead(404).end();
      const bytes = fs.readFileSync(file);
      send(bytes, response.writeHead(200, { "content-length": bytes.length }));
    });
    server.listen(8082, "127.0.0.2");
    const getent = '#!/bin/sh\necho 127.0.0.1 peers; [ "$1" = hosts ] || echo 127.0.0.2 peers';
    fs.writeFileSync(`${pod.folder}/bin/getent`, getent);
    const printed = await pod.start().finally(() => server.close().closeAllConnections());
    return { asked, printed };
  }

  test.each([
    ["the archive that it was sent", 0],
    ["each file, where it has none", 120],
  ])("a new pod takes %s", async (_, downloads) => {
    const files = Object.fromEntries(range(120).map((n) => [`a ${n % 3}/${ODD[n % 12]}${n}%41?#.txt`, String(n)]));
    const [pod, peer, release] = [new PodRoot(), new PodRoot(), await releaseWith(files)];
    await peer.publish(release);
    if (downloads > 0) await peer.sh("rm .doks-nginx/kept/*/archive.tar.gz");
    pod.mount(release.id);
    const { asked } = await withPeer(pod, peer);
    expect([pod.served(), asked.filter((url) => url.includes("/files/")).length]).toEqual([files, downloads]);
    expect((await pod.volume.list()).files).toEqual(listingOf(release));
  });

  test("a restart puts back a published file that someone edited, and keeps the edit aside", async () => {
    const [pod, peer, release] = [new PodRoot(), new PodRoot(), await releaseWith(A)];
    for (const one of [pod, peer]) await one.publish(release);
    await pod.sh("echo edited > index.html");
    await pod.start();
    expect(pod.served()["index.html"]).toBe("edited\n");
    await withPeer(pod, peer);
    expect([pod.served(), await pod.sh("cat .doks-nginx/displaced/*/index.html")]).toEqual([A, "edited"]);
  });

  test("a file that stops coming or has other bytes is given up, and one that is only slow is not", async () => {
    const big = randomBytes(100_000).toString("hex");
    const [pod, peer, release] = [new PodRoot(), new PodRoot(), await releaseWith({ "big.bin": big })];
    await peer.publish(release);
    pod.mount(release.id);
    let tries = 0;
    const { printed } = await withPeer(pod, peer, async (bytes, response) => {
      if (bytes.length < big.length) return response.end(bytes);
      if (++tries === 1) return response.write(bytes.subarray(0, 1000));
      if (tries === 2) return response.end(bytes.reverse());
      for (const piece of range(7)) {
        response.write(bytes.subarray((bytes.length * piece) / 7, (bytes.length * (piece + 1)) / 7));
        await sleep(1000);
      }
      return response.end();
    });
    expect([printed, tries, pod.served()]).toEqual([
      expect.stringMatching(/has stopped sending[^]*hash/),
      3,
      { "big.bin": big },
    ]);
  });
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
