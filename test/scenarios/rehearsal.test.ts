// `npm start`, seen from the machine. This is the one scenario that runs outside a sandbox.
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import execa from "execa";
import { CHECKOUT, copyCheckout } from "../sandbox/checkout";
import { eventually, get, writeFiles } from "./world";

const STACK_FILE = `config:
  doks-nginx:cluster:
    version: "1.33"
  doks-nginx:web:
    replicas: 1
    content: dist
    loadBalancer: { hostname: www.our-own.test }
    nginx: location = /old { return 301 https://www.our-own.test/about; }
`;

test("it takes the default stack from its first day to its last", async () => {
  const { exitCode, all } = await execa("npm", ["start"], { all: true, reject: false });
  expect([exitCode, all]).toEqual([0, expect.stringMatching(/GET http:..web-0\S+: 200[^]*\$ cloud bill/)]);
}, 300_000);

test("with --keep it serves the user's own site under their own stack file on loopback, and each new build, until Ctrl-C", async () => {
  const project = fs.mkdtempSync(path.join(os.tmpdir(), "rehearsal-"));
  copyCheckout(project);
  fs.symlinkSync(path.join(CHECKOUT, "node_modules"), path.join(project, "node_modules"));
  writeFiles(project, { "Pulumi.ours.yaml": STACK_FILE, "dist/index.html": "our page", "dist/about.html": "about us" });

  // In a process group of its own, as in a terminal.
  const start = execa("npm", ["start", "--", "ours", "--keep"], {
    cwd: project,
    detached: true,
    all: true,
    reject: false,
  });
  let printed = "";
  start.all!.on("data", (text: Buffer) => (printed += text.toString()));
  const address = () => /The site is at (http:\/\/127\.0\.0\.1:\d+)\//.exec(printed)?.[1];
  try {
    while (!address() && start.exitCode === null) await Promise.race([once(start.all!, "data"), start]);
    expect(printed).toContain("The site is at");
    expect([(await get(`${address()}/`)).text, (await get(`${address()}/about`)).text]).toEqual([
      "our page",
      "about us",
    ]);
    expect((await get(`${address()}/old`)).headers.location).toBe("/about");
    fs.rmSync(path.join(project, "dist"), { recursive: true });
    writeFiles(project, { "dist/index.html": "built anew" });
    await eventually(async () => expect((await get(`${address()}/`)).text).toBe("built anew"));
    expect(start.exitCode).toBeNull();
  } finally {
    if (start.exitCode === null) process.kill(-start.pid!, "SIGINT");
    await start;
    fs.rmSync(project, { recursive: true });
  }
  await eventually(() => expect(get(`${address()}/`)).rejects.toThrow("ECONNREFUSED"), 20);
}, 300_000);
