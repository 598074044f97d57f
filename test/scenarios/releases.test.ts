// prod as each release deployed it, under today's code.
import fs from "node:fs";
import path from "node:path";
import { findingsIn } from "../findings";
import { RELEASES, unpackRelease } from "../releases";
import { Stack } from "./stack";
import { get, identities, leaveData, liveCluster, rolledOut, writeFiles } from "./world";

const URL = "https://www.example.com";

describe.each(RELEASES)("a stack that %s deployed", (release) => {
  const today = new Stack("prod");
  let deployed: Awaited<ReturnType<typeof identities>>;
  let outputs: object;
  let expectData: () => Promise<void>;

  beforeAll(async () => {
    const released = new Stack("prod", unpackRelease(release, path.join(process.env.TMPDIR!, release)));
    writeFiles(path.join(released.folder, "site"), { "index.html": "our page", "old.js": "old", "old.txt": "old" });
    await released.init();
    released.edit({
      "cluster.nodePools.extra": { size: "s-2vcpu-2gb", nodeCount: 1 },
      "cluster.routingAgent": { enabled: true },
      "web.content": "site",
      "web.loadBalancer": { hostname: "www.example.com" },
      "web.nginx": "location / { add_header X-Team web; try_files $uri $uri/ =404; }",
      "web.storage": "2Gi",
    });
    await released.up();
    expectData = await leaveData(3);
    deployed = await identities();
    outputs = await released.outputs();

    fs.copyFileSync(released.file, today.file);
    writeFiles("site", { "index.html": "our page" });
  });

  // The next release needs the sandbox's one cluster, and the stack's name.
  afterAll(async () => {
    today.edit({ protect: false, "cluster.destroyAllAssociatedResources": true });
    await today.up();
    await today.destroy();
    await today.pulumi("stack", "rm", "--yes");
  }, 400_000);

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
    expect([(await get(`${URL}/old.js`)).status, (await get(`${URL}/old.txt`)).status]).toEqual([200, 404]);
  });

  test("then has nothing left to do", () => today.plansNothing("--refresh"));
});
