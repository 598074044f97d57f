// prod as each version deployed it, under today's code.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { omit, partition } from "lodash";
import { DISTANT_SCHEDULE } from "../backup-schedule";
import { findingsIn } from "../mocks/findings";
import { commandsOf, unpackVersion, VERSIONS } from "../versions";
import { listed, succeeds, type Listed } from "./commands";
import { Stack } from "./stack";
import {
  api,
  deleteCluster,
  eventually,
  fromPod,
  get,
  identities,
  inPod,
  kubectl,
  leaveData,
  liveCluster,
  rolledOut,
  writeFiles,
} from "./world";

const URL = "https://www.example.com";

/** The scenario `conversion` upgrades the version that kept releases. */
const WITHOUT_RELEASES = VERSIONS.filter((version) => !commandsOf(version)?.releasesJson);

describe.each(WITHOUT_RELEASES)("a stack that %s deployed", (version) => {
  const today = new Stack("prod");
  let deployed: Awaited<ReturnType<typeof identities>>;
  let outputs: Record<string, string>;
  let expectData: () => Promise<void>;
  let kept: Listed[];
  const hasCommands = commandsOf(version) !== undefined;

  /** A backup, a retained volume, a resized pool, and a second release of the site. */
  async function useCommands(released: Stack) {
    const run = (...args: string[]) =>
      execa("node", ["--require", "tsx/cjs", "src/cli/main.ts", ...args], { cwd: released.folder, timeout: 200_000 });
    await run("backup", "prod");
    await inPod(0, "echo retained > mine.txt");
    await run("restore", "prod", "--yes");
    await run("resize", "prod", "s-4vcpu-8gb", "--yes");
    fs.rmSync(path.join(released.folder, "site/old.3f2a9c1b.js"));
    await released.up();
    await rolledOut();
    kept = JSON.parse((await run("backups", "prod", "--json")).stdout);
  }

  beforeAll(async () => {
    const released = new Stack("prod", unpackVersion(version, path.join(process.env.TMPDIR!, version)));
    writeFiles(path.join(released.folder, "site"), {
      "index.html": "our page",
      "old.3f2a9c1b.js": "old",
      "old.txt": "old",
    });
    await released.init();
    released.edit({
      "web.replicas": 1,
      "cluster.nodePool": { size: "s-2vcpu-4gb", nodeCount: 1 },
      "cluster.nodePools.extra": { size: "s-2vcpu-2gb", nodeCount: 1 },
      "cluster.routingAgent": { enabled: true },
      "web.content": "site",
      "web.loadBalancer": { hostname: "www.example.com" },
      "web.nginx": "location / { add_header X-Team web; try_files $uri $uri/ =404; }",
      "web.storage": "2Gi",
      ...(hasCommands && { "web.backups": { schedule: DISTANT_SCHEDULE } }),
    });
    // 26b5c21 crashes now and then, when the container that it has sent the site to ends under a command.
    await released.up().catch(() => released.up());
    expectData = await leaveData(1);
    if (hasCommands) await useCommands(released);
    deployed = await identities();
    outputs = await released.outputs();

    fs.copyFileSync(released.file, today.file);
    // A version that has published twice keeps its folder, and so what lingers from the one before.
    writeFiles("site", { "index.html": "our page", ...(hasCommands && { "old.txt": "old" }) });
  });

  // The next version needs the sandbox's one cluster, and the stack's name.
  afterAll(async () => {
    if (version === WITHOUT_RELEASES.at(-1)) return;
    await deleteCluster();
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
    expect(await today.refusal({ "web.storage": "1Gi", "web.content": undefined })).toEqual([
      "volumes-cannot-shrink web.storage",
      "key-left-out web.content",
    ]);
  });

  test("keeps all that holds data or an address, and its outputs", async () => {
    await today.up();
    await rolledOut();
    const { records, ...now } = await identities();
    const [ipv4, ipv6] = partition(records, { type: "A" });
    expect([{ ...now, records: ipv4 }, ipv6.length]).toEqual([deployed, 1]);
    expect(await today.outputs()).toMatchObject(omit(outputs, "applied", "kubeconfig"));
    // What another stack has kept of the earlier kubeconfig goes on working.
    const kubeconfig = path.join(process.env.TMPDIR!, "kubeconfig");
    fs.writeFileSync(kubeconfig, outputs.kubeconfig);
    expect(await kubectl(`--kubeconfig=${kubeconfig}`, "get", "pods")).toContain("web-0");
    expect(await liveCluster()).toMatchObject({ routing_agent: { enabled: true } });
    const page = { status: 200, text: "our page", headers: { "x-team": "web" } };
    await eventually(async () => expect(await get(URL)).toMatchObject(page), 10);
    await expectData();
    expect([(await get(`${URL}/old.3f2a9c1b.js`)).status, (await get(`${URL}/old.txt`)).status]).toEqual([
      200,
      hasCommands ? 200 : 404,
    ]);
  });

  if (hasCommands) {
    test("lists the same backups and retained volumes, and restores each kind", async () => {
      expect(kept.map(({ pod, kind }) => `${kind} ${pod}`)).toEqual(["backup 0", "volume 0"]);
      expect(await listed("prod")).toMatchObject(
        kept.map(({ id, pod, kind, ready }) => ({ id, pod, kind, ready, uncertain: false })),
      );
      for (const [{ id }, text] of [
        [kept[1], "retained\n"],
        [kept[0], "data-0\n"],
      ] as const) {
        await succeeds("restore", "prod", "--from", id, "--yes");
        expect((await fromPod(0, "/mine.txt")).text).toBe(text);
      }
    });
  }

  test("then has nothing left to do", () => today.plansNothing("--refresh"));
});
