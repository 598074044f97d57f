// Releases and rollbacks on a cluster in memory. The scenario `releases` runs them on a real one.
import fs from "node:fs";
import path from "node:path";
import execa from "execa";
import { range } from "lodash";
import { ApiError } from "../src/clients/errors";
import { listReleases } from "../src/releases/commands/list";
import { rollback, type RollbackRequest } from "../src/releases/commands/rollback";
import { listingOf } from "../src/releases/compare";
import { readRunningSite } from "../src/report/running-site";
import {
  atEveryStep,
  backingUp,
  breakPods,
  declared,
  failure,
  restoring,
  succeeds,
  worldWith,
} from "./memory/commands";
import { checkLinks, idOf, projectWith, publishing, releaseIn, releaseNamed } from "./memory/folders";
import { siteOf } from "./memory/releases";
import type { RunOptions, World } from "./memory/world";
import { deploy, type Options } from "./mocks/deploy";

const rollingBack = (world: World, request: RollbackRequest = {}, options?: RunOptions) =>
  world.run((stack) => rollback(stack, request), options);
const podIds = (world: World) => world.sitePods().map(({ metadata }) => metadata.uid as string);
const listed = async (world: World) =>
  JSON.parse((await succeeds(world.run((stack) => listReleases(stack, { json: true })))).output);
const expectLive = async (world: World, text: string) =>
  expect(world.releases()).toEqual(Array(world.sitePods().length).fill(await idOf(text)));

async function problemsOf(world: World) {
  let problems = "";
  await succeeds(
    world.run(
      async (stack) =>
        (problems = (await readRunningSite(stack)).problems!.filter((one) => !one.includes("no tag")).join("\n")),
    ),
  );
  return problems;
}

/** It has served "first", and then these. From then on no link may break. */
async function serving(replicas: number, ...texts: string[]) {
  const world = await worldWith({ replicas });
  world.watch = () => checkLinks(world);
  for (const text of texts) await succeeds(publishing(world, text));
  return world;
}

describe("killed after each of its changes", () => {
  test.each([
    ["the same folder", "B"],
    ["another folder", "C"],
    ["the folder before", "first"],
  ])("a release is named as unfinished, and an up of %s ends it with no restart", async (_, next) => {
    const kills = await atEveryStep(async (killAfter) => {
      const world = await serving(3);
      const pods = podIds(world);
      const { ending, changes } = await publishing(world, "B", { killAfter });
      const isDone = changes.some((change) => change.includes('\\"step\\":\\"done'));
      expect((await problemsOf(world)).includes("[release-unfinished]")).toBe(!isDone);
      await succeeds(publishing(world, next));
      await expectLive(world, next);
      expect([podIds(world), await problemsOf(world)]).toEqual([pods, ""]);
      return ending === "killed";
    });
    expect(kills).toBeGreaterThan(15);
  });

  test("a pod that comes back on an empty volume meanwhile breaks no link", async () => {
    await atEveryStep(async (killAfter) => {
      const world = await serving(3);
      const { ending } = await publishing(world, "B", { killAfter });
      world.kubernetes.remove(world.kubernetes.find("PersistentVolumeClaim", "www-web-1"));
      world.kubernetes.remove(world.kubernetes.find("Pod", "web-1"));
      // Once the drop has begun, the new pod lacks the assets that linger, and asks its peers for those.
      if (world.releases().every((id) => id === world.releases()[0])) world.settle();
      await succeeds(publishing(world, "B"));
      world.settle();
      await expectLive(world, "B");
      return ending === "killed";
    });
  });

  test("a rollback goes on, and not one further", async () => {
    const kills = await atEveryStep(async (killAfter) => {
      const world = await serving(2, "B", "C");
      const { ending, changes } = await rollingBack(world, {}, { killAfter });
      if (!changes.some((change) => change.includes('\\"step\\":\\"done'))) await succeeds(rollingBack(world));
      await expectLive(world, "B");
      return ending === "killed";
    });
    expect(kills).toBeGreaterThan(10);
  });

  test("a build that breaks the home page never ends up live", async () => {
    await atEveryStep(async (killAfter) => {
      const world = await serving(2, "B");
      world.brokenReleases.add(await idOf("bad"));
      const { ending } = await publishing(world, "bad", { killAfter });
      expect(await publishing(world, "bad")).toMatchObject(failure("went back to"));
      await expectLive(world, "B");
      expect(siteOf(world, world.serving()[0]).previous).toBe(await idOf("first"));
      return ending === "killed";
    });
  });
});

