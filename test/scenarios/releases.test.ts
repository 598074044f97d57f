// prod as each release deployed it, under today's code.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { findingsIn } from "../findings";
import { commandsOf, RELEASES, unpackRelease } from "../releases";
import { listed, succeeds, type Listed } from "./commands";
import { Stack } from "./stack";
import { api, fromPod, get, identities, inPod, leaveData, liveCluster, rolledOut, writeFiles } from "./world";

const URL = "https://www.example.com";

describe.each(RELEASES)("a stack that %s deployed", (release) => {
  const today = new Stack("prod");
  let deployed: Awaited<ReturnType<typeof identities>>;
  let outputs: object;
  let expectData: () => Promise<void>;
  let kept: Listed[];
  const hasCommands = commandsOf(release) !== undefined;

  /** A backup, a retained volume, a resized pool, and a second release of the site. */
  async function useCommands(released: Stack) {
    const run = (...args: string[]) =>
      execa("node", ["--require", "tsx/cjs", "src/cli/main.ts", ...args], { cwd: released.folder, timeout: 200_000 });
    await run("backup", "prod");
    await inPod(1, "echo retained > mine.txt");
    await run("restore", "prod", "--pod", "1", "--yes");
    await run("resize", "prod", "s-4vcpu-8gb", "--yes");
    fs.rmSync(path.join(released.folder, "site/old.js"));
    await released.up();
    await rolledOut();
    kept = JSON.parse((await run("backups", "prod", "--json")).stdout);
  }

  beforeAll(async () => {
    const released = new Stack("prod", unpackRelease(release, path.join(process.env.TMPDIR!, release)));
    writeFiles(path.join(released.folder, "site"), { "index.html": "our page", "old.js": "old", "old.txt": "old" });
    await released.init();
    released.edit({
      "web.replicas": 2,
      "cluster.nodePool": { size: "s-2vcpu-4gb", nodeCount: 2 },
      "cluster.nodePools.extra": { size: "s-2vcpu-2gb", nodeCount: 1 },
      "cluster.routingAgent": { enabled: true },
      "web.content": "site",
      "web.loadBalancer": { hostname: "www.example.com" },
      "web.nginx": "location / { add_header X-Team web; try_files $uri $uri/ =404; }",
      "web.storage": "2Gi",
    });
    await released.up();
    expectData = await leaveData(2);
    if (hasCommands) await useCommands(released);
    deployed = await identities();
    outputs = await released.outputs();

    fs.copyFileSync(released.file, today.file);
    // A release that has published twice keeps its folder, and so what lingers from the one before.
    writeFiles("site", { "index.html": "our page", ...(hasCommands && { "old.txt": "old" }) });
  });

  // The next release needs the sandbox's one cluster, and the stack's name.
  afterAll(async () => {
    if (release === RELEASES.at(-1)) return;
    await api("DELETE", `kubernetes/clusters/${(await liveCluster()).id}/destroy_with_associated_resources/dangerous`);
    for (const { id } of (await api("GET", "domains/example.com/records")).domain_records) {
      await api("DELETE", `domains/example.com/records/${id}`);
    }
    for (const { id } of (await api("GET", "certificates")).certificates) await api("DELETE", `certificates/${id}`);
    await today.pulumi("stack", "rm", "--yes", "--force");
    fs.rmSync("site", { recursive: true });
  });

  test("is guarded from its first preview", async () => {
    const revert = today.edit({
      protect: false,
      "cluster.region": "fra1",
      "cluster.nodePools.extra.size": "s-2vcpu-4gb",
      "web.namespace": "other",
    });
    const output = await today.fails("preview").finally(revert);
    expect(findingsIn(output, "error")).toEqual([
      "rebuild web.namespace",
      "rebuild cluster.region",
      "rebuild cluster.nodePools.extra.size",
    ]);
    expect(await today.refusal({ "web.storage": "1Gi" })).toEqual(["volumes-cannot-shrink web.storage"]);
  });

  test("keeps all that holds data or an address, and its outputs", async () => {
    await today.pulumi("up", "--yes");
    await rolledOut();
    expect(await identities()).toEqual(deployed);
    expect(await today.outputs()).toMatchObject(outputs);
    expect(await liveCluster()).toMatchObject({ routing_agent: { enabled: true } });
    expect(await get(URL)).toMatchObject({ status: 200, text: "our page", headers: { "x-team": "web" } });
    await expectData();
    expect([(await get(`${URL}/old.js`)).status, (await get(`${URL}/old.txt`)).status]).toEqual([
      200,
      hasCommands ? 200 : 404,
    ]);
  });

  if (hasCommands) {
    test("lists the same backups and retained volumes, and restores each kind", async () => {
      expect(kept.map(({ pod, kind }) => `${kind} ${pod}`)).toEqual(["backup 0", "backup 1", "volume 1"]);
      expect(await listed("prod")).toMatchObject(
        kept.map(({ id, pod, kind, ready }) => ({ id, pod, kind, ready, uncertain: false })),
      );
      await inPod(0, "rm mine.txt");
      await succeeds("restore", "prod", "--pod", "0", "--yes");
      await succeeds("restore", "prod", "--from", kept[2].id, "--yes");
      expect([(await fromPod(0, "/mine.txt")).text, (await fromPod(1, "/mine.txt")).text]).toEqual([
        "data-0\n",
        "retained\n",
      ]);
    });
  }

  test("then has nothing left to do", () => today.plansNothing("--refresh"));
});