test("the folder is sent to one pod, and to the others only if they cannot reach it", async () => {
  const world = await serving(3);
  const uploads = async (text: string) => (await succeeds(publishing(world, text))).output.match(/Sending/g)?.length;
  expect([await uploads("B"), await uploads("B")]).toEqual([1, undefined]);
  world.canReachPeers = false;
  expect(await uploads("C")).toBe(3);
});

test("a pod that was down catches up by itself, and lets no older release's assets linger", async () => {
  const world = await serving(2);
  breakPods(world, "web-0");
  for (const text of ["B", "C"]) await succeeds(publishing(world, text));
  world.broken.clear();
  world.settle();
  await expectLive(world, "C");
  expect(siteOf(world, world.kubernetes.find("Pod", "web-0")).previous).toBeUndefined();
});

test.each([503, 429, 0])("a release goes on after a %i at each call", async (status) => {
  const [world, failed] = [await serving(2), new Set<string>()];
  function onCall(call: string) {
    const kind = call.replace(/"renewTime.*/, "");
    if (failed.size < failed.add(kind).size) {
      throw call.startsWith("exec") ? new Error("cut") : new ApiError(status, "not now");
    }
  }
  await succeeds(publishing(world, "B", { onCall }));
  await expectLive(world, "B");
});

test("two releases at once do not mix", async () => {
  const world = await serving(3);
  await Promise.all(["B", "C"].map(idOf));
  const outcomes = await Promise.all(["B", "C"].map((text) => succeeds(publishing(world, text))));
  expect(outcomes[1].output).toContain("Waiting for a release");
  await expectLive(world, "C");
});

test("a rejected build fails each up until another replaces it, and one whose home page failed before goes out", async () => {
  const world = await serving(2, "B");
  for (const text of ["bad", "worse"]) world.brokenReleases.add(await idOf(text));
  await publishing(world, "bad");
  expect(await publishing(world, "bad")).toMatchObject({ ...failure("DOKS_NGINX_ALLOW=no-home-page"), changes: [] });
  expect([await problemsOf(world), (await listed(world)).length]).toEqual([
    expect.stringContaining("[no-home-page]"),
    2,
  ]);
  await succeeds(publishing(world, "C"));
  world.brokenReleases.add(await idOf("C"));
  await succeeds(publishing(world, "worse"));
});

describe("`rollback`", () => {
  test("passes over the releases that it has taken back before, however many", async () => {
    const world = await serving(1, "A");
    for (const text of "BCDEFG") {
      await succeeds(publishing(world, text));
      await succeeds(rollingBack(world));
      await expectLive(world, "A");
    }
    expect(await listed(world)).toHaveLength(5);
  });

  test("says so when it only gives up a release that was cut short", async () => {
    const world = await serving(1, "A");
    await publishing(world, "B", { killAfter: /step\\":\\"add/ });
    expect((await succeeds(rollingBack(world))).output).toContain(`gives up the unfinished release ${await idOf("B")}`);
    await expectLive(world, "A");
  });

  test("shows the files, sends none, and holds until there is a new folder", async () => {
    const world = await serving(2, "B", "C");
    const { output, changes } = await succeeds(rollingBack(world));
    expect([output, changes.filter((change) => change.includes("receive"))]).toEqual([
      expect.stringMatching(/changes 1 and removes 0[^]*changed +"index.html"/),
      [],
    ]);
    expect(await succeeds(publishing(world, "C"))).toMatchObject({
      output: expect.stringContaining("rolled back"),
      changes: [],
    });
    await expectLive(world, "B");
    expect(await problemsOf(world)).toContain("[rolled-back]");
    await succeeds(publishing(world, "D"));
    await expectLive(world, "D");
  });

  test("is undone by another, which takes the start of an id", async () => {
    const world = await serving(1, "B");
    await succeeds(rollingBack(world));
    expect(await rollingBack(world)).toMatchObject(failure("keep no release from before"));
    await succeeds(rollingBack(world, { to: (await idOf("B")).slice(0, 6).toUpperCase() }));
    expect(await problemsOf(world)).toBe("");
  });

  test("has the last five to choose from, as far as a pod has them", async () => {
    const texts = range(6).map(String);
    const world = await serving(1, ...texts);
    const site = siteOf(world, world.serving()[0]);
    const ids = await Promise.all(texts.toReversed().map(idOf));
    site.kept = site.kept.filter((id) => id !== ids[1]);
    expect(await listed(world)).toMatchObject([0, 2, 3, 4].map((at) => ({ id: ids[at], live: at === 0 })));
    expect(await rollingBack(world, { to: ids[1] })).toMatchObject({ ...failure("none of the kept"), changes: [] });
  });

  test("changes nothing after a no, nor if a release goes out while the question waits", async () => {
    const world = await serving(2, "B");
    expect((await rollingBack(world, {}, { onConfirm: () => Promise.reject(new Error("No.")) })).changes).toEqual([]);
    expect(await rollingBack(world, {}, { onConfirm: () => publishing(world, "C") })).toMatchObject(
      failure("another release"),
    );
    await expectLive(world, "C");
  });

  test("across a change of settings needs its flag", async () => {
    const world = await serving(2);
    world.up(await declared({ replicas: 2, nginx: "expires 1h;" }, "second"));
    expect(await rollingBack(world)).toMatchObject({ ...failure("--across-settings"), changes: [] });
    await succeeds(rollingBack(world, { acrossSettings: true }));
    await expectLive(world, "first");
  });

  test("and `releases` say what to do for an image", async () => {
    const world = await worldWith({ content: { image: "site:1", path: "/srv" } });
    for (const outcome of [await rollingBack(world), await world.run((stack) => listReleases(stack, {}))]) {
      expect(outcome).toMatchObject(failure("set web.content.image to an earlier one"));
    }
  });
});

describe("beside a restore of the only pod", () => {
  async function backedUp() {
    const world = await serving(1);
    await succeeds(backingUp(world));
    world.files(0).mine = "damaged";
    return world;
  }

  test("that was killed at any step, a release leaves it able to finish with the live one", async () => {
    await atEveryStep(async (killAfter) => {
      const world = await backedUp();
      const { ending } = await restoring(world, {}, { killAfter });
      world.settle();
      await succeeds(publishing(world, "B"));
      await succeeds(restoring(world));
      world.settle();
      expect([world.releases(), world.files(0).mine]).toEqual([[await idOf("B")], "saved 0"]);
      return ending === "killed";
    });
  });

  test("that runs, a release waits for it", async () => {
    const world = await backedUp();
    let release: ReturnType<typeof publishing> | undefined;
    await succeeds(
      restoring(
        world,
        {},
        { onCall: (call) => void (call.startsWith("create Pod") && (release ??= publishing(world, "B"))) },
      ),
    );
    expect((await succeeds(release!)).output).toContain("Waiting for a restore");
    expect([world.releases(), world.files(0).mine]).toEqual([[await idOf("B")], "saved 0"]);
  });
});

describe("`up`", () => {
  const PAGES = Object.fromEntries(range(12).map((number) => [`${number}.html`, "page"]));
  const SITE = { "index.html": "home", ...PAGES };

  async function up(world: World, project: string, { config, ...options }: Options = {}) {
    const release = await releaseIn(project);
    world.listings.set(release.id, listingOf(release));
    jest.spyOn(process, "cwd").mockReturnValue(project);
    const web = { content: "site", backups: false, ...config?.web };
    const account = { objects: world.kubernetes };
    const run = await deploy({ stack: "prod", config: { web }, after: world.deployed, account, ...options });
    if (!run.error && !options.isPreview) world.deployed = run;
    return { ...run, id: release.id };
  }
  async function withSite(project = projectWith(SITE)) {
    const world = await worldWith({ backups: false });
    expect((await up(world, project)).error).toBeUndefined();
    return world;
  }
  afterEach(() => delete process.env.DOKS_NGINX_ALLOW);

  test("changes only `desired`, exports the release, and sends nothing in a preview", async () => {
    const [world, project] = [await withSite(), projectWith({ ...SITE, "index.html": "new" })];
    const before = world.releases();
    const { steps, id } = await up(world, project, { isPreview: true });
    expect([steps.filter(({ op }) => op !== "same").map(({ name }) => name), world.releases()]).toEqual([
      ["desired"],
      before,
    ]);
    expect([(await up(world, project)).outputs.release, world.releases()]).toEqual([id, [id, id, id]]);
  });

  describe.each([
    ["no-home-page", PAGES],
    ["no-home-page", { ...SITE, "index.html": "" }],
    ["most-files-removed", { "index.html": "home" }],
  ])("refuses %s", (code, files) => {
    test("before any resource, also from the state alone, unless the user names it", async () => {
      const [world, project] = [await withSite(), projectWith(files)];
      for (const options of [{}, { isPreview: true, account: { objects: new Error("No access.") } }]) {
        expect(await up(world, project, options)).toMatchObject({ refused: [`${code} web.content`], resources: [] });
      }
      process.env.DOKS_NGINX_ALLOW = ` other, ${code.toUpperCase()}`;
      const { id } = await up(world, project);
      expect(world.releases()).toEqual([id, id, id]);
    });
  });

  test("refuses an empty index.html that is the fallback too", async () => {
    const [world, project] = [await withSite(), projectWith({ ...SITE, "index.html": "" })];
    const { refused } = await up(world, project, { config: { web: { content: "site", fallback: "/index.html" } } });
    expect(refused).toEqual(["no-home-page web.content"]);
  });

  test("takes a build that renames every file", async () => {
    const renamed = Object.fromEntries(Object.keys(PAGES).map((name) => [`new-${name}`, "page"]));
    expect((await up(await withSite(), projectWith({ "index.html": "home", ...renamed }))).refused).toEqual([]);
  });

  test("refuses a checkout that is older than the live release, and goes on where Git cannot tell", async () => {
    const project = projectWith(SITE);
    const git = (...args: string[]) =>
      execa(
        "git",
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", ...args],
        { cwd: project },
      );
    await git("init");
    for (const text of ["older", "newer"]) {
      fs.writeFileSync(path.join(project, "site/index.html"), text);
      await git("add", ".");
      await git("commit", `--message=${text}`);
    }
    const world = await withSite(project);
    const { stdout: commit } = await git("rev-parse", "HEAD");
    expect((await listed(world))[0].commit).toBe(commit);
    await git("checkout", "HEAD~");
    expect((await up(world, project)).refused).toEqual(["older-checkout web.content"]);
    await git("commit", "--allow-empty", "--message=aside");
    expect(await up(world, project, { isPreview: true })).toMatchObject({
      refused: [],
      warned: ["no-backups web.backups"],
    });
    expect(await up(world, projectWith({ ...SITE, "a.html": "" }))).toMatchObject({
      refused: [],
      warnings: expect.stringContaining(`from the commit ${commit.slice(0, 12)}`),
    });
  });

  test("refuses to lift a rule while the site is rolled back", async () => {
    const world = await worldWith({ backups: false, nginx: "location ^~ /staff/ { deny all; }" });
    const project = projectWith(SITE);
    await up(world, project, { config: { web: { nginx: "location ^~ /staff/ { deny all; }" } } });
    await succeeds(rollingBack(world));
    expect((await up(world, project, { config: { web: { nginx: false } } })).refused).toEqual([
      "rolled-back web.content",
    ]);
  });

  test("knows claims that a failed run has grown", async () => {
    const world = await withSite();
    world.kubernetes.find("PersistentVolumeClaim", "www-web-2").spec.resources.requests.storage = "50Gi";
    expect((await up(world, projectWith(SITE), { config: { web: { storage: "2Gi" } } })).refused).toEqual([
      "volumes-cannot-shrink web.storage",
    ]);
  });
});

test("the claims grow before a release that needs the room", async () => {
  const world = await serving(2);
  world.isFull = ({ metadata }) => world.volumeOf(Number(metadata.name.slice(4))).size_gigabytes < 2;
  expect(await publishing(world, "B")).toMatchObject(failure("raise web.storage"));
  await expectLive(world, "first");
  world.kubernetes.find("ConfigMap", "doks-nginx-desired").data.storage = "2Gi";
  await succeeds(publishing(world, "B"));
  await expectLive(world, "B");
});

test("a build that still writes to the folder fails the release", async () => {
  const [world, { folder }] = [await serving(2), await releaseNamed("half")];
  const onCall = (call: string) =>
    call.includes("receive") && fs.appendFileSync(`${folder.root}/index.html`, " and more");
  expect(await publishing(world, "half", { onCall })).toMatchObject(failure("The folder has changed"));
  await expectLive(world, "first");
});
